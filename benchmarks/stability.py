"""How much of what profiles say changes overnight, in 30 nightly builds of a class of 60.

The synthetic class has an earlier run. With LAKB_TEST_DATA set, it also builds the first 60 students of two
OULAD runs and of the moodle-uef course, each alone. Name classes as arguments to build only those.
"""

import os
import sys
import tempfile
import warnings
from collections import defaultdict
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl

import lakb
from lakb.demo import generate
from lakb.records import Records
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files

STUDENTS, FIRST_DAY, NIGHTS = 60, 15, 30
MINERS = ["engagement", "traits", "styles", "decisions"]
FIGURES = {"Standing", "Forum"}
"""Sections of the student's own counts, which are meant to change whenever the student does something."""
COLUMNS = {
    "engagement": ["level", "band"],
    "traits": ["group", "participation"],
    "cluster-members": ["cluster"],
}
UEF = {
    "file": "Events.xlsx",
    "table": "events",
    "columns": {
        "person": "user",
        "time": "timecreated",
        "resource": "Event.context",
        "activity": "Component",
    },
    "values": {"run": "uef"},
}


def synthetic():
    demo = generate(students=STUDENTS, courses=1, future=True)
    return demo.records, demo.runs()[-1]


def real(source, run, **settings):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        files = find_files([Path(os.environ["LAKB_TEST_DATA"]) / source], Path(scratch))
        whole = read_sources(files, Settings(**settings), Path(cache)).load(run, date.max - timedelta(days=2))
    staying = whole.students.filter(
        (pl.col("withdrawn") > whole.start + timedelta(FIRST_DAY)).fill_null(True)
    )
    kept = pl.col("person").is_in(staying["person"].head(STUDENTS).implode())
    tables = {name: rows.filter(kept) if "person" in rows.columns else rows for name, rows in whole.known}
    return Records(**tables), whole


CLASSES = {
    "synthetic": synthetic,
    "BBB-2014J": lambda: real("oulad.zip", "BBB-2014J"),
    "FFF-2014J": lambda: real("oulad.zip", "FFF-2014J"),
    "moodle-uef": lambda: real("moodle-uef/Events.xlsx", "uef", reading={"tables": [UEF]}),
}


def descriptions(kb, run):
    """The run's course day, and for each current student what each section and query column says."""
    said = {}
    for student in {row["student"] for row in kb.rows("activity", run=run)}:
        [enrolment] = (found for found in kb.profile(student)["enrolments"] if found["run"] == run)
        day = enrolment["course_day"]
        if enrolment["current"]:
            sections = (section for section in enrolment["sections"] if section["title"] not in FIGURES)
            said[student] = {
                section["title"]: [(line["label"], line["text"]) for line in section["lines"]]
                for section in sections
            }
    for query, columns in COLUMNS.items():
        for row in kb.rows(query, run=run):
            said.get(row["student"], {}).update({f"query {query}: {name}": row[name] for name in columns})
    return day, said


def nightly(records, run, folder):
    (folder / "data").mkdir()
    for name, rows in records:
        if len(rows):
            rows.write_parquet(folder / "data" / f"{name}.parquet")
    for day in range(FIRST_DAY, FIRST_DAY + NIGHTS):
        as_of = run.start + timedelta(days=day)
        with warnings.catch_warnings(action="ignore"):
            kb = lakb.build(folder / "data", folder / "kb", as_of=as_of, only=MINERS, workers=1)
        yield descriptions(kb, run.id)


def report(name, nights):
    changed, shown = defaultdict(list), defaultdict(list)
    for (day_before, before), (day, after) in pairwise(nights):
        students = before.keys() & after.keys()
        for title in {title for said in (*before.values(), *after.values()) for title in said}:
            shown[title].append(sum(after[s].get(title) is not None for s in students) / len(students))
            if day_before // 7 == day // 7:
                changed[title].append(
                    sum(before[s].get(title) != after[s].get(title) for s in students) / len(students)
                )
    print(f"{name}: the share of students with a description, and the largest that changed within a week")
    for title, shares in sorted(changed.items()):
        print(f"  {title:42} {sum(shown[title]) / (NIGHTS - 1):4.0%} {max(shares):4.0%}")


if __name__ == "__main__":
    for name in sys.argv[1:] or (CLASSES if os.environ.get("LAKB_TEST_DATA") else ["synthetic"]):
        with tempfile.TemporaryDirectory() as folder:
            report(name, list(nightly(*CLASSES[name](), Path(folder))))
