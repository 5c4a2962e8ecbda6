"""Order a live run's students from furthest behind, with no model: a weighted mean of five ranks."""

import polars as pl

from lakb.records import Run
from lakb.records.coursework import WORK

WEIGHTS = {"coverage": 1, "days": 1, "clicks": 1, "marks": 2, "handed_in": 1}
"""Activity and coursework count equally."""
QUOTABLE = ("commonOpened", "commonResources", "meanPercentile", "undatedLacking")
HALF_LIVES = 4
"""Activity fades by half this many times between day 0 and today, so that it suits a term of any length."""
SHORTEST_HALF_LIFE = 2
MOST_OF_CLASS = 0.5


def standing_ranks(run: Run, work: pl.DataFrame) -> pl.DataFrame:
    """Each current student's mid-rank in the class, from 0 (worst) to 1, on each figure in `WEIGHTS`.

    A figure that the records do not give for a student has the middle rank. The columns in `QUOTABLE` are
    ontology terms, which put these figures in a form that a reason can quote.

    Args:
        run: A live run.
        work: Its `owed_work`.
    """
    students = run.students.lazy().filter(pl.col("withdrawn").is_null()).select("person", "enrolled")
    events = run.events.lazy().filter(pl.col("count") > 0)
    figures = students
    for found in (
        _coverage(run, events, students),
        _activity(run, events, students),
        _coursework(run, work, students),
    ):
        figures = figures.join(found, on="person", how="left", maintain_order="left")
    return figures.select(
        "person",
        *(((pl.col(name).round(9).rank() - 0.5) / pl.count(name)).fill_null(0.5) for name in WEIGHTS),
        *QUOTABLE,
    ).collect()


def _coverage(run: Run, events: pl.LazyFrame, students: pl.LazyFrame) -> pl.LazyFrame:
    """Keeping up: the use of resources that the class first opened in the later half of the time so far.

    Each counts by the square of the share of the class that opened it, so optional reading counts little.
    """
    opened = (
        events.drop_nulls("resource")
        .group_by("person", "resource")
        .agg(pl.min("day"))
        .join(students, on="person", how="semi")
    )
    recent = (
        opened.filter(pl.median("day").over("resource") > run.day / 2)
        .join(students.select(size=pl.len()), how="cross")
        .with_columns(share=pl.len().over("resource") / pl.col("size"))
    )
    common = pl.col("share") > MOST_OF_CLASS
    totals = recent.group_by("person").agg(coverage=(pl.col("share") ** 2).sum(), commonOpened=common.sum())
    return (
        students.select("person")
        .join(totals, on="person", how="left")
        .fill_null(0)
        .join(recent.select(commonResources=pl.col("resource").filter(common).n_unique()), how="cross")
    )


def _activity(run: Run, events: pl.LazyFrame, students: pl.LazyFrame) -> pl.LazyFrame:
    """Active days and events, with exponential decay, as rates over the time since the student joined."""
    half_life = max(run.day / HALF_LIVES, SHORTEST_HALF_LIFE)
    weight = 0.5 ** ((run.day - pl.col("day")) / half_life)
    totals = (
        events.group_by("person", "day")
        .agg(pl.sum("count"))
        .group_by("person")
        .agg(days=weight.sum(), clicks=(weight * pl.col("count")).sum(), first=pl.min("day"))
    )
    enrolled = (pl.col("enrolled") - run.start).dt.total_days().fill_null(0)
    joined = pl.min_horizontal(enrolled, "first").clip(0)
    exposure = 1 - 0.5 ** ((run.day - joined + 1).clip(1) / half_life)
    return students.join(totals, on="person", how="left").select(
        "person", pl.col("days", "clicks").fill_null(0) / exposure
    )


def _coursework(run: Run, work: pl.DataFrame, students: pl.LazyFrame) -> pl.LazyFrame:
    """The share of expected work handed in, and the mean percentile of marks, with missed work at 0.

    Work with no due date cannot be called missed. But a student who lacks it when most of the class has done
    it is behind the class, unless the class usually did it before they joined.
    """
    counts = pl.col("expected") | pl.col("customary")
    mark = pl.coalesce("percentile", pl.when(pl.col("counts") & ~pl.col("done")).then(0)) - 50
    return (
        work.lazy()
        .join(students, on="person")
        .join(run.percentiles.lazy(), on=WORK, how="left")
        .with_columns(counts=counts)
        .group_by("person")
        # The extra 1 shrinks the mean towards the class's, so that a single mark is not decisive.
        .agg(
            marks=mark.sum() / (mark.count() + 1),
            handed_in=pl.col("done").filter("counts").mean(),
            meanPercentile=pl.col("percentile").sort().mean().round().cast(pl.Int32),
            undatedLacking=(pl.col("counts") & ~pl.col("expected") & ~pl.col("done")).sum(),
        )
    )
