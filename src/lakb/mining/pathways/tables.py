"""Findings about sessions, as tables of ontology terms. People and resources come as numbers, and leave as ids."""

from itertools import combinations

import numpy as np
import polars as pl

from lakb.mining.pathways.graphs import WHOLE_RUN, by_graph, describe, transitions
from lakb.mining.pathways.numbering import Numbering
from lakb.mining.pathways.sessions import SINGLE_PAGE, gaps
from lakb.mining.pathways.suggestions import LEAST_PEOPLE
from lakb.records import Run
from lakb.records.findings import Table

LEAST_SESSIONS = 3
"""A share of fewer sessions than this says nothing about a habit."""
MOST_EDGES = 1000
"""The most edges of a graph that are kept for drawing and export."""
FEWEST_TRANSITIONS, MOST_TRANSITIONS = 20, 100
"""By default a run keeps one common transition for every two students, within these limits, to cost few triples."""
CLUSTER = pl.col("cluster").cast(pl.String)
ROUNDED = pl.col(pl.Float64).round(4)


def students(
    run: Run,
    ids: Numbering,
    sessions: pl.DataFrame,
    automated: pl.Series,
    untimed: pl.Series,
    recent_days: int,
) -> Table:
    """Each student's number of sessions and, in a live run, whether they have lately been shorter.

    Args:
        run: The run.
        ids: Its people's ids.
        sessions: One row for each session.
        automated: The accounts that look automated.
        untimed: People who have events with no time of day. Their number of sessions is unknown, so they
            get no figures.
        recent_days: The number of days that count as lately.
    """
    person, everyone = sessions["person"].to_numpy(), np.arange(len(ids.people))
    figures = {"person": ids.people, "sessions": np.bincount(person, minlength=len(everyone))}
    if run.live:
        recent, single = sessions.select(_is_recent(run, recent_days), SINGLE_PAGE).to_numpy().T
        for name, period in (("recentSinglePageShare", recent), ("earlierSinglePageShare", ~recent)):
            count, singles = (np.bincount(person, kept, len(everyone)) for kept in (period, period & single))
            shares = np.where(count >= LEAST_SESSIONS, singles / count.clip(1), np.nan)
            figures[name] = pl.Series(shares.round(4), nan_to_null=True)
    is_bot = pl.when(pl.Series(np.isin(everyone, automated.to_numpy()))).then(True)
    rows = pl.DataFrame(figures).with_columns(looksAutomated=is_bot)
    return Table("Enrolment", rows.filter(~np.isin(everyone, untimed.to_numpy())))


def recent_habits(run: Run, sessions: pl.DataFrame, recent_days: int) -> Table:
    """The class's own recent share of single-page sessions, against which a student's is judged."""
    share = SINGLE_PAGE.filter(_is_recent(run, recent_days) & run.live).mean().round(4)
    return Table("CourseRun", sessions.select(recentSinglePageShare=share).drop_nulls())


