"""The runs of the knowledge base, a page at a time."""

from lakb.caching import once_per_object
from lakb.casework.users import Role
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_notes
from lakb.queries.worklist import WorklistReader
from lakb.redaction import words
from lakb.web.views.rows import Data, Row, paginate, query_rows
from lakb.web.views.runs import run_summary

RUNS_A_PAGE = 48


def overview(snapshot: Snapshot, text: str = "", page: int | None = None) -> Data:
    """The live runs, with how many students need attention in each, and then the finished runs.

    Args:
        snapshot: The build.
        text: Only runs whose id or course has each of its words, whatever their case and accents.
        page: The page to show, from 1, or None for all runs.
    """
    live = set(snapshot.subjects(LAKB.status, LAKB.Live))
    wanted = words(text)
    found = [run for run in snapshot.runs if all(word in _search_text(snapshot, run) for word in wanted)]
    found.sort(key=lambda run: snapshot.runs[run] not in live)
    shown = paginate(found, page, RUNS_A_PAGE)
    live_count = sum(snapshot.runs[run] in live for run in found)
    return {
        "text": text,
        "page": shown,
        "searchable": page is not None and len(snapshot.runs) > 12,
        "live_count": live_count,
        "finished_count": len(found) - live_count,
        "live": [_live(snapshot, run) for run in shown.rows if snapshot.runs[run] in live],
        "finished": [_row(snapshot, run) for run in shown.rows if snapshot.runs[run] not in live],
        "stale": stale_notes(snapshot, shown.rows),
    }


@once_per_object
def _search_text(snapshot: Snapshot, run: str) -> str:
    return " ".join(words(f"{run} {snapshot.text(snapshot.runs[run], LAKB.course)}"))


def _row(snapshot: Snapshot, run: str) -> Row:
    summary = run_summary(snapshot, run)
    return {
        "run": run,
        "summary": summary,
        "modality": snapshot.text(snapshot.runs[run], LAKB.modality),
        "students": summary.students,
        "median_events": summary.median_events,
        "median_score": summary.median_score,
        "passed": summary.passed_share,
        "withdrew": summary.withdrawn_share,
    }


@once_per_object
def _high_risk_count(snapshot: Snapshot, run: str) -> int:
    return query_rows(snapshot, "page-high-risk", run=run)[0]["students"]


def _live(snapshot: Snapshot, run: str) -> Row:
    return _row(snapshot, run) | {
        "counts": WorklistReader(snapshot, run).counts(run),
        "high": _high_risk_count(snapshot, run),
        "whole_class": snapshot.allows(Role.LEAD, run),
    }
