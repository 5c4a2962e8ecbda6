"""The pages in headless Chromium."""

from contextlib import contextmanager
from itertools import combinations

import classroom
import pytest
from playwright.sync_api import expect, sync_playwright
from programs import program
from servers import TOKEN, serving

from lakb.web.links import address
from lakb.web.views import RUN_VIEWS

MARKUP = """</title></svg><img src=x onerror="alert(1)"><b>Ünï & 'co'</b>"""
RUN = "Org/<i>1</i> ?#%20&+"
PERSON = "../a b/<u>?#%"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def visiting(browser, link, width=1200):
    """A page at the link. Nothing may go wrong on it, and it may load nothing from elsewhere."""
    context = browser.new_context(viewport={"width": width, "height": 800})
    context.set_default_timeout(60_000)
    faults, home = [], (link.partition("?")[0], "data:")
    context.on(
        "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
    )
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
    page = context.new_page()
    page.goto(link)
    yield page
    context.close()
    assert not faults


def run_in_editor(page, query=None):
    page.locator(".CodeMirror").first.click()
    if query:
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(query)
    page.keyboard.press("Control+Enter")


def test_from_the_overview_to_a_worklist_a_profile_and_a_query(browser, site, first):
    with visiting(browser, f"{site.url}/?token={TOKEN}") as page:
        assert TOKEN not in page.url
        page.get_by_role("link", name=first["run"]).click()
        page.get_by_role("link", name=first["name"]).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(first["name"])
        expect(page.get_by_role("img", name="Clicks by Week").first).to_be_visible()
        expect(page.locator(".evidence").first).to_be_hidden()
        page.get_by_text("Evidence", exact=True).first.press("Enter")
        expect(page.locator(".evidence").first).to_be_visible()

        page.get_by_role("link", name="Query").click()
        page.get_by_label("Example").select_option("risk")
        page.locator("select[name=run]").select_option(first["run"])
        page.get_by_role("button", name="Load").click()
        expect(page.locator(".CodeMirror")).to_contain_text(f'VALUES ?run {{ "{first["run"]}" }}')
        run_in_editor(page)
        expect(page.locator(".dataTable")).to_contain_text(first["student"])

        run_in_editor(page, 'SELECT * { VALUES ?x { "=1+1" -2 } }')
        expect(page.locator(".dataTable")).to_contain_text("=1+1")
        with page.expect_download() as saved:
            page.locator(".yasr_downloadIcon").click()
        assert saved.value.path().read_text(encoding="utf-8").split() == ['"x"', '"\'=1+1"', '"-2"']

        run_in_editor(page, "SELECT ?r { ?r a lakb:CourseRun } ORDER BY ?r LIMIT 1")
        with page.context.expect_page() as opened:
            page.locator("a.iri").click()
        expect(opened.value.get_by_role("link", name="This run's pages")).to_be_visible()

        page.locator(".CodeMirror").first.click()
        page.keyboard.type(" { ?r lakb:ri")
        page.keyboard.press("Control+Space")
        page.keyboard.press("Tab")
        expect(page.locator(".CodeMirror textarea").first).not_to_be_focused()
        assert page.evaluate("localStorage.length") == 0


def test_every_page_fits_a_phone(browser, site, first):
    paths = [address(view, run=first["run"]) for view in RUN_VIEWS]
    paths += ["/", "/query", "/ontology", "/ontology/GoneQuiet", address("student", id=first["student"])]
    with visiting(browser, f"{site.url}/?token={TOKEN}", width=360) as page:
        for path in paths:
            assert page.goto(site.url + path).ok
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_names_and_ids_that_hold_markup_show_as_text(browser, cli, tmp_path):
    tables = classroom.tables(RUN)
    for row in [*tables["enrolments"], *tables["events"]]:
        if row["person"] == classroom.QUIET:
            row |= {"person": PERSON} | ({"name": MARKUP, "home_town": MARKUP} if "name" in row else {})
    tables["posts"] = [
        {"run": RUN, "thread": number, "person": person, "time": classroom.day(1)}
        for number, pair in enumerate(combinations([PERSON, *classroom.STEADY], 2))
        for person in pair
    ]
    kb = classroom.build(tmp_path, tables, only=["network"], capacity=5)
    injected = "main img, main u, h1 i, h3 i"

    with serving(kb.folder.path, token="") as server, visiting(browser, server.link) as page:
        page.get_by_role("link", name=RUN).click()
        page.get_by_role("link", name="Forum").click()
        assert f"{MARKUP}: 9 ties" in page.locator("svg title").all_text_contents()
        page.get_by_role("link", name="Worklist").click()
        page.get_by_role("link", name=MARKUP).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
        expect(page.locator(injected)).to_have_count(0)
        page.get_by_role("searchbox").fill("<img src")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
        page.goto(server.url + address("query", run=RUN))
        run_in_editor(page)
        expect(page.locator(".dataTable")).to_contain_text(MARKUP)
        page.goto(f"{server.url}/id/{kb.names.run(RUN).removeprefix(kb.names.base)}")
        expect(page.get_by_role("heading", level=1)).to_have_text(RUN)

    cli("report", "-o", tmp_path / "report.html", "--run", RUN, kb=kb)
    with visiting(browser, (tmp_path / "report.html").as_uri()) as page:
        page.get_by_role("link", name=MARKUP).first.click()
        expect(page.locator(":target h1")).to_have_text(MARKUP)
        expect(page.locator(injected)).to_have_count(0)
