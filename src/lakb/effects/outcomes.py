"""What became of students: the tables that a run gives, and each outcome as counted from a day."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from lakb.records import Run
from lakb.records.coursework import WORK

OUTCOMES = ("returned", "submitted", "passed")
RETURN_DAYS = 14
GRACE_DAYS = 7
"""Work that is handed in up to so many days late counts."""
LONG_AGO = 60
"""Days of absence beyond this are not told apart."""
WITH_RESULTS = 0.5
"""A run's results are known once this share of those who stayed have one."""
STUDENT = ["run", "student"]


@dataclass(frozen=True)
class Outcomes:
    """Tables of any number of runs. Each starts with `run` and `student`."""

    students: pl.DataFrame
    """`withdrawn`; `passed`, which is null for a whole run or for nobody; and `logged_until`, the log's last day."""
    activity: pl.DataFrame
    """A row for each day, `active_on`, on which the student did anything."""
    work: pl.DataFrame
    """A row for each deadline: `due`, `done`, `done_on` if that is known, and `settled` once its grace has run out."""

    @classmethod
    def of(cls, run: Run, name: Callable[[str], str]) -> "Outcomes":
        """The outcomes of `run`, in which `name` gives each person's pseudonym."""
        people = run.students.select(
            "person",
            run=pl.lit(run.id),
            student=pl.Series(map(name, run.students["person"]), dtype=pl.String),
        )
        tables = (_students(run), _activity(run), _work(run))
        return cls(*(people.join(table, on="person").drop("person") for table in tables))

    @classmethod
    def together(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(
            *(pl.concat(tables) for tables in zip(*(vars(part).values() for part in parts), strict=True))
        )


def with_outcomes(rows: pl.DataFrame, outcomes: Outcomes) -> pl.DataFrame:
    """The rows of students who were still enrolled on their `day`, with how they stood then and what followed.

    Args:
        rows: With `run`, `student`, `day`, and `reached_on`: the first day on which staff reached them, if any.
        outcomes: Those of the rows' runs.

    Returns:
        The rows, with `days_away` and `missed_last`. Each of `OUTCOMES` has a column of its name, which is null
        if it is not known, and one that ends in `_exposure`.
    """
    day, reached = pl.col("day"), pl.col("reached_on")
    activity, work = outcomes.activity.sort("active_on"), outcomes.work.sort("due", "done", "done_on")
    rows = (
        rows.join(outcomes.students, on=STUDENT)
        .filter((pl.col("withdrawn") > day).fill_null(True))
        .sort("day")
    )
    rows = _nearest(rows, activity.select(*STUDENT, last_active="active_on"), "last_active", after=False)
    rows = _nearest(rows, activity, "active_on", after=True)
    missed = work.select(*STUDENT, last_due="due", last_done="done", last_done_on="done_on")
    rows = _nearest(_nearest(rows, missed, "last_due", after=False), work, "due", after=True)

    last_day, deadline = day + timedelta(RETURN_DAYS), pl.col("due") + timedelta(GRACE_DAYS)
    # What happened on the day itself may have come before the contact or after it, so it counts as neither.
    still_owed = (pl.col("done_on") > day).fill_null(True)
    return rows.with_columns(
        days_away=(day - pl.col("last_active")).dt.total_days().fill_null(LONG_AGO).clip(0, LONG_AGO),
        missed_last=(~pl.col("last_done") | (pl.col("last_done_on") >= day)).fill_null(False),
        returned=pl.when(last_day <= pl.col("logged_until")).then(
            (pl.col("active_on") <= last_day).fill_null(False)
        ),
        submitted=pl.when("settled", still_owed).then(
            pl.col("done") & (pl.col("done_on") <= deadline).fill_null(True)
        ),
        # A contact late in the two weeks has had only that part of them in which to bring the student back.
        returned_exposure=((last_day - reached).dt.total_days() / RETURN_DAYS).clip(0, 1).fill_null(0),
        submitted_exposure=(reached < pl.col("due")).fill_null(False),
        passed_exposure=reached.is_not_null(),
    )


def _nearest(rows: pl.DataFrame, dated: pl.DataFrame, column: str, after: bool) -> pl.DataFrame:
    """Each row with its student's first entry after its day, or their last before it. Both tables are sorted."""
    return rows.join_asof(
        dated,
        left_on="day",
        right_on=column,
        by=STUDENT,
        strategy="forward" if after else "backward",
        allow_exact_matches=False,
        check_sortedness=False,
    )


def _students(run: Run) -> pl.DataFrame:
    last = run.by_students(run.events.select("person", "day"))["day"].max()
    logged_until = run.start + timedelta(min(last, run.day)) if isinstance(last, int) else None
    outcome = pl.col("outcome")
    # Those who did worst are likeliest to lack a result, so leaving them out would select by the outcome itself.
    has_results = outcome.filter(outcome.ne_missing("withdrawn")).is_not_null().mean() >= WITH_RESULTS
    return run.students.select(
        "person",
        "withdrawn",
        passed=pl.when(has_results).then(outcome.is_in(["pass", "distinction"]).fill_null(False)),
        logged_until=pl.lit(logged_until, pl.Date),
    )


def _activity(run: Run) -> pl.DataFrame:
    tables = (run.events.filter(pl.col("count") > 0), run.submissions, run.posts)
    days = pl.concat(table.select("person", "day") for table in tables).drop_nulls().unique()
    return days.select("person", active_on=pl.lit(run.start) + pl.duration(days="day"))


def _work(run: Run) -> pl.DataFrame:
    """Coursework with a deadline, unless the student is excused, or the sources hold nobody's submission of it."""
    coursework = run.assessments.filter(~run.practice, pl.col("kind") != "exam")
    handed_in = run.submissions.select(*WORK, done_on=pl.coalesce("submitted", "team_submitted").dt.date())
    return (
        run.owed_work.join(coursework, on="assessment", how="semi")
        .join(run.due_dates.filter("excused"), on=WORK, how="anti")
        .join(handed_in, on=WORK, how="left")
        .filter(pl.col("due").is_not_null(), pl.col("done").any().over("assessment"))
        .select(
            "person",
            "due",
            "done",
            "done_on",
            settled=(pl.col("due_day") + GRACE_DAYS <= run.day) | (not run.live),
        )
    )
