"""How a run's students group: by engagement, by behaviour and by traits."""

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.web import charts
from lakb.web.views import student_groups
from lakb.web.views.group_lists import (
    activity_figures,
    class_figures,
    figure_of,
    group_rows,
    statuses_after_habits,
)
from lakb.web.views.groupings import Group
from lakb.web.views.rows import Data, Row, first_of_each, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

TRAITS = ("academic_performance", "online_presence", "network_position")


def groups(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s engagement bands and levels, its behaviour clusters, and its learner groups and traits."""
    students, clusters = class_figures(snapshot, run), student_groups.clusters(snapshot, run)
    learners = group_rows(student_groups.learner_groups(snapshot, run), students, run)
    for row in learners:
        row["number"] = row["value"] and figure_of(snapshot, NamedNode(row["value"]), LAKB.learnerGroupNumber)
    loadings = query_rows(snapshot, "trait-loadings", run=run.id)
    return {
        "miners": miner_statuses(snapshot, run.id, "traits", "engagement")
        | statuses_after_habits(snapshot, run, "clusters"),
        "bands": group_rows(student_groups.bands(snapshot, run), students, run),
        "levels": group_rows(student_groups.levels(snapshot, run), students, run),
        "centroids": _centroids(query_rows(snapshot, "page-centroids", run=run.id)),
        "clusters": group_rows(clusters, students, run),
        "cluster_activity": _cluster_activity(snapshot, clusters),
        "learners": learners,
        **_trait_charts(query_rows(snapshot, "traits", run=run.id)),
        "components": first_of_each(loadings, "component"),
        "loadings": charts.grid(loadings, "variable", "component", "loading"),
    }


def _centroids(rows: list[Row]) -> charts.Grid:
    """Each level's mean clicks, and the percentage of it that was late. The levels are in rising order."""
    clicks = [row for row in rows if row["feature"].startswith("clicks")]
    late = [
        row | {"feature": f"% {row['feature']}", "mean": 100 * row["mean"]}
        for row in rows
        if row not in clicks
    ]
    grid = charts.grid(
        [row | {"mean": round(row["mean"])} for row in clicks + late], "feature", "level", "mean"
    )
    grid.columns.sort(key=lambda level: sum(row["mean"] for row in clicks if row["level"] == level))
    return grid


def _cluster_activity(snapshot: Snapshot, clusters: list[Group]) -> charts.Grid:
    """The clusters are the columns, numbered as on the page."""
    cells = [
        {"cluster": number, "activity": activity, "mean": round(mean)}
        for number, cluster in enumerate(clusters, 1)
        if cluster.value
        for activity, mean in activity_figures(
            snapshot, NamedNode(cluster.value), LAKB.ofCluster, LAKB.normalisedActivity
        ).items()
    ]
    return charts.grid(cells, "activity", "cluster", "mean")


def _trait_charts(scores: list[Row]) -> Data:
    """A scatter plot of the first trait against each other one or, if only one was found, its histogram."""
    traits = [trait for trait in TRAITS if any(row[trait] is not None for row in scores)]
    if not traits:
        return {"scatters": [], "histogram": None}
    first, *others = traits
    scored = [row for row in scores if row[first] is not None]
    if not others:
        counts = charts.histogram((row[first] for row in scored), -4, 4, 8)
        return {"scatters": [], "histogram": {"trait": first, "counts": counts}}
    scatters = [
        {"x": other, "y": first, "rows": [row for row in scored if row[other] is not None]}
        for other in others
    ]
    return {"scatters": scatters, "histogram": None}
