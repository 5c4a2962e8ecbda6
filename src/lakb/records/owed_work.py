"""What each student owes, and whether they have handed it in. Marks, `standing` and `risk` all go by this."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

from lakb.records.coursework import WORK

if TYPE_CHECKING:
    from lakb.records.run import Run

EXPECTED_SHARE = 0.5
"""An assessment is expected of everyone once this share of those who owe it have handed it in."""
JOINING_PERIOD = timedelta(days=7)


def owed_work(run: Run) -> pl.DataFrame:
    """See `Run.owed_work`."""
    submissions = run.submissions.lazy()
    handed_in = submissions.filter(
        pl.any_horizontal(pl.col("submitted", "team_submitted", "score").is_not_null())
    )
    done = pl.concat([handed_in.select(WORK), run.percentiles.lazy().select(WORK)]).unique()
    usual = submissions.group_by("assessment").agg(usual_day=pl.median("day"))
    due, passed = pl.col("due"), pl.col("due_day") < run.day
    enrolled = (pl.col("enrolled") <= due).fill_null(True) & (pl.col("withdrawn") > due).fill_null(True)
    extended = ((due > pl.col("class_due")) & ~passed).fill_null(False)
    waived = ~pl.col("done") & (pl.col("excused") | extended)
    share = pl.col("done").filter("owed").mean().over("assessment")
    most_have = pl.mean("done").over("assessment") >= EXPECTED_SHARE
    return (
        run.due_dates.lazy()
        .join(run.students.lazy().select("person", "enrolled", "withdrawn"), on="person")
        .join(run.assessments.lazy().select("assessment", class_due="due"), on="assessment")
        .join(done.with_columns(done=True), on=WORK, how="left")
        .join(usual, on="assessment", how="left")
        .with_columns(
            pl.col("done").fill_null(False), owed=passed.fill_null(False) & enrolled & ~pl.col("excused")
        )
        .select(
            *WORK,
            "due",
            "due_day",
            "done",
            "owed",
            waived=waived,
            expected=pl.col("owed") & (share >= EXPECTED_SHARE).fill_null(False),
            customary=due.is_null() & ~waived & most_have & _joined_in_time(run),
        )
        .sort(WORK)
        .collect(engine="in-memory")
    )


def _joined_in_time(run: Run) -> pl.Expr:
    """Whether the student was there when the class did the work.

    A gradebook alone does not say when that was, so then only those who joined with the class are sure to have been.
    """
    enrolled = pl.col("enrolled")
    with_the_class = pl.max_horizontal(
        enrolled.median().dt.date(), pl.lit(run.start if run.dated else None, pl.Date)
    )
    by_usual_day = (enrolled - run.start).dt.total_days() <= pl.col("usual_day")
    return pl.coalesce(by_usual_day, enrolled <= with_the_class + JOINING_PERIOD, True)
