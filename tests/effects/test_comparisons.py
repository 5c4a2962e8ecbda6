"""Who is compared with whom, and what counts as an outcome."""

import numpy as np
import polars as pl
import pytest
from factories import at, make_run, on

from lakb.casework.contacts import Contact
from lakb.effects import comparison_rows, effects, uptake
from lakb.effects.comparisons import CONTACTS, DRAWS, LIKE_WITH_LIKE, LISTINGS, LOTTERY, RANKINGS, History
from lakb.effects.history import contacts_table
from lakb.effects.outcomes import Outcomes, with_outcomes

PEOPLE = list("abcdef")


def history(contacts=(), draws=(), listed="abcd"):
    """One ranking, on day 10. A contact is a student, a day and whether they were reached."""
    rankings = [
        ("R", on(10), who, rank, None, 0, 2, who in listed, ["call"]) for rank, who in enumerate(PEOPLE, 1)
    ]
    tables = (
        (rankings, RANKINGS),
        ([("R", who, on(day), on(day), reached, ["call"]) for who, day, reached in contacts], CONTACTS),
        ([("R", who, on(10), 1, won) for who, won in draws], DRAWS),
        ([("R", who, on(10)) for who in listed], LISTINGS),
    )
    return History(*(pl.DataFrame(rows, schema, orient="row") for rows, schema in tables))


def outcomes(day=60, **tables):
    tables.setdefault("enrolments", [{"person": who} for who in PEOPLE])
    return Outcomes.of(make_run(day, **tables), str)


def sides(rows):
    """For each day, those assigned in capitals and those compared in small letters."""
    side = pl.when("assigned").then(pl.col("student").str.to_uppercase()).otherwise("student")
    return dict(rows.sort("student").group_by("day").agg(side.str.join()).rows())


def test_a_first_try_is_compared_with_the_listed_who_had_not_been_tried_whatever_came_later():
    contacts = [("a", 11, False), ("a", 14, True), ("b", 13, True), ("c", 40, True)]
    rows = comparison_rows(history(contacts), outcomes(), LIKE_WITH_LIKE)
    assert sides(rows) == {on(11): "Abcd", on(13): "Bcd"}
    first_day = rows.filter(day=on(11))
    assert first_day["returned_exposure"].to_list() == pytest.approx([11 / 14, 12 / 14, 0, 0])
    assert first_day["passed_exposure"].to_list() == [True, True, True, False]


def test_only_those_who_had_left_by_the_day_are_left_out():
    enrolments = [{"person": who, "withdrawn": {"b": on(11), "c": on(12)}.get(who)} for who in PEOPLE]
    rows = comparison_rows(history([("a", 11, True)]), outcomes(enrolments=enrolments), LIKE_WITH_LIKE)
    assert sides(rows) == {on(11): "Acd"}


def test_a_lottery_compares_by_the_draw_and_not_by_the_contact():
    rows = comparison_rows(history([("d", 11, True)], [("c", True), ("d", False)]), outcomes(), LOTTERY)
    assert sides(rows) == {on(10): "Cd"}
    assert rows["place"].n_unique() == 1


def after_day_ten(found, outcome):
    rows = pl.DataFrame({"run": "R", "student": PEOPLE, "day": on(10)}).with_columns(
        reached_on=pl.lit(None, pl.Date)
    )
    return with_outcomes(rows, found).sort("student")[outcome].to_list()


@pytest.mark.parametrize(
    ("day", "expected"), [(60, [False, True, True, False, False, True]), (23, [None] * 6)]
)
def test_returning_counts_from_the_next_day_and_is_unknown_for_all_until_two_weeks_are_over(day, expected):
    visits = [("a", 10), ("b", 11), ("c", 24), ("d", 25), *(("f", each) for each in range(60))]
    events = [{"person": who, "time": at(each, 12)} for who, each in visits]
    assert after_day_ten(outcomes(day, events=events), "returned") == expected


