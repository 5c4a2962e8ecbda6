"""Bands of engagement: whether a student is well below the class, well above it, or neither.

The paper's lowest k-means level usually holds most of a class, so it cannot say who is disengaged.
"""

import polars as pl

from lakb.records import Run
from lakb.records.findings import Findings

FEW_DAYS = 0.75
"""A student in the low band was active on less than this share of the median number of days."""
MANY_CLICKS = 2
"""A student in the high band has more than this many times the median clicks."""


def engagement_bands(
    run: Run, students: pl.DataFrame, few_clicks: float, standing: Findings | None
) -> pl.DataFrame:
    """Each student's `engagementBand` and `fewClicks`.

    A band rests on both clicks and active days, since a student who downloads a week's material in one
    visit clicks little. Few clicks on the usual number of days are neither low nor usual, and give no band.
    Someone who enrolled late is compared with a matching share of the medians.

    Args:
        run: The run, cut to whole weeks.
        students: Their `person`, `enrolled`, `withdrawn` and `clicks` since day 0.
        few_clicks: The share of the median below which clicks are few.
        standing: That miner's findings as of today. A band that they contradict is left out.
    """
    clicks, days = pl.col("clicks"), pl.col("days").fill_null(0)
    median_clicks, median_days = (
        figure.filter(pl.col("withdrawn").is_null()).median() for figure in (clicks, days)
    )
    joined = (pl.col("enrolled") - run.start).dt.total_days().fill_null(0).clip(0, run.day)
    share_enrolled = 1 - joined / (run.day + 1)

    few_since_joining = clicks < few_clicks * median_clicks * share_enrolled
    low = few_since_joining & (days < FEW_DAYS * median_days * share_enrolled)
    high = (clicks > MANY_CLICKS * median_clicks) & (days > median_days) & (median_clicks > 0)
    may_be_low, may_be_high = _sides_of_todays_median(standing)
    band = (
        pl.when(low)
        .then(pl.when(may_be_low).then(pl.lit("LowBand")))
        .when(high)
        .then(pl.when(may_be_high).then(pl.lit("HighBand")))
        .when(clicks > 0, ~few_since_joining)
        .then(pl.lit("UsualBand"))
    )
    few = (clicks == 0) | (clicks < few_clicks * median_clicks)
    rows = students.join(_active_days(run), on="person", how="left", maintain_order="left")
    return rows.select("person", engagementBand=band, fewClicks=pl.when(few).then(True))


def _active_days(run: Run) -> pl.DataFrame:
    """The number of days since day 0 on which each person clicked, submitted or posted."""
    tables = (run.events.lazy().filter(pl.col("count") > 0), run.submissions.lazy(), run.posts.lazy())
    days = pl.concat(table.select("person", "day") for table in tables).filter(pl.col("day") >= 0)
    return days.group_by("person").agg(days=pl.n_unique("day")).collect()


def _sides_of_todays_median(standing: Findings | None) -> tuple[pl.Expr, pl.Expr]:
    """Whether a student's events, as their profile shows them, are below the class median, and above it."""
    if standing is None:
        return pl.lit(True), pl.lit(True)
    columns = {name: table.rows for table in standing.tables for name in table.rows.columns}
    median = columns["medianEvents"]["medianEvents"][0] if "medianEvents" in columns else None
    if median is None:
        return pl.lit(False), pl.lit(False)
    below, above = (
        pl.col("person").is_in(columns["events"].filter(side)["person"].implode())
        for side in (pl.col("events") < median, pl.col("events") > median)
    )
    return below, above
