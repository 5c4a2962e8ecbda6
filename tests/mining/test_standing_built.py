"""Standing, engagement and associations, from source files to actions, queries and profiles."""

from datetime import timedelta

import polars as pl
import pytest
from factories import START, on

import lakb
from lakb.demo import generate


@pytest.fixture(scope="module")
def demo():
    return generate()


def flagged(kb, rule):
    return {(row["run"], row["student"]) for row in kb.rows("actions") if row["rule"] == rule}


def planted(demo, column):
    current = pl.concat(
        run.students.filter(pl.col("withdrawn").is_null()).select("person", run=pl.lit(run.id))
        for run in demo.runs()
        if run.live
    )
    return set(current.join(demo.truth.filter(column), on=["run", "person"]).select("run", "person").rows())


def test_the_planted_absences_get_actions(demo_kb, demo):
    assert flagged(demo_kb, "never started") == planted(demo, "never_starts") != set()
    assert flagged(demo_kb, "gone quiet") >= planted(demo, "goes_quiet") != set()


def test_rules_across_runs_flag_exactly_those_whom_the_other_actions_imply(demo_kb, demo):
    signs = ("gone quiet", "never started", "missed an assessment", "low scores")
    troubled = set().union(*(flagged(demo_kb, sign) for sign in signs))
    people = [student for _, student in troubled]
    twice = {(run, student) for run, student in troubled if people.count(student) > 1}
    assert flagged(demo_kb, "trouble in two runs") == twice != set()

    course = dict(demo.records.runs.select("run", "course").rows())
    finished = [run.id for run in demo.runs() if not run.live]
    lost = demo.truth.filter(pl.col("run").is_in(finished), pl.col("outcome").is_in(["fail", "withdrawn"]))
    failed = {(course[run], student) for run, student in lost.select("run", "person").rows()}
    again = {(run, student) for run, student in troubled if (course[run], student) in failed}
    assert flagged(demo_kb, "slipping again") == again != set()


def test_the_activity_query_accounts_for_every_students_events(demo_kb, demo):
    activity = demo_kb.query("activity")
    assert len(activity) == len(demo.truth)
    assert activity["events"].sum() == sum(run.by_students(run.events)["count"].sum() for run in demo.runs())


def test_the_planted_association_and_levels_can_be_queried(demo_kb):
    rules = {(row["antecedent"], row["consequent"]) for row in demo_kb.rows("association-rules")}
    assert ("study_mode=part-time", "engagement=low") in rules
    levels = demo_kb.query("engagement").groupby(["run", "level"]).size()
    described = demo_kb.query("engagement-centroids").groupby(["run", "level"])["students"].first()
    assert described.to_dict() == levels.to_dict()


def test_runs_and_modalities_are_compared_on_their_outcomes(demo_kb, demo):
    runs = demo_kb.query("compare-runs").set_index("run").query("status == 'finished'")
    passed = demo.truth.group_by("run").agg(pl.col("outcome").is_in(["pass", "distinction"]).mean())
    expected = dict(passed.filter(pl.col("run").is_in(list(runs.index))).rows())
    assert runs["passed"].to_dict() == pytest.approx(expected, abs=0.001)
    modalities = demo_kb.query("compare-modalities").set_index("modality")["passed"].to_dict()
    assert modalities == pytest.approx(runs.groupby("modality")["passed"].mean().to_dict(), abs=0.001)
    assert set(demo_kb.query("resources")["run"]) == set(runs.index)


def test_missed_work_lists_those_with_that_action(demo_kb):
    listed = {(row["run"], row["student"]) for row in demo_kb.rows("missed-work")}
    assert listed == flagged(demo_kb, "missed an assessment")


def built(folder, day, **tables):
    tables["runs"] = [{"start": START, "end": on(100)}]
    (folder / "in").mkdir()
    for name, rows in tables.items():
        pl.DataFrame(rows).with_columns(run=pl.lit("R")).write_csv(folder / "in" / f"{name}.csv")
    return lakb.build(folder / "in", folder / "kb", as_of=on(day), only=["standing"], workers=1)


def test_a_holiday_flags_only_the_student_who_had_already_stopped(tmp_path, cli):
    last = {"a": 20, "b": 19, "c": 20, "keen": 40, "stopped": 5}
    events = [{"person": person, "time": on(day)} for person, day in last.items()]
    kb = built(tmp_path, 40, events=events)
    assert [(row["student"], row["reason"]) for row in kb.rows("actions")] == [
        ("stopped", "No activity for 35 days, since 2025-09-06 (class median 20).")
    ]
    assert cli("profile", "stopped", "--brief", kb=kb).stdout.count("2025-09-06") == 1


def test_a_gradebook_alone_flags_work_and_scores_but_no_absence(tmp_path):
    due = on(10)
    kb = built(
        tmp_path,
        12,
        enrolments={"person": list("abc")},
        assessments=[{"assessment": "1", "title": 'The "first" essay', "due": due, "kind": "computer"}],
        submissions=[
            {"person": "a", "assessment": "1", "submitted": due, "score": 80},
            {"person": "b", "assessment": "1", "submitted": due + timedelta(days=2), "score": 35.5},
        ],
    )
    assert {(row["student"], row["reason"]) for row in kb.rows("actions")} == {
        ("b", "Mean score 35.5 over 1 assessment (pass mark 50, class median 57.8)."),
        ("b", 'Scored 35.5 on the first assessment, The "first" essay (pass mark 50, class median 57.8).'),
        (
            "c",
            'Has not submitted The "first" essay, due on 2025-09-11; 66% of the class has. Missed 1 of 1 so far.',
        ),
    }
