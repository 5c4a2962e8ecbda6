"""Engagement: the paper's k-means levels, and each student's band of activity against the class."""

from typing import Annotated

import polars as pl
from pydantic import Field

from lakb.mining.engagement.bands import engagement_bands
from lakb.mining.engagement.features import clicks_by_activity, feature_table
from lakb.mining.engagement.levels import LEVELS, centroid_tables, concept, find_levels
from lakb.mining.miner import EVENTS, Context, Miner, UnsupportedError
from lakb.mining.weeks import WHOLE_WEEK, described_until, whole_weeks
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section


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
    """A student has few clicks with less than this share of the median student's."""


def mine(run: Run, context: Context) -> Findings:
    options, settings = context.options, context.settings
    run = whole_weeks(run, settings)
    students = run.students.filter((pl.col("withdrawn") >= run.start).fill_null(True))
    if len(students) < (needed := max(settings.minimum_group, 4)):
        raise UnsupportedError(
            f"It takes {needed} students to form levels, and {len(students)} started the run."
        )

    clicks = clicks_by_activity(run, students)
    totals = clicks.group_by("person").agg(clicks=pl.sum("count"))
    students = (
        students.select("person", "enrolled", "withdrawn")
        .join(totals, on="person", how="left", maintain_order="left")
        .with_columns(pl.col("clicks").fill_null(0))
    )
    features = feature_table(run, students, clicks, options.activities)
    level, silhouettes = find_levels(features, students["clicks"].to_numpy(), context)
    bands = engagement_bands(run, students, options.few_clicks, context.earlier.get("standing"))

    best = level.n_unique()
    return Findings(
        tables=[
            Table("Enrolment", bands.with_columns(engagementLevel=pl.Series(map(concept, level)))),
            described_until(run),
            *centroid_tables(features, level, settings.minimum_group),
        ],
        measures={"silhouette": round(silhouettes[best], 4), "levels": best}
        | {f"silhouette_k{k}": round(score, 4) for k, score in silhouettes.items()},
        handover={"levels": students.select("person", level=level)},
    )


MINER = Miner(
    "engagement",
    "k-means engagement levels",
    mine,
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["standing"],
)
