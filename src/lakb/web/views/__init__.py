"""What each page shows, as plain data.

A view function reads a `Snapshot` and returns only dicts, lists, numbers, text, dates and frozen dataclasses.
The template of the same name in `templates/views` turns that into HTML, for the server and for reports alike.
"""

from dataclasses import dataclass

from lakb.queries.snapshot import Snapshot
from lakb.web.views.forum import forum
from lakb.web.views.groups import groups
from lakb.web.views.models import models
from lakb.web.views.pathways import pathways
from lakb.web.views.rows import Data
from lakb.web.views.rules import rules
from lakb.web.views.runs import run_summary
from lakb.web.views.students import students
from lakb.web.views.styles import styles
from lakb.web.views.worklist import worklist

_PAGED = {"worklist": worklist, "students": students}
_UNPAGED = {
    "forum": forum,
    "groups": groups,
    "styles": styles,
    "pathways": pathways,
    "rules": rules,
    "models": models,
}
RUN_VIEWS = {name: name.capitalize() for name in (*_PAGED, *_UNPAGED)}
"""The title of each view of a run, in the order of the tabs."""


@dataclass(frozen=True)
class View:
    name: str
    """The name of its template."""
    data: Data
    run: str | None = None
    """The id of the run that it is about, if any."""


def run_view(snapshot: Snapshot, name: str, run: str, page: int | None) -> View:
    """The view `name`, one of `RUN_VIEWS`, of the run with the id `run`.

    `page` is the page of a long list to show, from 1, or None for the whole list.
    """
    summary = run_summary(snapshot, run)
    data = _PAGED[name](snapshot, summary, page) if name in _PAGED else _UNPAGED[name](snapshot, summary)
    return View(name, data | {"summary": summary}, run)
