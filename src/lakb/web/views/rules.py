"""The rules that were mined from a run, and the action rules that fired in it."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses


def rules(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s decision rules and association rules, and how many students each action rule flagged."""
    return {
        "miners": miner_statuses(snapshot, run.id, "decisions", "associations"),
        "decisions": query_rows(snapshot, "page-decisions", run=run.id),
        "associations": query_rows(snapshot, "association-rules", run=run.id),
        "fired": query_rows(snapshot, "rules", run=run.id),
    }
