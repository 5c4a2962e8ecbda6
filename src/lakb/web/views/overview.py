"""Every run of the knowledge base."""

from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_notes
from lakb.queries.worklist import WorklistReader
from lakb.web.views.rows import Data, query_rows
from lakb.web.views.runs import run_summary


def overview(snapshot: Snapshot) -> Data:
    """The live runs, with how many students need attention in each, and the finished runs."""
    runs, lists = query_rows(snapshot, "compare-runs"), WorklistReader(snapshot)
    high = {row["run"]: row["students"] for row in query_rows(snapshot, "page-high-risk")}
    live = [
        row
        | {
            "counts": lists.counts(row["run"]),
            "high": high.get(row["run"], 0),
            "summary": run_summary(snapshot, row["run"]),
        }
        for row in runs
        if row["status"] == "live"
    ]
    return {
        "live": live,
        "stale": stale_notes(snapshot, snapshot.runs),
        "finished": [row for row in runs if row["status"] != "live"],
    }
