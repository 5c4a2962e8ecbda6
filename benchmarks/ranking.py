"""Back-test the ranking of a small class through ordinary builds, beside a sort by clicks.

alone: each OULAD run, cut down to 100 students, and the moodle-uef course, with no history and no marks.
history: each OULAD run that has a predecessor, with marks, with and without part of that earlier run.
"""

import argparse
import math
import tempfile
import warnings
from datetime import date, timedelta
from pathlib import Path

import polars as pl

import lakb
from lakb.evaluation import reading
from lakb.kb.folder import Folder
from lakb.mining.learning_graph.metrics import auc
from lakb.mining.risk.outcome_targets import LOST
from lakb.pipeline.request import request_for

AS_OF = date(2020, 6, 1)
SHARES = (0.2, 0.35, 0.5)
CLASS_SIZE = 100
EARLIER_SIZES = (40, 100, 250)
UEF = {
    "tables": [
        {
            "file": "Events.xlsx",
            "table": "events",
            "columns": {"person": "user", "time": "timecreated", "resource": "Event.context"},
            "values": {"run": "uef"},
        },
        {
            "file": "Results.xlsx",
            "table": "enrolments",
            "columns": {"person": "user", "grade": "Final_grade"},
            "values": {"run": "uef"},
            "out_of": 10,
        },
    ]
}


def finished_runs(source, **settings):
    folder = Folder.at("no-knowledge-base")
    with reading(folder, request_for(folder, source, None, None, settings)) as past:
        yield from map(past.load, past.runs)


def moved(run, name, day, size, seed, marks):
    """A sample of the run as plain tables, renamed and shifted in time so that it reaches `day` on AS_OF.

    No two copies share a student, so live copies can be in one build and still learn nothing from each other.
    """
    people = run.students.sample(min(size, len(run.students)), seed=seed)
    tables = dict(run.known) | {"enrolments": people}
    tables["runs"] = pl.DataFrame(
        [{"course": run.course, "start": run.start, "end": run.end, "pass_mark": run.pass_mark}]
    )
    shift = AS_OF - timedelta(day) - run.start
    for table in ("runs", "enrolments", "events", *(("assessments", "submissions") if marks else ())):
        rows = tables[table].with_columns(pl.selectors.temporal() + shift, run=pl.lit(name))
        if "person" in rows:
            rows = rows.join(people, on="person", how="semi").with_columns(person=name + pl.col("person"))
        yield table, rows.select(column for column in rows if column.count())


def built(copies, **settings):
    """Each ranked student's run, rank, clicks and outcome, and whether they are on the worklist."""
    tables = {}
    for table, rows in (pair for copy in copies for pair in copy):
        tables[table] = pl.concat([tables.get(table, rows.clear()), rows], how="diagonal")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (source := Path(scratch, "in")).mkdir()
        for table, rows in tables.items():
            rows.write_parquet(source / f"{table}.parquet")
        kb = lakb.build(source, Path(scratch, "kb"), as_of=AS_OF, workers=1, **settings)
        ranking, activity = (
            pl.DataFrame(kb.rows(name), infer_schema_length=None) for name in ("ranking", "activity")
        )
        listed = [row["student"] for row in kb.rows("worklist")]
    outcomes = tables["enrolments"].select(student="person", lost=LOST)
    return (
        ranking.join(activity.select("student", "events"), on="student")
        .join(outcomes, on="student")
        .with_columns(listed=pl.col("student").is_in(listed))
    )


def figures(students):
    """For each run: the AUC of the ranking and of clicks, and how many who did not pass each lists."""
    for (run,), rows in students.sort("run", "student").group_by("run", maintain_order=True):
        lost, places = rows["lost"].to_numpy(), math.ceil(len(rows) / 10)
        yield {
            "run": run,
            "auc": auc(lost, -rows["rank"].to_numpy()),
            "auc_clicks": auc(lost, -rows["events"].to_numpy()),
            "places": places,
            "listed": rows["listed"].sum(),
            "found": rows.filter("listed")["lost"].sum(),
            "found_clicks": rows.sort("events", "student").head(places)["lost"].sum(),
        }


def summary(label, results):
    totals = results.select(
        pl.len(), pl.col("^auc.*$").mean().round(3), pl.col("^(places|listed|found.*)$").sum()
    )
    print(label, totals.row(0, named=True), flush=True)


def alone(given):
    sets = {"OULAD": (finished_runs(given.oulad), CLASS_SIZE)}
    if given.uef:
        sets["moodle-uef"] = finished_runs(given.uef, reading=UEF), math.inf
    for label, (runs, size) in sets.items():
        copies = (
            moved(run, f"{run.id}-{share}", round(share * run.day), size, given.seed, marks=False)
            for run in runs
            for share in SHARES
        )
        summary(label, pl.DataFrame(figures(built(copies))))


def history(given):
    without, results, earlier = [], [], None
    for number, run in enumerate(finished_runs(given.oulad)):
        for turn, size in enumerate(EARLIER_SIZES if earlier and earlier.course == run.course else ()):
            day = round(SHARES[(number + turn) % len(SHARES)] * run.day)
            live = list(moved(run, f"{run.id}+{size}+", day, CLASS_SIZE, given.seed, marks=True))
            past = moved(earlier, "earlier", earlier.day + 100, size, given.seed, marks=True)
            results += figures(built([live, past], only=["risk"]))
            without.append(live)
        earlier = run
    baseline = pl.DataFrame(figures(built(without, only=["risk"])))
    for size in EARLIER_SIZES:
        for label, rows in {"with": pl.DataFrame(results), "without": baseline}.items():
            summary(
                f"{label} an earlier run of {size}", rows.filter(pl.col("run").str.ends_with(f"+{size}+"))
            )


if __name__ == "__main__":
    checks = {"alone": alone, "history": history}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("oulad", type=Path, help="the data set's zip file")
    parser.add_argument("check", choices=checks)
    parser.add_argument("--uef", type=Path, help="the folder with that course's Events.xlsx and Results.xlsx")
    parser.add_argument("--seed", type=int, default=0, help="for the samples of students")
    arguments = parser.parse_args()
    checks[arguments.check](arguments)
