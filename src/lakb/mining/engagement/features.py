"""The paper's features: clicks on the most used activities, and late submissions."""

import polars as pl

from lakb.mining.miner import UnsupportedError
from lakb.records import Run


def feature_table(run: Run, students: pl.DataFrame, clicks: pl.DataFrame, activities: int) -> pl.DataFrame:
    """A row for each student, and a column for each feature.

    Args:
        run: The run whose assessments and submissions are used.
        students: The `person` of each row.
        clicks: The result of `clicks_by_activity`.
        activities: How many of the most used activities become features.
    """
    return pl.DataFrame(_most_used(clicks, students, activities) | _lateness(run, students))


def clicks_by_activity(run: Run, students: pl.DataFrame) -> pl.DataFrame:
    """Each student's clicks on each activity since day 0."""
    counts = (
        run.events.lazy()
        .filter(pl.col("day") >= 0)
        .group_by("person", "activity")
        .agg(pl.sum("count"))
        .join(students.lazy().select("person"), on="person")
        .with_columns(pl.col("activity").fill_null("other activities"))
        .collect()
    )
    if not counts["count"].sum():
        raise UnsupportedError("No student has an event since day 0. Add a log that covers the run.")
    return counts


def _most_used(clicks: pl.DataFrame, students: pl.DataFrame, activities: int) -> dict[str, pl.Series]:
    used = clicks.group_by("activity").agg(pl.sum("count")).sort(-pl.col("count"), "activity")
    return {
        f"clicks on {activity}": _by_student(students, clicks.filter(activity=activity), pl.sum("count"))
        for activity in used["activity"].head(activities)
    }


def _lateness(run: Run, students: pl.DataFrame) -> dict[str, pl.Series]:
    """Whether each piece of weighted coursework came in late. Work that never came in counts as 0."""
    title = pl.coalesce("title", "assessment")
    coursework = run.assessments.filter(
        pl.col("kind") != "exam", pl.col("weight").fill_null(1) > 0, pl.col("due_day") < run.day
    ).sort("due_day", "assessment")
    named = coursework.select(
        "assessment",
        "due_day",
        pl.when(title.is_unique()).then(title).otherwise(pl.format("{} ({})", title, "assessment")),
    )
    return {
        f"late with {name}": _by_student(
            students, run.submissions.filter(assessment=assessment), pl.max("day") > due_day
        )
        for assessment, due_day, name in named.rows()
    }


def _by_student(students: pl.DataFrame, rows: pl.DataFrame, figure: pl.Expr) -> pl.Series:
    figures = rows.group_by("person").agg(figure.cast(pl.Int64).alias("figure"))
    """`figure` over each student's `rows`, or 0 if they have none."""
    return students.join(figures, on="person", how="left", maintain_order="left")["figure"].fill_null(0)
