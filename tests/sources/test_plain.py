from datetime import UTC, date, datetime

import polars as pl
import pytest
from exports import catalogue, read

from lakb.errors import LakbError

EVENTS = "run,person,time,count\nR,007,2025-09-13 10:00,2\nR,8,2025-09-14 11:30,\n"


def test_ids_stay_text_and_times_are_local(tmp_path):
    events = read(tmp_path, {"events.csv": EVENTS}, timezone="Europe/Madrid").records("R").events
    assert events.select("person", "time", "count").rows() == [
        ("007", datetime(2025, 9, 13, 8, tzinfo=UTC), 2),
        ("8", datetime(2025, 9, 14, 9, 30, tzinfo=UTC), None),
    ]


def test_words_are_normalised_and_other_columns_are_attributes(tmp_path):
    files = {
        "Enrollments.csv": "Run,Person,Role,Outcome,E-mail,IP address\n"
        "R,1,Student,PASS,1@x.example,10.0.0.1\nR,2,Teacher,,,\n",
        "assessments.tsv": "run\tassessment\tkind\tdue\nR\ta\tQuiz\t13/10/2025\nR\tb\tTMA\t01/11/2025\n",
        "posts.csv": "run,thread,person,message\nR,t,1,secret\n",
    }
    records = read(tmp_path, files).records("R")
    assert records.enrolments.select("role", "outcome", "E-mail").rows() == [
        ("student", "pass", "1@x.example"),
        ("staff", None, None),
    ]
    assert "IP address" not in records.enrolments.columns
    assert "message" not in records.posts.columns
    assert records.assessments.select("kind", "due").rows() == [
        ("computer", date(2025, 10, 13)),
        ("tutor", date(2025, 11, 1)),
    ]


def test_a_table_is_known_by_its_columns_whatever_the_file_is_called(tmp_path):
    found = read(tmp_path, {"a.txt": EVENTS, "b": "run,person,assessment,score\nR,8,q,50\n"})
    assert [tally.format for tally in found.tallies] == ["plain table (events)", "plain table (submissions)"]


def test_each_file_is_staged_alone_so_that_unchanged_runs_are_not_read_again(tmp_path):
    found = read(tmp_path, {"a/events.csv": EVENTS, "b/events.csv": EVENTS.replace("R,", "S,")})
    assert [tally.file for tally in found.files("S")] == ["R/b/events.csv"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "events.csv",
            "run,persn,time\nR,1,2025-01-01\n",
            r"events.csv, line 1: .*'person'. Did you mean 'persn'",
        ),
        (
            "events.csv",
            "run,person,time\nR,1,soon\n",
            "events.csv, line 2: column 'time': 'soon' is not a date",
        ),
        ("events.csv", "run,person,time\nR,,2025-01-01\n", "line 2: column 'person': the cell is empty"),
        ("events.csv", "run,person,time,count\nR,1,2025-01-01,1.5\n", "'1.5' is not a whole number"),
        ("events.csv", "run,person,time,progress\nR,1,2025-01-01,40\n", "'40' is not from 0 to 1"),
        ("events.csv", "run,person,time,time\nR,1,2025-01-01,\n", "two columns are called 'time'"),
        ("events.csv", "", "events.csv is empty"),
        ("submissions.csv", "run,person,assessment,score\nR,1,a,101\n", "'101' is not from 0 to 100"),
        ("submissions.csv", "run,person,assessment,score\nR,1,a,inf\n", "'inf' is not from 0 to 100"),
        ("enrolments.csv", "run,person,role\nR,1,studnet\n", "student, staff. Did you mean 'student'"),
    ],
)
def test_a_fault_is_reported_with_its_place(tmp_path, name, text, message):
    with pytest.raises(LakbError, match=message):
        read(tmp_path, {name: text})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"columns": {"person": "usr"}}, "no column 'usr'. Did you mean 'user'"),
        ({"columns": {"persn": "user"}}, "events has no column 'persn'. Did you mean 'person'"),
        ({"columns": {"person": "user"}, "table": "event"}, "Did you mean 'events'"),
        ({"columns": {"person": "user"}, "sheet": "x"}, "not a table with a sheet 'x'"),
    ],
)
def test_a_wrong_column_map_is_explained(tmp_path, given, message):
    tables = [{"file": "log.csv", "table": "events", "values": {"run": "R"}, **given}]
    with pytest.raises(LakbError, match=message):
        read(tmp_path, {"log.csv": "user,time\n1,2025-01-01\n"}, reading={"tables": tables})


def test_moodle_uef_with_a_column_map(tmp_path, data):
    run = {"values": {"run": "uef"}}
    columns = {"person": "user", "time": "timecreated", "resource": "Event.context", "activity": "Component"}
    results = {"file": "Results.xlsx", "out_of": 10, **run}
    tables = [
        {"file": "Events.xlsx", "table": "events", "columns": columns, **run},
        {"table": "enrolments", "columns": {"person": "user", "grade": "Final_grade"}, **results},
        {"table": "submissions", "columns": {"person": "user"}, "scores": ["Grade.*"], **results},
    ]
    found = catalogue(tmp_path, data / "moodle-uef", reading={"tables": tables})
    run = found.load("uef", date(2026, 1, 1))
    assert [(tally.read, tally.rows) for tally in found.tallies] == [(95_626, 95_626), (130, 130)]
    assert (len(run.events), len(run.students), len(run.assessments)) == (95_626, 130, 13)
    assert run.attributes == []
    assert run.enrolments.filter(person="6eba3ff82")["grade"].item() == pytest.approx(26.2697, abs=1e-3)


def test_forum_dlt_with_a_column_map(tmp_path, data):
    run = {"values": {"run": "dlt"}}
    posts = {"person": "Sender", "thread": "Discussion ID", "post": "Comment ID", "time": "Timestamp"}
    people = {
        "columns": {"person": "UID", "role": "Facilitator"},
        "words": {"role": {"1": "staff", "0": "student"}},
    }
    tables = [
        {"file": "*Edgelist.csv", "table": "posts", "columns": posts, **run},
        {"file": "*Nodes.csv", "table": "enrolments", **people, **run},
    ]
    records = catalogue(tmp_path, data / "forum-dlt", reading={"tables": tables}).records("dlt")
    assert (len(records.posts), len(records.enrolments)) == (2526, 445), (
        "three replies have #N/A as their thread"
    )
    assert records.posts["time"].min() == datetime(2013, 4, 4, 16, 32, tzinfo=UTC)
    assert records.enrolments.filter(pl.col("role") == "staff")["person"].to_list() == ["444", "445"]


def test_a_line_break_at_the_edge_of_a_quoted_cell_is_trimmed(tmp_path):
    found = read(tmp_path, {"enrolments.csv": 'run,person\nR,"a\n"\nR,"b"\n'})
    assert found.records("R").enrolments["person"].to_list() == ["a", "b"]
