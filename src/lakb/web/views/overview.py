"""Every run of the knowledge base."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, query_rows
from lakb.web.views.runs import run_summary
from lakb.web.views.worklist import tallies


def overview(snapshot: Snapshot) -> Data:
    """The live runs, with how many students need attention in each, and the finished runs."""
    runs, counts = query_rows(snapshot, "compare-runs"), tallies(snapshot)
    live = [
        {"listed": 0, "high": 0}
        | counts.get(row["run"], {})
        | row
        | {"summary": run_summary(snapshot, row["run"])}
        for row in runs
        if row["status"] == "live"
    ]
    return {"live": live, "finished": [row for row in runs if row["status"] != "live"]}
