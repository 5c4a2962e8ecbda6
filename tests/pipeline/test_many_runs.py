"""Many small runs: they are read and mined in batches by workers, and finished ones are then left alone."""

import classroom
import pytest
from classroom import AS_OF, day, graph_of, rebuild

import lakb
from lakb.pipeline import executor
from lakb.sources.catalogue import Catalogue


def finished(run):
    tables = classroom.tables(run)
    tables["runs"][0]["end"] = day(20)
    return {name: tables[name] for name in ("runs", "enrolments")} | {
        "events": [event for event in tables["events"] if event["time"] < str(day(20))]
    }


@pytest.fixture
def loaded(monkeypatch):
    """The runs that are joined and cut."""
    seen, original = [], Catalogue.load
    monkeypatch.setattr(
        Catalogue, "load", lambda self, run, as_of: seen.append(run) or original(self, run, as_of)
    )
    return seen


def test_batches_in_workers_give_the_graph_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "FEWEST_CALLS", 2)
    for number in range(5):
        classroom.write(tmp_path / "data" / f"R{number}", classroom.tables(f"R{number}"))
    kb = rebuild(tmp_path / "kb", tmp_path / "data", as_of=AS_OF, only=["standing"])
    lakb.forget(classroom.ABSENT, kb.folder.path)
    expected = graph_of(rebuild(kb.folder.path))
    assert graph_of(rebuild(kb.folder.path, force=True, workers=2)) == expected


def test_a_finished_run_is_not_loaded_again_and_a_live_one_is_loaded_once(tmp_path, loaded):
    live, old = classroom.tables(), finished("OLD")
    content = {name: rows + old.get(name, []) for name, rows in live.items()}
    classroom.build(tmp_path, content, only=["risk"])
    content["events"].append(live["events"][0] | {"time": f"{day(47)} 10:00"})
    loaded.clear()
    nightly = graph_of(classroom.build(tmp_path, content, only=["risk"], as_of=day(47)))
    assert loaded.count("R1") == 1
    assert graph_of(rebuild(tmp_path / "kb", force=True)) == nightly
    loaded.clear()
    classroom.build(tmp_path, content, as_of=day(48))
    classroom.build(tmp_path, content, as_of=day(49))
    assert sorted(loaded) == ["OLD", "R1", "R1"]


def test_a_finished_run_is_loaded_again_while_a_later_date_could_show_more_of_it(tmp_path):
    old = finished("OLD")
    old["events"].append(old["events"][0] | {"time": f"{day(50)} 10:00"})
    totals = [
        sum(row["events"] for row in classroom.build(tmp_path, old, as_of=day(n)).rows("activity"))
        for n in (45, 55, 45)
    ]
    assert totals[0] == totals[2] < totals[1]
