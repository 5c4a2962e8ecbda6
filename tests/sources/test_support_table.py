"""The table of formats by miners in docs/formats.md is what the miners make of each format."""

from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from exports import catalogue, write
from factories import InMemory
from json_logs import lines
from moodle_downloads import as_csv, downloads, number
from sources import test_json_round_trips as json_round_trips

from lakb.demo import generate
from lakb.mining import load_miners
from lakb.mining.miner import UnsupportedError
from lakb.ontology import load_ontology
from lakb.pipeline.miner_calls import mine_run
from lakb.pipeline.mining import contexts_for
from lakb.records.findings import Findings

DEMO = generate(students=60, courses=1)
PAGE = Path(__file__).parents[2] / "docs" / "formats.md"


def moodle(*names):
    def written(folder, monkeypatch):
        for run in DEMO.runs():
            files = downloads(run, datetime(2025, 11, 12, 23, tzinfo=UTC))
            write(folder / run.id, {name: files[name] for name in names or files})

    return written


def canvas(folder, monkeypatch):
    for run in DEMO.runs():
        items = run.assessments["assessment"]
        scores = {
            (person, item): score
            for person, item, score in run.submissions["person", "assessment", "score"].rows()
        }
        rows = [
            ["Student", "ID", "Section", *(f"{item} ({number(item)})" for item in items), "Final Score"],
            ["Points Possible", "", "", *[100] * len(items), "(read only)"],
            *(
                [name, number(person), "A", *(scores.get((person, item)) for item in items), grade]
                for person, name, grade in run.students["person", "name", "grade"].rows()
            ),
        ]
        write(folder / run.id, {"grades.csv": as_csv(rows)})


def json_log(name):
    def written(folder, monkeypatch):
        monkeypatch.setattr(json_round_trips, "DEMO", DEMO)
        records = (
            record for run in DEMO.records.runs["run"] for record in json_round_trips.WRITERS[name](run)
        )
        write(folder, {"log.jsonl": lines(records)})

    return written


WRITERS = {
    "Plain tables": lambda folder, monkeypatch: DEMO.write(folder),
    "Moodle, all four files": moodle(),
    "Moodle log": moodle("logs.csv"),
    "Moodle gradebook": moodle("grades.csv"),
    "Moodle forum export": moodle("discussion.csv"),
    "Canvas gradebook": canvas,
    "Open edX": json_log("openedx"),
    "xAPI": json_log("xapi"),
    "Caliper": json_log("caliper"),
}


def supported(runs, settings):
    """The miners that find something in at least one of the runs."""
    # Whether a decision rule holds on unseen students is chance in so small a sample, so its input counts.
    miners = [miner for miner in load_miners() if miner.name != "decisions"]
    contexts = contexts_for(miners, settings, load_ontology())
    found = {}
    for run in runs:
        able = {miner.name: contexts[miner.name] for miner in miners if miner.mine and not miner.unmet(run)}
        found |= {(name, run.id): result for name, result in mine_run(run, able, {}).items()}
    assert not [result for result in found.values() if getattr(result, "failed", False)]
    found = {place: result for place, result in found.items() if isinstance(result, Findings)}
    for miner in miners:
        if miner.mine_across and not all(map(miner.unmet, runs)):
            try:
                results = miner.mine_across(InMemory(runs, found), contexts[miner.name])
            except UnsupportedError:
                continue
            found |= {(miner.name, run): result for run, result in results.items()}
    names = {name for (name, run), result in found.items() if run and isinstance(result, Findings)}
    graded = (run for run in runs if run.students["grade"].count() or "pass" in run.students["outcome"])
    return names | {"decisions" for run in graded if ("habits", run.id) in found}


def documented(form):
    table = (
        PAGE.read_text(encoding="utf-8")
        .partition("## Which miners each format supports")[2]
        .partition("##")[0]
    )
    header, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines() if "|" in line
    )
    (row,) = (row for row in rows if row[0] == form)
    return {miner for miner, cell in zip(header, row, strict=True) if cell == "yes"}


@pytest.mark.parametrize("form", WRITERS)
def test_the_demo_in_each_format(tmp_path, monkeypatch, form):
    WRITERS[form](tmp_path / "data", monkeypatch)
    found = catalogue(tmp_path, tmp_path / "data", timezone=DEMO.timezone)
    assert supported([found.load(run, DEMO.as_of) for run in found.runs], DEMO.settings) == documented(form)


def test_oulad(oulad):
    runs = [oulad.load(run, date(2014, 11, 26)) for run in ("AAA-2013J", "AAA-2014J")]
    assert supported(runs, oulad.settings) == documented("OULAD")
