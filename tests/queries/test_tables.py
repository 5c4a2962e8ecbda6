"""Findings and records as tables, held equal to the named queries and to the sources."""

import csv
import json
from datetime import date

import classroom
import pandas as pd
import polars as pl
import pytest
from classroom import AS_OF, QUIET, STEADY, day

import lakb

AWKWARD = '=HYPERLINK("x")\n\\ é, \t\x7f'


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    content = classroom.tables()
    content["enrolments"][0] |= {"code": "007", "as_of": "mine"}
    content["assessments"] = [{"run": "R1", "assessment": "a/1 é", "title": AWKWARD + ".", "due": day(20)}]
    content["submissions"] = [
        {"run": "R1", "person": who, "assessment": "a/1 é", "submitted": day(15 + n), "score": 10 * n}
        for n, who in enumerate(STEADY)
    ]
    return classroom.build(tmp_path_factory.mktemp("tables"), content)


def test_the_table_of_marks_is_the_named_query_with_real_types(kb, tmp_path):
    kb.export(tmp_path, "parquet", identified=True)
    marks = pl.read_parquet(tmp_path / "mark.parquet")
    assert marks.select("run", "student", "assessment", "submitted_on", "score", "work_status").rows() == [
        tuple(row[name] for name in ("run", "student", "assessment", "submitted", "score", "status"))
        for row in kb.rows("marks")
    ]
    assert {tuple(pl.read_parquet(file)["as_of"].unique()) for file in tmp_path.glob("*.parquet")} == {
        (AS_OF,)
    }
    enrolments = pl.read_parquet(tmp_path / "enrolment.parquet")
    assert enrolments.filter(student=STEADY[0]).select(
        "run", "attr_as_of", "attr_code", "has_withdrawn"
    ).rows() == [("R1", "mine", "007", False)]
    assert pl.read_parquet(tmp_path / "assessment.parquet")["title"].to_list() == [AWKWARD + "."]


def test_csv_files_are_private_listed_and_safe_in_a_spreadsheet(kb, tmp_path, cli):
    cli("export", "--format", "csv", "--identified", "-o", out := tmp_path / "out", kb=kb)
    with (out / "assessment.csv").open(encoding="utf-8", newline="") as stream:
        assert [row["title"] for row in csv.DictReader(stream)] == [f"'{AWKWARD}."]
    listed = {each["path"] for each in json.loads((out / "datapackage.json").read_bytes())["resources"]}
    assert listed == {file.name for file in out.glob("*.csv")}
    assert not [path for path in (out, *out.iterdir()) if path.stat().st_mode & 0o077]


def test_an_export_overwrites_no_file_that_it_did_not_write(kb, tmp_path, cli):
    (own := tmp_path / "mark.csv").write_text("mine", encoding="utf-8")
    for arguments, message in [
        (["--format", "csv", "-o", tmp_path], "was not written by an export"),
        (["--format", "csv", "-o", own], "is a file"),
        (["-o", own], "--format csv and a folder"),
        (["--format", "parquet"], "name a folder"),
    ]:
        assert message in cli("export", *arguments, kb=kb).stderr
    assert [(file.name, file.read_text("utf-8")) for file in tmp_path.iterdir()] == [("mark.csv", "mine")]


def test_frames_have_real_dates(kb):
    marks = kb.query("marks")
    assert (marks["submitted"] - marks["due"]).dt.days.max() == 3
    assert marks["submitted"].isna().sum() == 2
    assert isinstance(kb.query("SELECT ?t { ?x prov:endedAtTime ?t }")["t"].dtype, pd.DatetimeTZDtype)
    assert kb.tables()["course_run"]["start"].dt.date.tolist() == [date(2025, 9, 1)]


def test_the_cleaned_records_are_those_of_the_last_build(kb):
    frames = lakb.read_records(kb=kb.folder.path)
    assert frames["events"]["time"].max().date() == AS_OF
    [counted] = kb.rows("SELECT (SUM(?n) AS ?events) { ?e lakb:events ?n }")
    assert len(frames["events"]) == len(frames["sessions"]) == counted["events"]
    assert frames["sessions"].set_index("person").loc[QUIET]["start"].dt.date.tolist() == list(
        map(day, range(0, 11, 2))
    )
    assert QUIET in set(frames["enrolments"]["person"])
    assert frames["runs"][["run", "course", "live"]].values.tolist() == [["R1", "C", True]]
    with pytest.raises(lakb.LakbError, match="Did you mean 'R1'"):
        lakb.read_records(kb=kb.folder.path, runs=["R11"])
