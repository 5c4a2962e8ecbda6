"""Who to contact in a run. No other module of `web` queries the worklist."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, Row, grouped, paginate, query_rows, weekly_counts
from lakb.web.views.runs import RunSummary, miner_statuses


def worklist(snapshot: Snapshot, run: RunSummary, page: int | None) -> Data:
    """The advice for the `run` and, while it is live, a `page` of its worklist (None for all) and its risks."""
    advice = query_rows(snapshot, "recommendations", run=run.id)
    if not run.live:
        return {"advice": advice}
    listed = _listed_students(snapshot, run.id)
    risks = query_rows(snapshot, "page-risks", run=run.id)
    miners = miner_statuses(snapshot, run.id, "risk")
    high_risk = sum(row["students"] for row in risks if row["level"] == "high")
    return {
        "advice": advice,
        "listed": len(listed),
        "page": paginate(listed, page),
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


def tallies(snapshot: Snapshot) -> dict[str, Row]:
    """By run, how many students are `listed` and how many at `high` risk. A run with neither is left out."""
    return {row["run"]: row for row in query_rows(snapshot, "page-tallies")}


def _listed_students(snapshot: Snapshot, run: str) -> list[Row]:
    """A row for each student on the `run`'s worklist, with the rules that fired and the actions they call for."""
    by_rank = grouped(query_rows(snapshot, "page-worklist", run=run), "rank")
    return [_listed_student(rows) for rows in by_rank.values()]


def _listed_student(rows: list[Row]) -> Row:
    """Merge a student's rows, of which there is one for each reason, the most urgent first."""
    return {
        **{column: rows[0][column] for column in ("rank", "student", "name", "risk", "level")},
        "weekly": weekly_counts(rows[0]["weekly"]),
        "rules": list(grouped(rows, "rule")),
        "needs": [
            {"action": action, "priority": same[0]["priority"], "reasons": [row["reason"] for row in same]}
            for action, same in grouped(rows, "action").items()
        ],
    }
