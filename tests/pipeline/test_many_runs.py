"""Many small runs: they are read and mined in batches by workers, and finished ones are then left alone."""

import classroom
import pytest
from classroom import AS_OF, day, graph_of, rebuild

import lakb
from lakb.pipeline import executor
from lakb.pipeline.notes import shortened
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


def test_hundreds_of_notes_are_given_by_kind_and_all_kept_until_an_erasure(tmp_path):
    folder = classroom.build(tmp_path).folder
    notes = [
        *(f"C{n}/log.csv: {n} of 900 rows were rejected. Line 7: no time" for n in range(300)),
        *(f"C{n}/people.csv: These columns are not used: City." for n in range(50)),
        "No run is live on 2025-11-12, so nobody has actions.",
    ]
    assert shortened(notes, folder) == [
        notes[-1],
        f"{notes[0]} (299 more like this.)",
        f"{notes[300]} (49 more like this.)",
        f"All 351 notes are in {folder.notes}.",
    ]
    assert folder.lines(folder.notes.name) == notes
    lakb.forget(classroom.ABSENT, folder.path)
    assert not folder.notes.exists()
