"""Looking up past builds, without reading all their suggestions."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest

from lakb.casework.database import migrate
from lakb.casework.history import PLANTED, earlier_build, read_build
from lakb.casework.suggestions import (
    Suggestion,
    add_build,
    finish_build,
    last_days,
    save_suggestions,
    suggestions_for,
)


def add(database, day, *places, miners=()):
    """A build of a day in January. A place is a run's letter and a student's."""
    build = add_build(database, f"2025-01-{day:02}", miners)
    save_suggestions(database, build, [Suggestion(run, who, 1, None, 0, [], {}) for run, who in places], ())
    return build


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        migrate(database)
        finish_build(database, add(database, 1, "Ap", miners=PLANTED))
        for day, *places in [(5, "Ap", "Bp"), (9, "Aq", "Bp"), (5, "Ap", "Cq"), (12, "Bp")]:
            finish_build(database, add(database, day, *places))
        yield database


def test_a_student_keeps_their_history_in_a_run_that_they_have_left(database):
    history = [(int(day[-2:]), each.run) for day, each in suggestions_for(database, "p")]
    assert history == [(1, "A"), (5, "A"), (5, "B"), (9, "B"), (5, "A"), (12, "B")]


def test_a_runs_last_day_goes_by_date_and_not_by_the_order_of_builds(database):
    assert {run: day.day for run, day in last_days(database).items()} == {"A": 9, "B": 12, "C": 5}


def test_a_build_that_died_leaves_nothing(database):
    before = list(database.iterdump())
    add(database, 13, "Ap", "Dr")
    finish_build(database, 5)
    assert list(database.iterdump()) == before


@pytest.mark.parametrize(("since", "build"), [(None, 4), (2, 4), (5, 4), (11, 3), (12, 5)])
def test_the_earlier_build_is_the_last_of_its_date_and_never_a_planted_one(database, since, build):
    assert earlier_build(database, read_build(database, 5), since and date(2025, 1, since)).number == build
