"""The figures from which the ontology infers whether a student is well below the class, well above it, or neither.

The paper's lowest k-means level usually holds most of a class, so it cannot say who is disengaged.
"""

import polars as pl

from lakb.records import Run
from lakb.records.findings import Findings


def engagement_bands(
    run: Run, students: pl.DataFrame, few_clicks: float, standing: Findings | None
) -> pl.DataFrame:
    """Each student's `clickRatio`, `activeDayRatio` and `fewClicks`.

    A band rests on both clicks and active days, since a student who downloads a week's material in one
    visit clicks little.
    Someone who enrolled late is compared with a matching share of the medians.

    Args:
        run: The run, cut to whole weeks.
        students: Their `person`, `enrolled`, `withdrawn` and `clicks` since day 0.
        few_clicks: The share of the median below which clicks are few.
        standing: That miner's findings as of today. Where they contradict the ratio of clicks, that of
            days is left out, so that the student is in neither the low nor the high band.
    """
    clicks, days = pl.col("clicks"), pl.col("days").fill_null(0)
    median_clicks, median_days = (
        figure.filter(pl.col("withdrawn").is_null()).median() for figure in (clicks, days)
    )
    joined = (pl.col("enrolled") - run.start).dt.total_days().fill_null(0).clip(0, run.day)
    share_enrolled = 1 - joined / (run.day + 1)

    def ratio(figure: pl.Expr, median: pl.Expr) -> pl.Expr:
        # Rounding down keeps a figure below any threshold that it is below.
        return pl.when(median > 0).then((1000 * figure / (median * share_enrolled)).round(6).floor() / 1000)

    of_clicks, (below, above) = ratio(clicks, median_clicks), _sides_of_todays_median(standing)
    of_days = pl.when(pl.when(of_clicks < 1).then(below).otherwise(above)).then(ratio(days, median_days))
    few = (clicks == 0) | (clicks < few_clicks * median_clicks)
    rows = students.join(_active_days(run), on="person", how="left", maintain_order="left")
    return rows.select(
        "person", clickRatio=of_clicks, activeDayRatio=of_days, fewClicks=pl.when(few).then(True)
    )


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
