"""What each page shows, as plain data.

A view function reads a `Snapshot` and returns only dicts, lists, numbers, text, dates and frozen dataclasses.
The template of the same name in `templates/views` turns that into HTML, for the server and for reports alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

from lakb.casework.users import Role
from lakb.queries.snapshot import Snapshot
from lakb.web.views.design import design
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


@dataclass(frozen=True)
class RunView:
    data: Callable[..., Data]
    """It takes the snapshot, the run's summary and, if the view is `paged`, the page's number."""
    role: Role
    """The least that may see it. LEAD is for a view of the whole class, which a tutor of that whole class sees too."""
    paged: bool = False


RUN_VIEW_TABLE = {
    "worklist": RunView(worklist, Role.TUTOR, paged=True),
    "students": RunView(students, Role.TUTOR, paged=True),
    "design": RunView(design, Role.LEAD),
    "forum": RunView(forum, Role.LEAD),
    "groups": RunView(groups, Role.LEAD),
    "styles": RunView(styles, Role.LEAD),
    "pathways": RunView(pathways, Role.LEAD),
    "rules": RunView(rules, Role.LEAD),
    "models": RunView(models, Role.LEAD),
}
RUN_VIEWS = {name: name.capitalize() for name in RUN_VIEW_TABLE}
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
    summary, view = run_summary(snapshot, run), RUN_VIEW_TABLE[name]
    data = view.data(snapshot, summary, page) if view.paged else view.data(snapshot, summary)
    return View(name, data | {"summary": summary}, run)
