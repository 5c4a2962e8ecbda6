"""Answer a request for a page: read its parameters, get the view's data, and render it."""

import json
from dataclasses import dataclass, replace

from lakb.casework.users import Role
from lakb.queries.access import seen_of_student
from lakb.queries.linked import linked_profile
from lakb.queries.pathways import gexf
from lakb.queries.snapshot import Snapshot
from lakb.web.calls import Call
from lakb.web.rendering import render_page
from lakb.web.replies import HTML, JSON, Reply, negotiate
from lakb.web.routing import not_found_on_error, run_in
from lakb.web.views import RUN_VIEW_TABLE, RUN_VIEWS, View, run_view
from lakb.web.views.effect import effect
from lakb.web.views.members import members
from lakb.web.views.overview import overview
from lakb.web.views.query import query
from lakb.web.views.runs import run_summary
from lakb.web.views.student import extended_profile, student
from lakb.web.views.students import search
from lakb.web.views.week import week

JSON_LD = "application/ld+json"


@dataclass(frozen=True)
class Viewer:
    """Who is looking at a page, for its header and tabs. Each template on the server has it as `data.viewer`."""

    name: str | None
    is_analyst: bool
    is_lead: bool
    run_views: dict[str, str]
    """The title of each view that they may open in the page's run."""


def week_page(snapshot: Snapshot, call: Call) -> Reply:
    """The user's own week, or that of the `run` and the `tutor` in the `call`."""
    run = run_in(snapshot, call) if "run" in call.parameters else None
    tutor, page = call.parameters.get("tutor"), call.page
    with not_found_on_error():
        data = week(snapshot, run, tutor, page)
    return html(snapshot, View("week", data))


def overview_page(snapshot: Snapshot, call: Call) -> Reply:
    return html(
        snapshot, View("overview", overview(snapshot, call.parameters.get("q", "").strip(), call.page))
    )


def run_page(name: str, snapshot: Snapshot, call: Call) -> Reply:
    """The view `name`, one of `RUN_VIEWS`, of the run in the `call`."""
    return html(snapshot, run_view(snapshot, name, run_in(snapshot, call), call.page))


def members_page(snapshot: Snapshot, call: Call) -> Reply:
    run, parameters, page = run_in(snapshot, call), call.parameters, call.page
    with not_found_on_error():
        summary = run_summary(snapshot, run)
        data = members(snapshot, summary, parameters.get("by", ""), parameters.get("value"), page)
    return html(snapshot, View("members", data, run))


def pathways_graph(snapshot: Snapshot, call: Call) -> Reply:
    """The graph of a `run`'s sessions, or of one `cluster` of them, as a file for Gephi."""
    run, cluster = run_in(snapshot, call), call.parameters.get("cluster")
    with not_found_on_error():
        document = gexf(snapshot, run, cluster)
    headers = {"Content-Disposition": 'attachment; filename="pathways.gexf"'}
    return Reply(document, "application/gexf+xml", headers=headers)


def search_page(snapshot: Snapshot, call: Call) -> Reply:
    return html(snapshot, View("search", search(snapshot, call.parameters.get("q", "").strip(), call.page)))


def effect_page(snapshot: Snapshot, call: Call) -> Reply:
    run = run_in(snapshot, call) if call.parameters.get("run") else None
    return html(snapshot, View("effect", effect(snapshot, run, call.page), run))


def query_page(snapshot: Snapshot, call: Call) -> Reply:
    run = run_in(snapshot, call) if call.parameters.get("run") else None
    with not_found_on_error():
        data = query(snapshot, call.parameters.get("name", "worklist"), run)
    return html(snapshot, View("query", data, run))


def profile(snapshot: Snapshot, call: Call) -> Reply:
    """The profile of the student `id`, optionally in a `run`: a page, JSON or framed JSON-LD, as the `call` asks."""
    person, run = call.parameters.get("id", ""), call.parameters.get("run")
    with not_found_on_error():
        runs = list(snapshot.enrolments(snapshot.person(person), run))
    run = run and runs[0]
    chosen = negotiate(call.accept, (HTML, JSON, JSON_LD))
    if chosen == HTML:
        data = student(snapshot, extended_profile(snapshot, person, None), run)
        reply = html(snapshot, View("student", data, run))
        return replace(reply, seen=seen_of_student(snapshot, "profile", person))
    document = (extended_profile if chosen == JSON else linked_profile)(snapshot, person, run)
    return Reply(
        json.dumps(document).encode(), chosen, seen=seen_of_student(snapshot, "profile", person, run)
    )


def html(snapshot: Snapshot, view: View) -> Reply:
    """The page for `view`."""
    tabs = {
        name: title
        for name, title in RUN_VIEWS.items()
        if snapshot.allows(RUN_VIEW_TABLE[name].role, view.run)
    }
    viewer = Viewer(
        snapshot.user.name if snapshot.user else None,
        snapshot.allows(Role.ANALYST),
        snapshot.allows(Role.LEAD),
        tabs,
    )
    shown = replace(view, data=view.data | {"viewer": viewer})
    page = render_page(shown, snapshot.manifest["as_of"], pseudonymous=snapshot.casework is None)
    return Reply(page.encode(), HTML)
