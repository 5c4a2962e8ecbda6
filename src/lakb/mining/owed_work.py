"""What each student owes, and whether they have handed it in. `standing` and `risk` both go by this."""

import polars as pl

from lakb.records import Run
from lakb.records.coursework import WORK

EXPECTED_SHARE = 0.5
"""An assessment is expected of everyone once this share of those who owe it have handed it in."""


def owed_work(run: Run) -> pl.DataFrame:
    """A row for each student and assessment, with the student's own `due` and `due_day`, and four flags.

    - `done`: they or their team have a submission, or they have a mark. A gradebook's empty cell is neither.
    - `waived`: it is not done, but they are excused or their extension has not run out.
    - `owed`: their deadline has passed, they were enrolled at it, and they are not excused.
    - `expected`: it is owed, and at least half of those who owe it have done it.

    Args:
        run: The run, as it stood on its last judged day.
    """
    handed_in = run.submissions.filter(
        pl.any_horizontal(pl.col("submitted", "team_submitted", "score").is_not_null())
    )
    done = pl.concat([handed_in.select(WORK), run.percentiles.select(WORK)]).unique()
    due, passed = pl.col("due"), pl.col("due_day") < run.day
    enrolled = (pl.col("enrolled") <= due).fill_null(True) & (pl.col("withdrawn") > due).fill_null(True)
    extended = ((due > pl.col("class_due")) & ~passed).fill_null(False)
    share = pl.col("done").filter("owed").mean().over("assessment")
    return (
        run.due_dates.lazy()
        .join(run.students.lazy().select("person", "enrolled", "withdrawn"), on="person")
        .join(run.assessments.lazy().select("assessment", class_due="due"), on="assessment")
        .join(done.lazy().with_columns(done=True), on=WORK, how="left")
        .with_columns(
            pl.col("done").fill_null(False), owed=passed.fill_null(False) & enrolled & ~pl.col("excused")
        )
        .select(
            *WORK,
            "due",
            "due_day",
            "done",
            "owed",
            waived=~pl.col("done") & (pl.col("excused") | extended),
            expected=pl.col("owed") & (share >= EXPECTED_SHARE).fill_null(False),
        )
        .sort(WORK)
        .collect()
    )
