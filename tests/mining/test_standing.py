from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from factories import at, context, make_run, on, table
from hypothesis import given, settings
from hypothesis import strategies as st

from lakb.demo import generate
from lakb.kb.marks import mark_tables
from lakb.mining.standing import MINER


def mine(run):
    return MINER.mine(run, context(MINER))


def students(run):
    return {row["person"]: row for row in table(mine(run), "Enrolment").to_dicts()}


def cohort(run):
    return table(mine(run), "CourseRun").row(0, named=True)


def log(**days):
    return [{"person": person, "time": at(day), "count": 2} for person in days for day in days[person]]


def handing_in(assessment, people, day=9):
    return [{"person": person, "assessment": assessment, "submitted": at(day)} for person in people]


def test_every_oulad_enrolment_and_click_is_accounted_for(oulad):
    events = pl.concat(
        table(mine(oulad.load(run, date(2016, 1, 1))), "Enrolment")["events"] for run in oulad.runs
    )
    assert (events.count(), events.sum()) == (32_593, 39_605_099)


def test_the_demos_planted_absences_are_found():
    demo = generate(courses=1, terms=1)
    [run] = demo.runs()
    found = table(mine(run), "Enrolment").join(demo.truth, on="person")
    assert found["never_starts"].any()
    assert not found.filter("never_starts")["hasStarted"].any()
    assert found.filter("goes_quiet")["daysInactive"].min() >= 14


def test_a_students_activity():
    run = make_run(day=30, events=log(a=[-3, 2, 3, 16, 17, 17, 25], b=[30]))
    assert {name: value for name, value in students(run)["a"].items() if value is not None} == {
        "person": "a",
        "events": 14,
        "activeDays": 6,
        "lastActive": on(25),
        "hasStarted": True,
        "daysInactive": 5,
        "recentEvents": 6,
        "earlierEvents": 4,
        "weeklyEvents": "4 0 6 2 0",
        "behindRank": 2,
    }


def test_absence_counts_from_the_start_the_enrolment_or_the_start_of_the_log():
    enrolments = [{"person": "never"}, {"person": "late", "enrolled": on(18)}]
    found = students(make_run(day=20, enrolments=enrolments, events=log(early=[-9], keen=[20])))
    assert {person: (row["hasStarted"], row["daysInactive"]) for person, row in found.items()} == {
        "never": (False, 20),
        "late": (False, 2),
        "early": (False, 20),
        "keen": (True, 0),
    }
    short_log = make_run(day=20, enrolments=enrolments, events=log(keen=[15, 20]))
    assert students(short_log)["never"]["daysInactive"] == 5


def test_submitting_or_posting_is_activity():
    run = make_run(
        day=20,
        events=log(a=[1], b=[1], c=[20]),
        submissions=handing_in("essay", "a", day=15),
        posts=[{"person": "b", "thread": "t", "time": at(17)}],
    )
    assert [row["daysInactive"] for row in students(run).values()] == [5, 3, 0]


@pytest.mark.parametrize("events", [{}, {"events": log(tutor=[1, 50])}])
def test_a_run_without_students_events_makes_nobody_look_absent(events):
    enrolments = [{"person": "a"}, {"person": "b"}, {"person": "tutor", "role": "staff"}]
    run = make_run(enrolments=enrolments, submissions=handing_in("essay", "a"), **events)
    assert [row["events"] for row in students(run).values()] == [0, 0]
    assert not {"hasStarted", "daysInactive", "lastActive", "recentEvents"} & students(run)["b"].keys()
    assert "medianEvents" not in cohort(run)


