"""The paper's features: clicks on the most used activities, and late submissions."""

import numpy as np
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


def _most_used(clicks: pl.DataFrame, students: pl.DataFrame, activities: int) -> dict[str, np.ndarray]:
    names, column = np.unique(clicks["activity"].to_list(), return_inverse=True)
    row = {person: number for number, person in enumerate(students["person"])}
    counts = np.zeros((len(names), len(students)), dtype=np.int64)
    rows = np.array([row[person] for person in clicks["person"]])
    np.add.at(counts, (column, rows), clicks["count"].to_numpy())
    most = np.argsort(-counts.sum(axis=1), kind="stable")[:activities]
    return {f"clicks on {names[position]}": counts[position] for position in most}


def _lateness(run: Run, students: pl.DataFrame) -> dict[str, np.ndarray]:
    """Whether each piece of weighted coursework came in late. Work that never came in counts as 0."""
    title = pl.coalesce("title", "assessment")
    late = (
        run.submissions.lazy()
        .join(run.assessments.lazy().select("assessment", "due_day"), on="assessment")
        .filter(pl.col("day") > pl.col("due_day"))
        .group_by("assessment")
        .agg("person")
    )
    coursework = (
        run.assessments.lazy()
        .filter(pl.col("kind") != "exam", pl.col("weight").fill_null(1) > 0, pl.col("due_day") < run.day)
        .join(late, on="assessment", how="left")
        .sort("due_day", "assessment")
        .select(
            pl.when(title.is_unique()).then(title).otherwise(pl.format("{} ({})", title, "assessment")),
            "person",
        )
        .collect()
    )
    everyone = students["person"].to_list()
    return {
        f"late with {name}": np.fromiter(map(set(people or ()).__contains__, everyone), np.int64)
        for name, people in coursework.rows()
    }
