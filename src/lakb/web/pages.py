"""Answer a request for a page: check its parameters, get the view's data, and render it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

from lakb.errors import LakbError
from lakb.queries.linked import linked_profile
from lakb.queries.snapshot import Snapshot
from lakb.web.rendering import render_page
from lakb.web.replies import HTML, JSON, RefusedError, Reply, negotiate
from lakb.web.views import RUN_VIEWS, View, run_view
from lakb.web.views.overview import overview
from lakb.web.views.query import query
from lakb.web.views.student import extended_profile, student
from lakb.web.views.students import search

JSON_LD = "application/ld+json"


def page(snapshot: Snapshot, name: str, parameters: Mapping[str, str]) -> Reply:
    """The page of the view `name`, given the `parameters` of its address."""
    return html(snapshot, _view(snapshot, name, parameters))


def profile(snapshot: Snapshot, parameters: Mapping[str, str], accept: str) -> Reply:
    """A student's profile as a page, JSON or framed JSON-LD, whichever the `accept` header asks for.

    `parameters` hold the student's `id`, and optionally a `run`.
    """
    person, run = parameters.get("id", ""), parameters.get("run")
    with _not_found_on_error():
        runs = list(snapshot.enrolments(snapshot.person(person), run))
    run = run and runs[0]
    chosen = negotiate(accept, (HTML, JSON, JSON_LD))
    if chosen == HTML:
        data = student(snapshot, extended_profile(snapshot, person, None), run)
        return html(snapshot, View("student", data, run))
    if chosen == JSON:
        return Reply(json.dumps(extended_profile(snapshot, person, run)).encode(), chosen)
    return Reply(json.dumps(linked_profile(snapshot, person, run)).encode(), chosen)


def html(snapshot: Snapshot, view: View) -> Reply:
    """The page for `view`."""
    return Reply(
        render_page(view, snapshot.manifest["as_of"], pseudonymous=snapshot.casework is None).encode(), HTML
    )


def _view(snapshot: Snapshot, name: str, parameters: Mapping[str, str]) -> View:
    run = parameters.get("run", "")
    if run or name in RUN_VIEWS:
        with _not_found_on_error():
            run = snapshot.run_id(run)
    number = _page_number(parameters.get("page", "1"))
    if name in RUN_VIEWS:
        return run_view(snapshot, name, run, number)
    if name == "search":
        data = search(snapshot, parameters.get("q", "").strip(), number)
    elif name == "query":
        with _not_found_on_error():
            data = query(snapshot, parameters.get("name", "worklist"), run or None)
    else:
        data = overview(snapshot)
    return View(name, data, run or None)


def _page_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 9 and int(text)):
        raise LakbError("page must be a whole number from 1.")
    return int(text)


@contextmanager
def _not_found_on_error() -> Iterator[None]:
    try:
        yield
    except LakbError as error:
        raise RefusedError(HTTPStatus.NOT_FOUND, str(error)) from None
