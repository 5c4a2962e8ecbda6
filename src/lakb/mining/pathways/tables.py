"""Findings about sessions, as tables of ontology terms."""

from itertools import combinations

import polars as pl

from lakb.mining.pathways.graphs import describe, transitions
from lakb.mining.pathways.sessions import SINGLE_PAGE
from lakb.records import Run
from lakb.records.findings import Table

LEAST_SESSIONS = 3
"""A share of fewer sessions than this says nothing about a habit."""
PEOPLE = pl.col("person").n_unique()
CLUSTER = pl.col("cluster").cast(pl.String)
ROUNDED = pl.col(pl.Float64).round(4)


def students(
    run: Run, sessions: pl.DataFrame, automated: pl.Series, untimed: pl.Series, recent_days: int
) -> Table:
    """Each student's number of sessions and, in a live run, whether they have lately been shorter.

    Args:
        run: The run.
        sessions: One row for each session.
        automated: The accounts that look automated.
        untimed: People who have events with no time of day. Their number of sessions is unknown, so they
            get no figures.
        recent_days: The number of days that count as lately.
    """
    figures = {"sessions": pl.len()}
    if run.live:
        recent = _is_recent(run, recent_days)
        for name, period in (("recentSinglePageShare", recent), ("earlierSinglePageShare", ~recent)):
            figures[name] = pl.when(period.sum() >= LEAST_SESSIONS).then(SINGLE_PAGE.filter(period).mean())
    rows = run.students.select("person").join(
        sessions.group_by("person").agg(**figures), on="person", how="left", maintain_order="left"
    )
    is_bot = pl.when(pl.col("person").is_in(automated.implode())).then(True)
    rows = rows.filter(~pl.col("person").is_in(untimed.implode()))
    return Table(
        "Enrolment", rows.with_columns(ROUNDED, pl.col("sessions").fill_null(0), looksAutomated=is_bot)
    )


def recent_habits(run: Run, sessions: pl.DataFrame, recent_days: int) -> Table:
    """The class's own recent share of single-page sessions, against which a student's is judged."""
    recent = sessions.filter(_is_recent(run, recent_days) & run.live)
    return Table("CourseRun", recent.select(recentSinglePageShare=SINGLE_PAGE.mean().round(4)).drop_nulls())


def graphs(visits: pl.DataFrame, sessions: pl.DataFrame, seed: int) -> list[Table]:
    """The sessions and transition graph of the whole run, and of each cluster."""
    whole = [{"id": "all"} | _statistics(visits, sessions, seed)]
    clusters = [
        {"id": str(number), "sessionClusterNumber": number}
        | _statistics(visits.filter(cluster=number), sessions.filter(cluster=number), seed)
        for number in sessions["cluster"].unique().sort()
    ]
    return [
        Table(of, pl.DataFrame(rows).with_columns(ROUNDED))
        for of, rows in (("RunSessions", whole), ("SessionCluster", clusters))
    ]


def common_transitions(visits: pl.DataFrame, most: int, minimum: int) -> Table:
    """The most travelled edges of the run and of each cluster, if enough people took them."""
    parts: list[tuple[str | None, pl.DataFrame, int]] = [(None, visits, most)]
    parts += [
        (str(number), visits.filter(cluster=number), most // 4)
        for number in visits["cluster"].unique().sort()
    ]
    rows = pl.concat(
        transitions(part)
        .with_columns(share=pl.col("steps") / pl.sum("steps").over("previous"))
        .filter(pl.col("people") >= minimum)
        .head(limit)
        .select(
            id=pl.format("{}-{}", pl.lit(number or "all"), pl.int_range(pl.len()) + 1),
            inSessionCluster=pl.lit(number, pl.String),
            fromResource="previous",
            toResource="resource",
            transitionCount="steps",
            transitionShare=pl.col("share").round(4),
            groupSize="people",
        )
        for number, part, limit in parts
    )
    return Table("Transition", rows)


def overlaps(visits: pl.DataFrame) -> Table:
    """The people and the resources that each pair of clusters has in common."""
    seen = visits.group_by("cluster").agg(pl.col("person", "resource").drop_nulls().unique()).sort("cluster")
    sets = [(cluster, set(people), set(resources)) for cluster, people, resources in seen.rows()]
    rows = [
        {
            "id": f"{a}-{b}",
            "shorterCluster": str(a),
            "longerCluster": str(b),
            "groupSize": len(people_a & people_b),
            "sharedResources": len(resources_a & resources_b),
        }
        for (a, people_a, resources_a), (b, people_b, resources_b) in combinations(sets, 2)
    ]
    return Table("ClusterOverlap", pl.DataFrame(rows))


def site_use(visits: pl.DataFrame, minimum: int) -> Table:
    """Each site's share of each cluster's visits."""
    rows = (
        visits.drop_nulls("site")
        .group_by("cluster", "site")
        .agg(pl.len(), groupSize=PEOPLE)
        .with_columns(visitShare=(pl.col("len") / pl.sum("len").over("cluster")).round(4))
        .filter(pl.col("groupSize") >= minimum)
        .sort("cluster", "site")
    )
    number = pl.format("{}-{}", "cluster", pl.col("site").rank("dense"))
    return Table(
        "SiteUse", rows.select("site", "visitShare", "groupSize", id=number, inSessionCluster=CLUSTER)
    )


def endings(visits: pl.DataFrame, sessions: pl.DataFrame, minimum: int) -> Table:
    """For each resource that enough people opened, how many of its sessions ended on it."""
    ended = sessions.group_by(resource="last").agg(sessionsEnded=pl.len())
    rows = (
        visits.drop_nulls("resource")
        .group_by("resource")
        .agg(PEOPLE, sessionsVisiting=pl.col("session").n_unique())
        .filter(pl.col("person") >= minimum)
        .join(ended, on="resource", how="left")
        .sort("resource")
    )
    return Table(
        "Resource", rows.select("sessionsVisiting", pl.col("sessionsEnded").fill_null(0), id="resource")
    )


def mixes(sessions: pl.DataFrame) -> Table:
    """Students with equally many sessions in a cluster share a node, so each count costs about one triple."""
    counts = (
        sessions.group_by("cluster", "person")
        .agg(sessionsEach=pl.len())
        .sort("cluster", "sessionsEach", "person")
    )
    rows = counts.group_by("cluster", "sessionsEach", maintain_order=True).agg(
        tallied="person", groupSize=pl.len()
    )
    number = pl.format("{}-{}", "cluster", "sessionsEach")
    return Table("SessionTally", rows.with_columns(id=number, inSessionCluster=CLUSTER).drop("cluster"))


def _statistics(visits: pl.DataFrame, sessions: pl.DataFrame, seed: int) -> dict[str, object]:
    figures = sessions.select(
        groupSize=PEOPLE,
        sessionCount=pl.len(),
        meanResources=pl.mean("resources"),
        meanTransitions=pl.mean("transitions"),
        medianMinutes=pl.col("length").dt.total_seconds().median() / 60,
        singlePageShare=SINGLE_PAGE.mean(),
        refreshShare=pl.sum("refreshes") / pl.sum("transitions").clip(1),
    ).row(0, named=True)
    if len(sites := visits.select("session", "site").drop_nulls().unique()):
        crossing = sites.filter(pl.col("session").is_duplicated())["session"].n_unique()
        figures |= {"siteCount": sites["site"].n_unique(), "crossSiteShare": crossing / len(sessions)}
    return figures | describe(visits["resource"].drop_nulls().unique().sort(), transitions(visits), seed)


def _is_recent(run: Run, days: int) -> pl.Expr:
    return pl.col("day") > run.day - days