@pytest.mark.parametrize(
    ("day", "expected"), [(60, [None, True, False, False, True, True]), (26, [None] * 6)]
)
def test_the_next_work_is_the_students_own_next_deadline_with_a_weeks_grace(day, expected):
    assessments = [
        {"assessment": name, "due": on(due), "kind": kind}
        for name, due, kind in (
            ("past", 10, "tutor"),
            ("unrecorded", 12, "tutor"),
            ("exam", 15, "exam"),
            ("next", 20, "tutor"),
            ("last", 40, "tutor"),
        )
    ]
    handed_in = [
        ("a", "next", 9),
        ("b", "next", 27),
        ("c", "next", 28),
        ("d", "exam", 15),
        ("e", "next", 33),
        ("f", "last", 39),
    ]
    found = outcomes(
        day,
        events=[{"person": "a", "time": at(day)}],
        assessments=assessments,
        submissions=[
            {"person": who, "assessment": name, "submitted": at(when)} for who, name, when in handed_in
        ],
        deadlines=[
            {"person": "e", "assessment": "next", "due": on(30)},
            {"person": "f", "assessment": "next", "excused": True},
        ],
    )
    assert after_day_ten(found, "submitted") == expected


@pytest.mark.parametrize(
    ("day", "results", "expected"),
    [
        (200, ["distinction", "pass", "fail", "withdrawn", None, None], [True] * 2 + [False] * 4),
        (60, ["distinction", "pass", "fail", "withdrawn", None, None], [None] * 6),
        (200, ["withdrawn", "withdrawn", "pass", None, None, None], [None] * 6),
    ],
)
def test_passing_is_known_for_all_or_none_once_the_run_has_ended(day, results, expected):
    enrolments = [{"person": who, "outcome": result} for who, result in zip(PEOPLE, results, strict=True)]
    assert after_day_ten(outcomes(day, enrolments=enrolments), "passed") == expected


def test_a_contact_logged_in_a_replay_is_dated_by_its_build_and_a_later_one_is_left_out():
    made = [Contact("R", "a", {}, on(day), on(as_of)) for day, as_of in ((12, 10), (900, 20), (900, 70))]
    assert contacts_table(made, {"R": None}, on(60))["day"].to_list() == [on(12), on(20)]
    assert contacts_table(made, {"R": on(100)}, on(1000))["day"].to_list() == [on(12), on(20), on(70)]


def test_uptake_counts_students_and_their_wait():
    contacts = [("a", 11, False), ("a", 16, True), ("b", 13, False), ("c", 5, True), ("f", 20, True)]
    assert uptake(history(contacts)).rows() == [(run, 3, 2, 1, 2.0, 6.0, 2) for run in (None, "R")]


def many_small_trials(gains, runs=400):
    """Runs in which two of four win a place and are reached. Each run calls for one of the kinds in `gains`."""
    rng, kinds = np.random.default_rng(0), list(gains)
    rows = pl.DataFrame(
        {
            "run": f"R{run}",
            "student": f"s{run}-{rank}",
            "rank": rank,
            "won": won,
            "kind": kinds[run % len(kinds)],
        }
        for run in range(runs)
        for rank, won in enumerate(rng.permutation([True, True, False, False]).tolist(), 1)
    ).with_columns(
        *(pl.lit(on(10)).alias(name) for name in ("ranked_on", "listed_on", "day", "seen")),
        *(pl.lit(None).alias(name) for name in ("risk", "recent_events", "withdrawn", "logged_until")),
        kinds=pl.concat_list("kind"),
        listed="won",
        reached="won",
        priority=2,
        pool=1,
    )
    rows = rows.with_columns(
        passed=0.3 + pl.col("won") * pl.col("kind").replace_strict(gains) > pl.Series(rng.random(len(rows)))
    )
    winners, empty = rows.filter("won"), outcomes()
    tables = (
        (rows, RANKINGS),
        (winners, CONTACTS),
        (rows, DRAWS),
        (winners, LISTINGS),
        (rows, empty.students.schema),
    )
    *past, students = (table.select(schema.names()).cast(schema) for table, schema in tables)
    return History(*past), Outcomes(students, empty.activity, empty.work)


def test_small_runs_are_pooled_and_each_kind_of_action_gets_its_own_figure():
    gains = {"urn:call": 0.3, "urn:letter": 0.0}
    found = [each for each in effects(*many_small_trials(gains)) if each.found.estimate is not None]
    assert {(each.run, each.design, each.outcome) for each in found} == {(None, LOTTERY, "passed")}
    assert [each.kind for each in found] == [None, *gains]
    for each in found:
        assert each.found.low < gains.get(each.kind, 0.15) < each.found.high < each.found.low + 0.15