def pathways(
    ids: Numbering, visits: pl.DataFrame, sessions: pl.DataFrame, most: int | None, minimum: int, seed: int
) -> list[Table]:
    """All that describes the run's sessions together, and each cluster of them.

    Args:
        ids: The ids of people and resources.
        visits: Events in order, with their `session` and `cluster`.
        sessions: One row for each session, with its `cluster`.
        most: The most transitions to keep for the run. With None, its number of students decides.
        minimum: The fewest people that a site, a transition or a resource may describe.
        seed: Draws samples in large graphs.
    """
    if most is None:
        most = min(max(len(ids.people) // 2, FEWEST_TRANSITIONS), MOST_TRANSITIONS)
    pauses = " ".join(f"{minutes}:{count}" for minutes, count in gaps(visits).items())
    graphs = int(sessions["cluster"].to_numpy().max()) + 1
    visits = visits.select("person", "session", "cluster", "previous", "resource").drop_nulls("resource")
    present = _counts(sessions, "person", graphs, len(ids.people))
    opened = _counts(visits, "resource", graphs, len(ids.resources)) > 0
    edges = transitions(visits)
    listed = edges.filter(pl.col("people") >= min(LEAST_PEOPLE, minimum))
    listed = listed.filter(pl.int_range(pl.len()).over("graph") < MOST_EDGES)
    on_sites = _on_sites(ids, visits)

    described = _session_figures(sessions, on_sites).hstack(pl.DataFrame(describe(opened, edges, seed)))
    described = described.with_columns(
        ROUNDED, groupSize=(present > 0).sum(axis=1), edgeList=_edge_lists(listed, graphs)
    )
    clusters = described[1:].rename({"graph": "sessionClusterNumber"})
    return [
        Table(
            "RunSessions",
            described[:1].drop("graph").with_columns(id=pl.lit("all"), visitGaps=pl.lit(pauses)),
        ),
        Table("SessionCluster", clusters.with_columns(id=pl.col("sessionClusterNumber").cast(pl.String))),
        _common_transitions(ids, edges, most, minimum),
        _overlaps(present > 0, opened),
        _site_use(on_sites, minimum),
        _endings(ids, visits, sessions, minimum),
        _graph_nodes(ids, listed),
        _mixes(ids, present),
    ]


def _counts(rows: pl.DataFrame, column: str, graphs: int, width: int) -> np.ndarray:
    """Graphs by the numbers in `column`: how many of the `rows` have each."""
    cells = rows["cluster"].to_numpy() * width + rows[column].to_numpy()
    counts = np.bincount(cells, minlength=graphs * width).reshape(graphs, width)
    counts[WHOLE_RUN] = counts.sum(axis=0)
    return counts


def _on_sites(ids: Numbering, visits: pl.DataFrame) -> pl.DataFrame:
    """The number of each session's `visits` to each known site, whose `number` is from 1."""
    sites = ids.resources.select("site", number=pl.col("site").rank("dense"))
    numbered = visits.with_columns(sites["number"].gather(visits["resource"])).drop_nulls("number")
    counted = numbered.group_by("session", "number").agg(
        pl.first("cluster", "person", "resource"), visits=pl.len()
    )
    return counted.with_columns(sites["site"].gather(counted["resource"]))


def _session_figures(sessions: pl.DataFrame, on_sites: pl.DataFrame) -> pl.DataFrame:
    """A row for each graph, in order."""
    figures = (
        by_graph(sessions)
        .group_by("graph")
        .agg(
            sessionCount=pl.len(),
            meanResources=pl.mean("resources"),
            meanTransitions=pl.mean("transitions"),
            medianMinutes=pl.col("length").dt.total_seconds().median() / 60,
            singlePageShare=SINGLE_PAGE.mean(),
            refreshShare=pl.sum("refreshes") / pl.sum("transitions").clip(1),
        )
    )
    if len(on_sites):
        sites = (
            by_graph(
                on_sites.with_columns(crossing=pl.when(pl.col("session").is_duplicated()).then("session"))
            )
            .group_by("graph")
            .agg(siteCount=pl.n_unique("number"), crossSiteShare=pl.col("crossing").drop_nulls().n_unique())
        )
        figures = figures.join(sites, on="graph", how="left").with_columns(
            pl.col("crossSiteShare") / pl.col("sessionCount")
        )
    return figures.sort("graph").collect()


def _edge_lists(edges: pl.DataFrame, graphs: int) -> pl.Series:
    """Each graph's edges as one text, since a node for each edge would cost nine triples."""
    lines: list[list[str]] = [[] for _ in range(graphs)]
    for graph, source, target, steps, people in edges.rows():
        lines[graph].append(f"{source} {target} {steps} {people}")
    return pl.Series([", ".join(edges) or None for edges in lines], dtype=pl.String)


def _graph_nodes(ids: Numbering, edges: pl.DataFrame) -> Table:
    """The numbers by which the edge lists name resources, and those resources' sites."""
    numbers = np.union1d(edges["previous"].to_numpy(), edges["resource"].to_numpy())
    return Table(
        "Resource", ids.resources[numbers].rename({"resource": "id"}).with_columns(nodeNumber=numbers)
    )


def _common_transitions(ids: Numbering, edges: pl.DataFrame, most: int, minimum: int) -> Table:
    """The most travelled edges of the run and of each cluster, if enough people took them."""
    number = pl.when(pl.col("graph") != WHOLE_RUN).then(pl.col("graph").cast(pl.String))
    rows = (
        edges.with_columns(share=pl.col("steps") / pl.sum("steps").over("graph", "previous"))
        .filter(pl.col("people") >= minimum)
        .with_columns(place=pl.int_range(1, pl.len() + 1).over("graph"))
        .filter(pl.col("place") <= pl.when(graph=WHOLE_RUN).then(most).otherwise(most // 4))
        .select(
            id=pl.format("{}-{}", number.fill_null("all"), "place"),
            inSessionCluster=number,
            fromResource=ids.resource_id("previous"),
            toResource=ids.resource_id("resource"),
            transitionCount="steps",
            transitionShare=pl.col("share").round(4),
            groupSize="people",
        )
    )
    return Table("Transition", rows)


def _overlaps(present: np.ndarray, opened: np.ndarray) -> Table:
    """The people and the resources that each pair of clusters has in common."""
    rows = [
        {
            "id": f"{a}-{b}",
            "shorterCluster": str(a),
            "longerCluster": str(b),
            "groupSize": int((present[a] & present[b]).sum()),
            "sharedResources": int((opened[a] & opened[b]).sum()),
        }
        for a, b in combinations(range(1, len(present)), 2)
    ]
    return Table("ClusterOverlap", pl.DataFrame(rows))


def _site_use(on_sites: pl.DataFrame, minimum: int) -> Table:
    """Each site's share of each cluster's visits."""
    rows = (
        on_sites.lazy()
        .group_by("cluster", "number")
        .agg(pl.first("site"), pl.sum("visits"), groupSize=pl.n_unique("person"))
        .with_columns(visitShare=(pl.col("visits") / pl.sum("visits").over("cluster")).round(4))
        .filter(pl.col("groupSize") >= minimum)
        .sort("cluster", "number")
        .select(
            "site",
            "visitShare",
            "groupSize",
            id=pl.format("{}-{}", "cluster", "number"),
            inSessionCluster=CLUSTER,
        )
    )
    return Table("SiteUse", rows.collect())


def _endings(ids: Numbering, visits: pl.DataFrame, sessions: pl.DataFrame, minimum: int) -> Table:
    """For each resource that enough people opened, how many of its sessions ended on it."""
    ended = np.bincount(sessions["last"].drop_nulls().to_numpy(), minlength=len(ids.resources))
    rows = (
        visits.lazy()
        .group_by("resource")
        .agg(pl.n_unique("person"), sessionsVisiting=pl.n_unique("session"))
        .filter(pl.col("person") >= minimum)
        .sort("resource")
        .select(
            "sessionsVisiting",
            sessionsEnded=pl.lit(pl.Series(ended)).gather(pl.col("resource")),
            id=ids.resource_id("resource"),
        )
    )
    return Table("Resource", rows.collect())


def _mixes(ids: Numbering, present: np.ndarray) -> Table:
    """Students with equally many sessions in a cluster share a node, so each count costs about one triple."""
    cluster, person = present[1:].nonzero()
    rows = (
        pl.LazyFrame(
            {
                "cluster": cluster + 1,
                "sessionsEach": present[1:][cluster, person],
                "tallied": ids.people[person],
            }
        )
        .group_by("cluster", "sessionsEach")
        .agg("tallied", groupSize=pl.len())
        .sort("cluster", "sessionsEach")
        .with_columns(id=pl.format("{}-{}", "cluster", "sessionsEach"), inSessionCluster=CLUSTER)
    )
    return Table("SessionTally", rows.drop("cluster").collect())


def _is_recent(run: Run, days: int) -> pl.Expr:
    return pl.col("day") > run.day - days
