"""Engagement levels: k-means on clicks and late submissions."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from lakb.mining.kmeans import centres, kmeans, silhouette
from lakb.mining.miner import EVENTS, Context, Miner, UnsupportedError
from lakb.mining.scaling import standardise
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section

LEVELS = {
    2: ("low", "high"),
    3: ("low", "middle", "high"),
    4: ("low", "lower middle", "upper middle", "high"),
    5: ("low", "lower middle", "middle", "upper middle", "high"),
    6: ("low", "fairly low", "lower middle", "upper middle", "fairly high", "high"),
    7: ("low", "fairly low", "lower middle", "middle", "upper middle", "fairly high", "high"),
}
OUTLIER_SHARE, OUTLIER_ROUNDS = 0.02, 5


class Options(Section):
    """Settings of the `engagement` miner."""

    k: tuple[Annotated[int, Field(ge=min(LEVELS), le=max(LEVELS))], ...] = Field(
        default=(2, 3, 5), min_length=1
    )
    """The numbers of levels to try, each from 2 to 7. The one with the best silhouette is kept."""
    activities: int = Field(default=5, ge=1)
    """How many of the run's most used activities become features."""
    scale: bool = False
    """Standardise the features, so that lateness and rarer activities weigh as much as the commonest."""
    few_clicks: float = Field(default=0.5, gt=0)
    """A student at the low level is disengaged with less than this share of the median student's clicks."""


def mine(run: Run, context: Context) -> Findings:
    options, settings = context.options, context.settings
    started = run.students.filter((pl.col("withdrawn") >= run.start).fill_null(True))
    students = started.select("person")
    if len(students) < (needed := max(settings.minimum_group, 4)):
        raise UnsupportedError(f"Only {len(students)} students started the run, and levels need {needed}.")
    clicks = _clicks(run, students)
    features = pl.DataFrame(_most_used(clicks, students, options.activities) | _lateness(run, students))
    points = features.to_numpy().astype(float)
    if options.scale:
        points = standardise(points)

    total = _each(students, clicks, pl.sum("count"))
    clusterings = _clusterings(points, total.to_numpy(), context)
    scores = {k: silhouette(points, labels, settings.seed) for k, labels in clusterings.items()}
    best = max(scores, key=scores.__getitem__)
    levels = students.with_columns(level=pl.Series(LEVELS[best]).gather(clusterings[best]))
    # The low level can hold nearly a whole run, so it cannot alone say who is disengaged.
    usual = pl.lit(total).filter(started["withdrawn"].is_null()).median()
    few = pl.when((pl.lit(total) == 0) | (pl.lit(total) < options.few_clicks * usual)).then(True)

    return Findings(
        tables=[
            Table("Enrolment", levels.select("person", engagementLevel=_concept("level"), fewClicks=few)),
            *_descriptions(features, levels["level"], settings.minimum_group),
        ],
        measures={"silhouette": round(scores[best], 4), "levels": best}
        | {f"silhouette_k{k}": round(score, 4) for k, score in scores.items()},
        handover={"levels": levels},
    )


def _clicks(run: Run, students: pl.DataFrame) -> pl.DataFrame:
    """Each student's clicks on each activity since day 0."""
    counts = (
        run.events.lazy()
        .filter(pl.col("day") >= 0)
        .group_by("person", "activity")
        .agg(pl.sum("count"))
        .join(students.lazy(), on="person")
        .with_columns(pl.col("activity").fill_null("other activities"))
        .collect()
    )
    if not counts["count"].sum():
        raise UnsupportedError("No student has an event since day 0. Add a log that covers the run.")
    return counts


def _most_used(clicks: pl.DataFrame, students: pl.DataFrame, activities: int) -> dict[str, pl.Series]:
    used = clicks.group_by("activity").agg(pl.sum("count")).sort(-pl.col("count"), "activity")
    return {
        f"clicks on {activity}": _each(students, clicks.filter(activity=activity), pl.sum("count"))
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
        f"late with {name}": _each(
            students, run.submissions.filter(assessment=assessment), pl.max("day") > due_day
        )
        for assessment, due_day, name in named.rows()
    }


def _each(students: pl.DataFrame, rows: pl.DataFrame, figure: pl.Expr) -> pl.Series:
    figures = rows.group_by("person").agg(figure.cast(pl.Int64).alias("figure"))
    return students.join(figures, on="person", how="left", maintain_order="left")["figure"].fill_null(0)


def _clusterings(points: np.ndarray, total: np.ndarray, context: Context) -> dict[int, np.ndarray]:
    """Labels for each number of levels that the data can bear, rising with the levels' mean clicks."""
    found = {}
    for k in sorted(set(context.options.k)):
        try:
            found[k] = _despite_outliers(points, total, k, context)
        except UnsupportedError:
            break
    if not found:
        raise UnsupportedError("The students' activity does not fall into levels. Add a fuller activity log.")
    return found


def _despite_outliers(points: np.ndarray, total: np.ndarray, k: int, context: Context) -> np.ndarray:
    """K-means, refitted without any tiny cluster, whose students then join the nearest level.

    Otherwise one student with a runaway browser would be the high level, and everyone else the low one.
    """
    smallest = np.clip(OUTLIER_SHARE * len(points), 2, max(context.settings.minimum_group, 2))
    kept = np.arange(len(points))
    for _ in range(OUTLIER_ROUNDS):
        labels = kmeans(points[kept], k, context.settings.seed, order_by=total[kept])
        tiny = (np.bincount(labels) < smallest)[labels]
        if not tiny.any():
            distances = [((points - centre) ** 2).sum(axis=1) for centre in centres(points[kept], labels)]
            nearest = np.argmin(distances, axis=0)
            nearest[kept] = labels
            return nearest
        kept = kept[~tiny]
    raise UnsupportedError


def _descriptions(features: pl.DataFrame, level: pl.Series, minimum_group: int) -> list[Table]:
    """Each level that is large enough to describe: its centroid, and Welch's t-test against the others."""
    from scipy.stats import ttest_ind_from_stats

    values = features.to_numpy().astype(float)
    groups, centroids = [], []
    for name, size in level.value_counts().sort("level").filter(pl.col("count") >= minimum_group).rows():
        inside, outside = (
            (part.mean(axis=0), part.std(axis=0, ddof=1), len(part))
            for part in (values[(level == name).to_numpy()], values[(level != name).to_numpy()])
        )
        t, p = ttest_ind_from_stats(*inside, *outside, equal_var=False)
        groups.append({"id": name, "groupSize": size})
        centroids += [
            {
                "id": f"{name}-{number + 1}",
                "centroidOf": name,
                "groupSize": size,
                "engagementFeature": feature,
                "centroidMean": round(inside[0][number], 3),
                "centroidDeviation": round(inside[1][number], 3),
                "centroidT": round(t[number], 2),
                "centroidP": float(f"{p[number]:.3g}"),
            }
            for number, feature in enumerate(features.columns)
        ]
    if not groups:
        return []
    return [
        Table("EngagementGroup", pl.DataFrame(groups).with_columns(groupLevel=_concept("id"))),
        Table("EngagementCentroid", pl.DataFrame(centroids)),
    ]


def _concept(level: str) -> pl.Expr:
    return pl.col(level).str.to_titlecase().str.replace(" ", "") + "Engagement"


MINER = Miner("engagement", "k-means engagement levels", mine, options=Options, needs=[EVENTS])
