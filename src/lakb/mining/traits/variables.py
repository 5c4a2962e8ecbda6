"""What is observed of each student: network measures, scores and views."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc

from lakb.records import Run
from lakb.records.owed_work import EXPECTED_SHARE

NETWORK, PERFORMANCE, PRESENCE = "NetworkPosition", "AcademicPerformance", "OnlinePresence"
MEASURES = {
    "degree": "degree",
    "weightedDegree": "weighted degree",
    "closeness": "closeness",
    "harmonicCloseness": "harmonic closeness",
    "eccentricity": "eccentricity",
    "betweenness": "betweenness",
    "eigenvector": "eigenvector",
    "authority": "authority",
    "hub": "hub",
    "pagerank": "PageRank",
}
MOST_ASSESSMENTS = 12
SCORED_SHARE = 0.25
"""An assessment is a variable once this share of the students have a mark for it."""
PERIODS = 4


@dataclass(frozen=True)
class Variable:
    """One value for each student, with NaN for the unknown, and the trait that it bears on."""

    name: str
    trait: str
    values: np.ndarray
    missed: np.ndarray | None = None
    """For an assessment, the students whose value is 0 because they did not hand it in."""


def posts_differ(people: pl.DataFrame, significance: float) -> bool:
    """Whether some students post more than chance would have it: Fisher's test of dispersion.

    Centralities rise together by construction, so without this even random posting would make a component.
    """
    posts = people["forumPosts"].to_numpy()
    return bool(
        posts.any() and chdtrc(len(posts) - 1, len(posts) * posts.var() / posts.mean()) < significance
    )


def network_measures(people: pl.DataFrame) -> list[Variable]:
    """The centralities in `people`, which the `network` miner hands over."""
    return [
        Variable(name, NETWORK, people[column].to_numpy().astype(float)) for column, name in MEASURES.items()
    ]


def scores(run: Run, students: pl.DataFrame) -> list[Variable]:
    """Scores on the weightiest assessments that have been marked, without those for practice.

    Missed work scores 0 if the student owed it and at least half the class handed it in. Otherwise a missing
    score is unknown.
    """
    submissions = run.submissions.join(students, on="person", how="semi").filter(
        pl.col("submitted").is_not_null() | pl.col("score").is_not_null()
    )
    counts = submissions.group_by("assessment").agg(scored=pl.count("score"), handed_in=pl.len())
    chosen = (
        run.assessments.filter(~run.practice)
        .join(counts.filter(pl.col("scored") >= SCORED_SHARE * len(students)), on="assessment")
        .sort("weight", "scored", "assessment", descending=[True, True, False], nulls_last=True)
        .head(MOST_ASSESSMENTS)
    )
    past_due = (pl.col("due_day") < run.day).fill_null(False) | (not run.live)
    enrolled_in_time = (pl.col("enrolled") <= pl.col("due")).fill_null(True)
    work = (
        run.due_dates.lazy()
        .join(chosen.lazy().select("assessment", "handed_in"), on="assessment")
        .join(students.lazy(), on="person", how="semi")
        .join(run.students.lazy().select("person", "enrolled"), on="person")
        .join(
            submissions.lazy().select("person", "assessment", "score", done=True),
            on=["person", "assessment"],
            how="left",
        )
        .with_columns(
            missed=pl.col("done").is_null()
            & past_due
            & enrolled_in_time
            & ~pl.col("excused")
            & (pl.col("handed_in") >= EXPECTED_SHARE * len(students))
        )
        .with_columns(score=pl.when("missed").then(0.0).otherwise("score"))
        .sort("person", "assessment")
        .collect()
    )
    score, missed = (work[name].to_numpy().reshape(len(students), -1) for name in ("score", "missed"))
    columns = chosen["assessment"].rank("ordinal") - 1
    variables = [
        Variable(f"score on {title or assessment}", PERFORMANCE, score[:, column], missed[:, column])
        for (assessment, title), column in zip(
            chosen.select("assessment", "title").rows(), columns, strict=True
        )
    ]
    if not variables and students["grade"].count():
        variables.append(Variable("final grade", PERFORMANCE, students["grade"].to_numpy()))
    return variables


def views(run: Run, events: pl.DataFrame, students: pl.DataFrame) -> list[Variable]:
    """The `events` in each of four equally busy periods, as square roots.

    A single total could never pass parallel analysis, which looks for variables that agree.
    """
    daily = (
        events.lazy()
        .filter(pl.col("day").is_between(0, run.day))
        .join(students.lazy().select("person").with_row_index("row"), on="person")
        .select("row", "day", "count")
        .collect()
    )
    row, day, count = (column.to_numpy() for column in daily)
    busy = np.bincount(day, count)
    if not busy.any():
        return []
    period = ((busy.cumsum() - busy / 2) / busy.sum() * PERIODS).astype(int)[day]
    return [
        Variable(
            f"views in period {number + 1}",
            PRESENCE,
            np.sqrt(np.bincount(row, count * (period == number), len(students))),
        )
        for number in range(PERIODS)
    ]


def forum_views(events: pl.DataFrame, students: pl.DataFrame) -> list[Variable]:
    """The square root of each student's forum `events`, if there are any."""
    if events.is_empty():
        return []
    totals = events.group_by("person").agg(pl.sum("count"))
    counts = students.join(totals, on="person", how="left", maintain_order="left")["count"].fill_null(0)
    return [Variable("forum views", PRESENCE, np.sqrt(counts.to_numpy()))]
