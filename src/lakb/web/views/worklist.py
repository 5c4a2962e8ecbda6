"""Who to contact in a run."""

from lakb.caching import once_per_object
from lakb.casework.users import Role
from lakb.queries.snapshot import Snapshot
from lakb.queries.worklist import Caseload
from lakb.web.views.rows import Data, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses
from lakb.web.views.week import student_lists


def worklist(snapshot: Snapshot, run: RunSummary, page: int | None) -> Data:
    """The advice for the `run` and, while it is live, a `page` of its worklist (None for all) and its risks."""
    if not run.live:
        return {"advice": query_rows(snapshot, "recommendations", run=run.id)}
    return student_lists(snapshot, [Caseload(run.id, None)], page) | _class_figures(snapshot, run.id)


@once_per_object
def _class_figures(snapshot: Snapshot, run: str) -> Data:
    """The part of a live run's page that no contact changes."""
    risks = query_rows(snapshot, "page-risks", run=run)
    return {
        "advice": query_rows(snapshot, "recommendations", run=run),
        "whole_class": snapshot.allows(Role.LEAD, run),
        "enrolled": sum(row["students"] for row in risks),
        "high_risk": sum(row["students"] for row in risks if row["level"] == "high"),
        "risk_histogram": [
            sum(row["students"] for row in risks if row["tenth"] == tenth) for tenth in range(10)
        ],
        "risk_miner": miner_statuses(snapshot, run, "risk")["risk"],
        "coming_work": query_rows(snapshot, "coming-pages", run=run),
    }
