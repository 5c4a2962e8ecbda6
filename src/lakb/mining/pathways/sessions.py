"""Sessions: a person's consecutive events, with no long pause between them."""

from datetime import timedelta

import polars as pl

CRAWL_RESOURCES = 30
CRAWL_MINUTES = 5
LONGEST_HUMAN_SESSION = timedelta(hours=72)
SINGLE_PAGE = pl.col("resources") <= 1


def dated_only(events: pl.DataFrame) -> pl.Series:
    """Which `events` come from a source that gives only dates.

    They lie at midnight. So may real events, but those are not twice as common as events at any other time.
    """
    clock = events["time"].dt.time().cast(pl.Int64)
    commonest_other = max(clock.filter(clock != 0).unique_counts().top_k(1), default=0)
    return (clock == 0) & ((clock == 0).sum() > 2 * commonest_other)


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
    minutes = visits.select("person", pl.col("time").dt.truncate("1m"), "resource").unique()
    bursts = minutes.group_by("person", "time").len().filter(pl.col("len") >= CRAWL_RESOURCES)
    crawlers = bursts.group_by("person").len().filter(pl.col("len") >= CRAWL_MINUTES)
    return pl.concat(
        [crawlers["person"], sessions.filter(pl.col("length") >= LONGEST_HUMAN_SESSION)["person"]]
    ).unique()
