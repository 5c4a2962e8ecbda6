"""Who to contact in a run."""

from dataclasses import replace

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.queries.worklist import WorklistReader
from lakb.web.views.rows import Data, Row, grouped, paginate, query_rows, weekly_counts
from lakb.web.views.runs import RunSummary, miner_statuses


def worklist(snapshot: Snapshot, run: RunSummary, page: int | None) -> Data:
    """The advice for the `run` and, while it is live, a `page` of its worklist (None for all) and its risks."""
    advice = query_rows(snapshot, "recommendations", run=run.id)
    if not run.live:
        return {"advice": advice}
    lists = WorklistReader(snapshot, run.id)
    shown = paginate(lists.listed(run.id), page)
    listed = [_listed_student(lists, enrolment) for enrolment in shown.rows]
    risks = query_rows(snapshot, "page-risks", run=run.id)
    miners = miner_statuses(snapshot, run.id, "risk")
    high_risk = sum(row["students"] for row in risks if row["level"] == "high")
    return {
        "advice": advice,
        "counts": lists.counts(run.id),
        "page": replace(shown, rows=listed),
        "has_activity": bool(listed and listed[0]["weekly"]),
        # The whole list is for a report, which may be printed.
        "reasons_open": page is None,
        "enrolled": sum(row["students"] for row in risks),
        "high_risk": high_risk if run.risk_of else None,
        "risk_histogram": [
            sum(row["students"] for row in risks if row["tenth"] == tenth) for tenth in range(10)
        ],
        "risk_miner": miners["risk"],
        "failed_miners": [name for name, miner in miners.items() if miner.status == "failed"],
        "coming_work": query_rows(snapshot, "coming-pages", run=run.id),
    }


def _listed_student(lists: WorklistReader, enrolment: NamedNode) -> Row:
    """A student's row, with their actions merged by kind."""
    row, graph = lists.row(enrolment), lists.graph
    level = graph.one(enrolment, LAKB.riskLevel)
    return row | {
        "level": level and graph.label(level),
        "weekly": weekly_counts(graph.text(enrolment, LAKB.weeklyEvents)),
        "rules": list(grouped(row["actions"], "rule")),
        "needs": [
            {"action": action, "priority": same[0]["priority"], "reasons": [each["reason"] for each in same]}
            for action, same in grouped(row["actions"], "action").items()
        ],
    }