def test_work_is_missed_only_when_past_due_owed_and_done_by_half():
    run = make_run(
        day=30,
        enrolments=[
            *({"person": person} for person in "abcd"),
            {"person": "joined", "enrolled": on(11)},
            {"person": "left", "withdrawn": on(5)},
        ],
        events=log(a=[30]),
        assessments=[
            {"assessment": name, "due": day and on(day)}
            for name, day in {"z": 10, "second": 20, "optional": 20, "today": 30, "undated": None}.items()
        ],
        submissions=[
            *handing_in("z", "ab"),
            *handing_in("second", "abc", day=25),
            {"person": "d", "assessment": "second"},
            *handing_in("optional", "ab"),
            *handing_in("today", "abc"),
            *handing_in("undated", "abc"),
        ],
    )
    figures = "expectedAssessments", "missedAssessments", "lastMissed"
    assert {person: tuple(map(row.get, figures)) for person, row in students(run).items()} == {
        "a": (2, 0, None),
        "b": (2, 0, None),
        "c": (2, 1, "z"),
        "d": (2, 2, "second"),
        "joined": (1, 1, "second"),
        "left": (None, None, None),
    }
    past_due = mark_tables(run)[0].rows.drop_nulls("daysPastDue").sort("id")
    assert past_due.select("id", "submittedShare", "daysPastDue").rows() == [
        ("optional", 0.4, 10),
        ("second", 0.6, 10),
        ("z", 0.5, 20),
    ]


@pytest.mark.parametrize(("weight", "expected"), [(20, (70, 1)), (None, (70, 1)), (0, (35.5, 2))])
def test_work_of_no_weight_counts_only_where_there_is_no_other_coursework(weight, expected):
    run = make_run(
        assessments=[
            {"assessment": "sign in", "weight": 0},
            {"assessment": "essay", "weight": weight},
            {"assessment": "final", "weight": 80, "kind": "exam"},
        ],
        submissions=[
            {"person": "a", "assessment": name, "submitted": at(5), "score": score}
            for name, score in {"sign in": 1, "essay": 70}.items()
        ],
    )
    assert (students(run)["a"]["meanScore"], students(run)["a"]["scores"]) == expected


def test_medians_leave_out_staff_and_students_who_withdrew():
    enrolments = [{"person": "left", "withdrawn": on(3)}, {"person": "tutor", "role": "staff"}]
    events = log(a=[1], b=[1, 8], c=[1, 8, 10], left=[1] * 9, tutor=[1] * 9)
    found = cohort(make_run(day=10, enrolments=enrolments, events=events))
    assert (found["medianEvents"], found["medianDaysInactive"], found["weeklyMedians"]) == (4, 2, "2 2")
    assert found["withdrawnShare"] == 0.25


def test_a_finished_run_has_its_results_and_each_resources_users():
    outcomes = ["pass"] * 8 + ["fail"] * 2 + ["distinction"] * 3 + ["fail"] * 9 + ["withdrawn"] * 5
    opened = {"rare": range(9), "home": range(27)}
    run = make_run(
        day=200,
        enrolments=[{"person": str(n), "outcome": outcome} for n, outcome in enumerate(outcomes)],
        events=[{"person": str(n), "time": at(1), "resource": name} for name in opened for n in opened[name]],
    )
    assert table(mine(run), "Resource").select("id", "users").rows() == [("home", 27), ("rare", 9)]
    assert cohort(run)["passedShare"] == round(11 / 27, 3)
    assert "daysInactive" not in students(run)["0"]


@pytest.mark.parametrize(
    "tables",
    [
        {"enrolments": [{"person": "a", "withdrawn": on(1)}], "events": log(a=[0, 60])},
        {"events": log(a=[-5])},
        {"runs": [{"start": on(-9000)}], "events": log(a=[60])},
        {"runs": [{"course": "undated"}], "submissions": [{"person": "a", "assessment": "x", "score": 5}]},
    ],
)
def test_odd_runs_still_give_a_row_for_each_student(tables):
    assert list(students(make_run(**tables))) == ["a"]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([40, 200]))
def test_weeks_add_up_and_the_order_of_events_changes_nothing(seed, day):
    rng = np.random.default_rng(seed)
    events = [
        {"person": f"s{rng.integers(9)}", "time": at(int(rng.integers(41))), "resource": f"r{n % 4}"}
        for n in range(60)
    ]
    run = make_run(day=day, events=events)
    shuffled = replace(run, events=run.events.sample(fraction=1, shuffle=True, seed=seed))
    assert all(a.rows.equals(b.rows) for a, b in zip(mine(run).tables, mine(shuffled).tables, strict=True))
    for row in students(run).values() if run.live else ():
        assert sum(map(int, row["weeklyEvents"].split())) == row["events"]
