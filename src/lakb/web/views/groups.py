"""How a run's students group: by traits, by behaviour and by engagement."""

from lakb.queries.snapshot import Snapshot
from lakb.web import charts
from lakb.web.views.rows import Data, Row, first_of_each, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

TRAITS = ("academic_performance", "online_presence", "network_position")


def groups(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s learner groups and traits, its behaviour clusters, and its engagement levels."""
    loadings = query_rows(snapshot, "trait-loadings", run=run.id)
    clusters = query_rows(snapshot, "page-clusters", run=run.id)
    activity = query_rows(snapshot, "cluster-activity", run=run.id) if clusters else []
    own_activity = [row for row in activity if row["scope"] == "run"]
    centroids = query_rows(snapshot, "engagement-centroids", run=run.id)
    return {
        "miners": miner_statuses(snapshot, run.id, "traits", "clusters", "engagement"),
        "groups": query_rows(snapshot, "learner-groups", run=run.id),
        **_trait_charts(query_rows(snapshot, "traits", run=run.id)),
        "components": first_of_each(loadings, "component"),
        "loadings": charts.grid(loadings, "variable", "component", "loading"),
        "clusters": clusters,
        "cluster_activity": charts.grid(own_activity, "activity", "cluster", "normalised"),
        "levels": first_of_each(centroids, "level"),
        "centroids": charts.grid(centroids, "feature", "level", "mean"),
    }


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
