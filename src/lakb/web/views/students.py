"""Lists of students: those of a run, and those that match a search."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, paginate, query_rows
from lakb.web.views.runs import RunSummary


def students(snapshot: Snapshot, run: RunSummary, page: int | None) -> Data:
    """A `page` of the `run`'s students (None for all), the highest risk first."""
    return {"page": paginate(query_rows(snapshot, "page-students", run=run.id), page)}


def search(snapshot: Snapshot, text: str, page: int) -> Data:
    """A `page` of the enrolments of people whose name or id contains `text`."""
    found = query_rows(snapshot, "page-search", text=text) if text else []
    return {"text": text, "matches": len(found), "page": paginate(found, page)}
