"""What each student owes and when, and how their marks compare with those of the class."""

from datetime import date

import polars as pl

WORK = ["person", "assessment"]


def current_deadlines(deadlines: pl.DataFrame) -> pl.DataFrame:
    """One row for each person and assessment: the one recorded last, and of those the most lenient."""
    return (
        deadlines.with_columns(pl.col("excused").fill_null(False))
        .sort(*WORK, "recorded", "excused", "due")
        .unique(WORK, keep="last", maintain_order=True)
        .select(*WORK, "due", "excused")
    )


def due_dates(
    students: pl.DataFrame, assessments: pl.DataFrame, deadlines: pl.DataFrame, start: date
) -> pl.DataFrame:
    """See `Run.due_dates`."""
    due = pl.coalesce("due", "usual")
    return (
        students.select("person")
        .join(assessments.select("assessment", usual="due"), how="cross")
        .join(deadlines, on=WORK, how="left")
        .select(
            *WORK,
            due=due,
            due_day=(due - start).dt.total_days().cast(pl.Int32),
            excused=pl.col("excused").fill_null(False),
        )
        .sort(WORK)
    )


def percentiles(submissions: pl.DataFrame, source_rows: pl.DataFrame) -> pl.DataFrame:
    """See `Run.percentiles`. `submissions` are the students' merged rows, and `source_rows` have `points`."""
    points = (
        source_rows.drop_nulls("points")
        .sort(pl.coalesce("submitted", "marked"), "marked", "points")
        .group_by(WORK)
        .agg(pl.last("points"))
    )
    marks = submissions.select(*WORK, "score").join(points, on=WORK, how="left", maintain_order="left")

    def mid_rank(column: str) -> pl.Expr:
        return (100 * (pl.col(column).rank() - 0.5) / pl.count(column)).over("assessment")

    # Scores and points are on different scales, so each is ranked among its own kind.
    return marks.select(*WORK, percentile=pl.coalesce(mid_rank("score"), mid_rank("points"))).drop_nulls()
