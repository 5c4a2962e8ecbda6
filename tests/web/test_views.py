"""Templates get plain data, and so cannot query the store."""

import dataclasses
from datetime import date
from urllib.parse import urlencode

import jinja2
import pytest

from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.web.calls import Call
from lakb.web.rendering import render_error, render_sign_in
from lakb.web.replies import HTML
from lakb.web.report import report
from lakb.web.routes import ROUTES
from lakb.web.views import RUN_VIEWS
from lakb.web.views.rows import PAGE_SIZE, paginate


def not_plain(value):
    """Everything within `value` that is not a scalar, a built-in container or a frozen dataclass."""
    if value is None or type(value) in (str, int, float, bool, date):
        return []
    if type(value) is dict:
        inside = [*value, *value.values()]
    elif type(value) in (list, tuple, frozenset):
        inside = value
    elif dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen:
        inside = vars(value).values()
    else:
        return [value]
    return [found for item in inside for found in not_plain(item)]


@pytest.fixture
def templates_used(monkeypatch):
    """Checks that each context is plain data, and makes every snapshot unusable while a template renders.

    Gives a dict of whether each template has been used.
    """
    render, get_template = jinja2.Template.render, jinja2.Environment.get_template
    used = dict.fromkeys(jinja2.PackageLoader("lakb.web").list_templates(), False)

    def unusable(snapshot, name):
        raise AssertionError(f"A template reached Snapshot.{name}")

    def checked_render(template, *arguments, **keywords):
        assert not_plain(dict(*arguments, **keywords)) == []
        with monkeypatch.context() as rendering:
            rendering.setattr(Snapshot, "__getattribute__", unusable)
            return render(template, *arguments, **keywords)

    def noted_get_template(environment, name, *arguments, **keywords):
        used[name] = True
        return get_template(environment, name, *arguments, **keywords)

    monkeypatch.setattr(jinja2.Template, "render", checked_render)
    monkeypatch.setattr(jinja2.Environment, "get_template", noted_get_template)
    return used


def test_every_template_renders_from_plain_data_alone(templates_used, demo_kb, small_kb, first):
    snapshot, routes = demo_kb.now(), {route.path: route for route in ROUTES}

    def get(path, **parameters):
        call = Call(demo_kb.folder, 10**6, query_string=urlencode(parameters).encode(), accept=HTML)
        routes[path].respond(snapshot, call)

    for run in {row["status"]: row["run"] for row in demo_kb.rows("runs")}.values():
        for view in RUN_VIEWS:
            get(f"/{view}", run=run)
    for path in ("/", "/runs", "/effect", "/query", "/ontology"):
        get(path)
    get("/search", q=first["student"])
    get("/members", run=first["run"], by="rule", value="GoneQuiet")
    get("/student", id=first["student"])
    get("/resource", iri=LAKB.GoneQuiet.value)
    render_sign_in(None)
    report(small_kb.folder)
    report(small_kb.folder, run="R1")
    render_error("Not Found", "There is no such run.")
    assert [name for name, used in templates_used.items() if not used] == []


def test_the_check_catches_a_template_that_can_reach_the_store(templates_used, small_kb):
    snapshot = small_kb.now()
    for leak in (snapshot, snapshot.store, snapshot.rows, small_kb.folder, (run for run in snapshot.runs)):
        with pytest.raises(AssertionError):
            jinja2.Template("").render(data={"rows": [leak]})
    with pytest.raises(AssertionError, match=r"reached Snapshot\."):
        jinja2.Environment().from_string("{{ kb.rows('runs') }}", {"kb": snapshot}).render()


@pytest.mark.parametrize("size", [0, 1, PAGE_SIZE, PAGE_SIZE + 1, 3 * PAGE_SIZE])
def test_pages_hold_each_row_once_and_a_number_past_the_end_gives_the_last(size):
    rows = [{"number": number} for number in range(size)]
    last = paginate(rows, 1).last
    assert [row for number in range(1, last + 1) for row in paginate(rows, number).rows] == rows
    assert paginate(rows, last + 1) == paginate(rows, last)
    assert bool(paginate(rows, last).rows) == bool(rows)
    assert paginate(rows, None).rows == rows
