"""Count each student's activity by class and by time of day."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.miner import Context
from lakb.records import Run

ACTIVITIES = {
    "CourseAccess": "course access",
    "Agenda": "agenda",
    "News": "news",
    "Content": "content",
    "Email": "e-mail",
    "Chat": "chat",
    "WorkgroupDocuments": "workgroup documents",
    "Exercises": "exercises",
    "Achievement": "achievement",
    "Forum": "forum",
}
TIMES = ("Dawn", "Morning", "Afternoon", "Night")
TALLIES = (*ACTIVITIES, *TIMES)
QUARTER_DAY = 6 * 3600 * 10**9
"""In nanoseconds."""
IN_USE = 0.05
"""A class takes part in the analyses if this share of the students have used it."""


def population(run: Run) -> pl.DataFrame:
    """The students who are compared: those still in a live run, or all who began a finished one.

    The `average_grade` is the final grade or, without one, the mean of the student's scores.
    """
    scores = run.submissions.lazy().group_by("person").agg(pl.mean("score").round(6))
    return (
        run.students.lazy()
        .select("person", "outcome", "grade", left=(pl.col("withdrawn") - run.start).dt.total_days())
        .filter(pl.col("left").is_null() | ((pl.col("left") >= 0) & (not run.live)))
        .join(scores, on="person", how="left", maintain_order="left")
        .select(pl.exclude("score"), average_grade=pl.coalesce("grade", "score"))
        .collect()
    )


def weekly_tallies(run: Run, people: pl.DataFrame, context: Context) -> pl.DataFrame:
    """`count` by `row` of `people`, course `week` and position in TALLIES (`tally`).

    A submission also counts as achievement and a post as forum use, since many logs lack them.
    """
    week = (pl.col("day").fill_null(run.day).clip(0) // 7).cast(pl.Int32).alias("week")
    events = run.events.lazy().filter(pl.col("day") <= run.day)
    one = pl.lit(1, pl.Int64).alias("count")
    parts = [
        events.group_by("person", week, "activity")
        .agg(pl.sum("count"))
        .select("person", "week", "count", tally=context.activity_class()),
        run.submissions.lazy()
        .filter(pl.col("submitted").is_not_null() | pl.col("score").is_not_null())
        .select("person", week, one, tally=pl.lit("Achievement")),
        run.posts.lazy().select("person", week, one, tally=pl.lit("Forum")),
    ]
    if run.timed:
        # An event at exactly midnight comes from a source that gives only the date.
        parts.append(
            events.with_columns(since_midnight=pl.col("time").dt.time().cast(pl.Int64))
            .filter(pl.col("since_midnight") != 0)
            .group_by("person", week, tally=pl.col("since_midnight") // QUARTER_DAY)
            .agg(pl.sum("count"))
            .select("person", "week", "count", pl.col("tally").replace_strict(dict(enumerate(TIMES))))
        )
    position = {name: n for n, name in enumerate(TALLIES)}
    return (
        pl.concat(parts)
        .join(people.lazy().select("person").with_row_index("row"), on="person")
        .select(
            "row",
            "week",
            "count",
            pl.col("tally").replace_strict(position, default=None, return_dtype=pl.UInt8),
        )
        .drop_nulls()
        .collect()
    )


def totals(people: pl.DataFrame, weekly: pl.DataFrame) -> pl.DataFrame:
    """`people` with a column for each of TALLIES."""
    cell = weekly["tally"].to_numpy().astype(np.intp) * len(people) + weekly["row"].to_numpy()
    counts = np.bincount(cell, weekly["count"].to_numpy(), len(TALLIES) * len(people)).astype(np.int64)
    others = people[[name for name in people.columns if name not in TALLIES]]
    return others.hstack(list(map(pl.Series, TALLIES, counts.reshape(len(TALLIES), -1))))


def counts_of(students: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """The columns `names` as a matrix. In a small run, numpy is many times quicker than a query."""
    return np.array([students[name].to_numpy() for name in names]).reshape(len(names), len(students)).T


def after_weeks(students: pl.DataFrame, weekly: pl.DataFrame, weeks: int) -> pl.DataFrame:
    """A run's totals after its first `weeks`, for the students who were still in it."""
    early = totals(students, weekly.filter(pl.col("week") < weeks))
    return early.filter(pl.col("left").fill_null(7 * weeks) >= 7 * weeks)


def in_use(students: pl.DataFrame) -> list[str]:
    """The activity classes that at least the share IN_USE of `students` have used."""
    least = max(IN_USE * len(students), 1)
    return [name for name in ACTIVITIES if np.count_nonzero(students[name].to_numpy()) >= least]


def normalised(counts: np.ndarray) -> np.ndarray:
    """The paper's measure of activity: each student's (row's) count over the largest count, times 100."""
    return counts / counts.max(axis=0) * 100
