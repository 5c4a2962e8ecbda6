"""A run's learning styles."""

from lakb.queries.snapshot import Snapshot
from lakb.web import charts
from lakb.web.views.rows import Data, Row, grouped, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses


def styles(snapshot: Snapshot, run: RunSummary) -> Data:
    """The spread of the `run`'s students on each dimension, how each shows in activity, and the style groups."""
    miner = miner_statuses(snapshot, run.id, "styles")["styles"]
    if not (scores := grouped(query_rows(snapshot, "learning-styles", run=run.id), "dimension")):
        return {"miner": miner, "dimensions": []}
    poles = grouped(query_rows(snapshot, "page-poles"), "dimension")
    weights = [row for row in query_rows(snapshot, "style-sources", run=run.id) if row["scope"] == "run"]
    return {
        "miner": miner,
        "dimensions": [_dimension(poles[name][0], scores[name]) for name in sorted(scores, key=str.lower)],
        "weights": charts.grid(weights, "activity", "dimension", "weight"),
        "groups": [row for row in query_rows(snapshot, "style-groups", run=run.id) if row["scope"] == "run"],
    }


def _dimension(poles: Row, scores: list[Row]) -> Row:
    return poles | {
        "leaning": [
            (pole, sum(row["leans_to"] == pole for row in scores)) for pole in (poles["low"], poles["high"])
        ],
        "histogram": charts.histogram((row["score"] for row in scores), -3, 3, 12),
    }
