"""How a run's students move between resources within a session."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

MAX_STEPS = 18


def pathways(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s sessions as a whole and by cluster, their commonest steps, and where they end."""
    miner = miner_statuses(snapshot, run.id, "pathways")["pathways"]
    if not (sessions := query_rows(snapshot, "session-clusters", run=run.id)):
        return {"miner": miner, "found": False}
    # In both queries, a row with no cluster is about all sessions.
    steps = [row for row in query_rows(snapshot, "transitions", run=run.id) if row["cluster"] is None]
    return {
        "miner": miner,
        "found": True,
        "totals": [row for row in sessions if row["cluster"] is None],
        "clusters": [row for row in sessions if row["cluster"] is not None],
        "steps": sorted(steps, key=lambda row: -row["times"])[:MAX_STEPS],
        "endings": query_rows(snapshot, "session-endings", run=run.id),
    }
