"""Sessions: a person's consecutive events, with no long pause between them."""

from datetime import timedelta

import numpy as np
import polars as pl

CRAWL_RESOURCES = 30
CRAWL_MINUTES = 5
LONGEST_HUMAN_SESSION = timedelta(hours=72)
SINGLE_PAGE = pl.col("resources") <= 1
GAP_MINUTES = (0, 1, 2, 5, 10, 30, 60, 120, 360, 1440)
"""The lower ends of the ranges in which pauses between events are counted."""


def dated_only(events: pl.DataFrame) -> pl.Series:
    """Which `events` come from a source that gives only dates.

    They lie at midnight. So may real events, but those are not twice as common as events at any other time.
    """
    clock = events["time"].dt.time().cast(pl.Int64)
    if not (at_midnight := clock == 0).any():
        return at_midnight
    commonest_other = max(clock.filter(~at_midnight).unique_counts().top_k(1), default=0)
    return at_midnight & (at_midnight.sum() > 2 * commonest_other)


def visits_in_sessions(events: pl.DataFrame, gap: timedelta) -> pl.DataFrame:
    """Events in order, with their `session` and the `previous` resource in it.

    Pauses are measured in absolute time. Of events at one instant, that on the run's more visited resource
    comes first, as a home page comes before the file that it links to; then the lower resource id.
    """
    ordered = events.select("person", pl.col("time").dt.convert_time_zone("UTC"), "resource", "day").sort(
        "person", "time", -pl.len().over("resource").cast(pl.Int64), "resource"
    )
    opens = ((pl.col("person") != pl.col("person").shift()) | (pl.col("time").diff() >= gap)).fill_null(True)
    on_resource = pl.when(pl.col("resource").is_not_null()).then
    return ordered.with_columns(session=opens.cum_sum()).with_columns(
        # An event with no resource, such as a login, does not break a path.
        previous=pl.when(on_resource("session").forward_fill().shift() == pl.col("session")).then(
            on_resource(pl.col("resource").forward_fill().shift())
        )
    )


def summarise(visits: pl.DataFrame) -> pl.DataFrame:
    """One row a session. A refresh is a transition from a resource to itself."""
    return visits.group_by("session", maintain_order=True).agg(
        pl.first("person", "day"),
        length=pl.last("time") - pl.first("time"),
        resources=pl.col("resource").drop_nulls().n_unique(),
        transitions=pl.col("previous").count(),
        refreshes=(pl.col("previous") == pl.col("resource")).sum(),
        last=pl.col("resource").drop_nulls().last(),
    )


def bots(visits: pl.DataFrame, sessions: pl.DataFrame) -> pl.Series:
    """Accounts that open resources faster than a person can, or that never pause for three days."""
    sleepless = sessions["person"].filter(sessions["length"] >= LONGEST_HUMAN_SESSION)
    wide = sessions["session"].filter(sessions["resources"] >= CRAWL_RESOURCES)
    crawlers = (
        visits.lazy()
        .filter(pl.col("session").is_in(wide.implode()))
        .group_by("person", pl.col("time").dt.truncate("1m"))
        .agg(pl.n_unique("resource"))
        .group_by("person")
        .agg(bursts=(pl.col("resource") >= CRAWL_RESOURCES).sum())
        .filter(pl.col("bursts") >= CRAWL_MINUTES)
    )
    return pl.concat([crawlers.collect()["person"], sleepless]).unique()


def gaps(visits: pl.DataFrame) -> dict[int, int]:
    """By each of `GAP_MINUTES`, how many pauses between a person's events are that long, and shorter than the next."""
    person, seconds = visits["person"].to_numpy(), visits["time"].dt.epoch("s").to_numpy()
    minutes = np.diff(seconds)[person[1:] == person[:-1]] // 60
    counts = np.bincount(np.searchsorted(GAP_MINUTES, minutes, "right") - 1, minlength=len(GAP_MINUTES))
    return dict(zip(GAP_MINUTES, counts.tolist(), strict=True))
