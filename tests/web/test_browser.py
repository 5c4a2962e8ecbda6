"""The pages in headless Chromium."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import combinations
from urllib.parse import urlencode

import classroom
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from programs import program
from servers import TOKEN, serving

import lakb
from lakb.casework.users import Role, User, add_user
from lakb.web.links import address
from lakb.web.routes import ROUTES
from lakb.web.views import RUN_VIEWS

MARKUP = """</title></svg><img src=x onerror="alert(1)"><b>Ünï & 'co'</b>"""
RUN = "Org/<i>1</i> ?#%20&+"
PERSON = "../a b/<u>?#%"
DESKTOP, PHONE = 1200, 390
A4_BETWEEN_MARGINS = 703
"""In CSS pixels."""
CUT_OFF = """[document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel || "the page")"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def visiting(browser, link, width=DESKTOP):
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
        page.get_by_role("link", name="Runs").click()
        page.get_by_role("link", name=first["run"]).click()
        page.get_by_role("link", name=first["name"], exact=True).click()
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


def serious_faults(page):
    """What axe-core finds that is serious or critical."""
    # The rule `region` is slow, and its faults are only moderate.
    options = {"resultTypes": ["violations"], "rules": {"region": {"enabled": False}}}
    found = Axe().run(page, options=options).response["violations"]
    return [
        (fault["id"], fault["nodes"][0]["html"][:200])
        for fault in found
        if fault["impact"] in ("serious", "critical")
    ]


def pages_of(site, first):
    """An address for each route that gives a page, so that a new page is checked without being named here."""
    student, run = first["student"], first["run"]
    query = urlencode({"run": run, "id": student, "q": student, "by": "rule", "value": "GoneQuiet"})
    particular = {
        "/ontology/{term}": "/ontology/GoneQuiet",
        "/id/{path:path}": f"/id/run/{run}",
        "/resource": address("resource", iri="https://w3id.org/lakb#risk"),
        "/queries/{name}": "/queries/runs",
    }
    paths = [particular.get(each.path, f"{each.path}?{query}") for each in ROUTES if "GET" in each.methods]
    for path in paths:
        answer = site.client.get(path, headers={"Accept": "text/html, */*;q=0.1"})
        if answer.is_success and answer.headers["content-type"].startswith("text/html"):
            yield path
        else:
            assert path.partition("?")[0].strip("/") not in RUN_VIEWS and "{" not in path, path


def test_every_page_is_accessible_and_fits_a_phone_and_a4(browser, site, first):
    faults = {}
    with visiting(browser, f"{site.url}/?token={TOKEN}") as page:
        page.goto(f"{site.url}/sign-in")
        faults["/sign-in"] = serious_faults(page)
        for path in ["/", *pages_of(site, first)]:
            page.set_viewport_size({"width": PHONE, "height": 800})
            page.emulate_media(media="screen")
            page.goto(site.url + path)
            # A matrix cannot wrap, so on a screen it may scroll within its box.
            matrices = page.locator(".scroll:has(.heat)").evaluate_all("all => all.map(box => box.ariaLabel)")
            faults[path] = serious_faults(page) + [
                box for box in page.evaluate(CUT_OFF) if box not in matrices
            ]
            page.set_viewport_size({"width": A4_BETWEEN_MARGINS, "height": 800})
            page.emulate_media(media="print")
            faults[path] += [f"on paper, {box}" for box in page.evaluate(CUT_OFF)]
    assert {f"/{view}" for view in (*RUN_VIEWS, "student", "search")} < {
        path.split("?")[0] for path in faults
    }
    assert not any(faults.values()), "\n".join(f"{path}: {each}" for path in faults for each in faults[path])


class Tutor:
    """Works a page with the mouse or, if `by_keyboard`, with nothing but keys."""

    def __init__(self, page, by_keyboard):
        self.page, self.by_keyboard = page, by_keyboard

    def reach(self, control):
        """Gives how many presses of Tab that took."""
        for presses in range(60):
            if control.evaluate("control => control === document.activeElement"):
                return presses
            self.page.keyboard.press("Tab")
        raise AssertionError(f"The Tab key does not reach {control}")

    def use(self, role, name):
        control = self.page.get_by_role(role, name=name).first
        if not self.by_keyboard:
            return control.click()
        self.reach(control)
        return self.page.keyboard.press("Space" if role == "checkbox" else "Enter")

    def send(self, role, name):
        """Use a control that leads to another page."""
        with self.page.expect_event("load"):
            self.use(role, name)

    def write(self, role, name, text):
        box = self.page.get_by_role(role, name=name)
        self.reach(box) if self.by_keyboard else box.click()
        self.page.keyboard.insert_text(text)

    def sees(self, to_do, done, waiting):
        expect(self.page.locator(".tiles dd")).to_contain_text([str(to_do), str(done), str(waiting)])
        assert self.page.evaluate(CUT_OFF) == []

    def section(self, heading):
        return self.page.locator(f"h2:has-text('{heading}') ~ :is(ol, div)").first


def caseloads_of(tutors):
    """Each tutor has three places, and four students who stopped on days 10 to 13. One comes back on day 42."""
    tables = classroom.tables()
    tables["enrolments"] += [{"run": "R1", "person": f"keen-{number}"} for number in range(9)]
    active = {f"keen-{number}": range(61) for number in range(9)}
    for tutor in tutors:
        for last, fate in enumerate(("stays", "returns", "silent", "waits"), 10):
            person = f"{tutor}-{fate}"
            tables["enrolments"].append(
                {"run": "R1", "person": person, "name": f"Stüdent {fate}", "tutor": tutor}
            )
            active[person] = [*range(last + 1), *(range(42, 61) if fate == "returns" else ())]
    tables["events"] += [
        {"run": "R1", "person": person, "time": f"{classroom.day(number)} 10:00", "resource": "page"}
        for person, days in active.items()
        for number in days
    ]
    tables["assessments"] = [{"run": "R1", "assessment": "Essay", "due": classroom.day(30)}]
    tables["submissions"] = [
        {
            "run": "R1",
            "person": row["person"],
            "assessment": "Essay",
            "submitted": classroom.day(5),
            "score": 80,
        }
        for row in tables["enrolments"]
        if not row["person"].endswith(("stays", classroom.ABSENT))
    ]
    return tables


def first_week(tutor):
    page = tutor.page
    tutor.sees(3, 0, 1)
    draft = page.get_by_role("link", name="Draft an email: follow up on work, Stüdent stays")
    assert "Essay" in draft.get_attribute("href")

    tutor.use("checkbox", "Follow up on work")
    tutor.write("textbox", "Note on Stüdent stays", "Was ill.")
    tutor.send("button", "Reached Stüdent stays")
    expect(page.locator(":target")).to_contain_text("Was ill.")
    expect(page.locator(":target").get_by_role("checkbox")).to_have_count(1)
    tutor.sees(3, 0, 1)
    tutor.send("button", "Reached Stüdent stays")
    tutor.sees(2, 1, 1)
    if tutor.by_keyboard:
        # The page opens where the tutor was, and not at its top.
        assert tutor.reach(page.get_by_role("link", name="Stüdent returns", exact=True)) <= 3

    tutor.send("button", "No answer from Stüdent returns")
    tutor.send("button", "Undo the contact with Stüdent returns")
    tutor.sees(2, 1, 1)
    tutor.send("button", "Reached Stüdent returns")

    tutor.write("searchbox", "Find a student", "SILENT student")
    with page.expect_event("load"):
        page.keyboard.press("Enter")
    tutor.send("link", "Stüdent silent")
    tutor.send("button", "No answer from Stüdent silent")
    expect(page.locator(":target")).to_contain_text("No answer")
    tutor.send("link", "This week")
    tutor.sees(0, 3, 1)
    expect(page.get_by_text("This week's list is done.")).to_be_visible()


def second_week(tutor):
    page = tutor.page
    page.reload()
    expect(tutor.section("Who to contact")).to_contain_text("Try again")
    expect(tutor.section("Who to contact")).to_contain_text("Stüdent waits")
    expect(tutor.section("Who to contact")).not_to_contain_text("Stüdent stays")
    expect(tutor.section("For an adviser")).to_contain_text("Stüdent stays")
    expect(tutor.section("Good news")).to_contain_text("Stüdent returns")
    expect(tutor.section(f"Since {classroom.AS_OF}")).to_contain_text("Stüdent returns")
    tutor.send("button", "Handed over: Stüdent stays")
    expect(tutor.section("Also done this week")).to_contain_text("hand over to an adviser")
    tutor.sees(2, 1, 0)


def test_a_tutors_two_weeks_on_a_phone_and_by_keyboard_at_a_desk(browser, tmp_path):
    widths = {"phone": PHONE, "keys": DESKTOP}
    kb = classroom.build(tmp_path, caseloads_of(widths), capacity=3, thresholds={"behindLists": 0})
    with kb.casework.writing() as database:
        tokens = {name: add_user(database, User(name, Role.TUTOR)) for name in widths}
    with serving(kb.folder.path, "--workers", "1") as server, ExitStack() as stack:
        tutors = [
            Tutor(
                stack.enter_context(visiting(browser, f"{server.url}/?token={tokens[name]}", width)),
                name == "keys",
            )
            for name, width in widths.items()
        ]
        for tutor in tutors:
            first_week(tutor)
        classroom.rebuild(kb.folder.path, as_of=classroom.day(47))
        for tutor in tutors:
            second_week(tutor)
        assert serious_faults(tutors[0].page) == []
    logged = Counter(row["by"] for row in lakb.open(kb.folder.path).rows("log"))
    assert logged == dict.fromkeys(widths, 5)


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
        page.get_by_role("link", name=MARKUP, exact=True).click()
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


def test_the_editor_keeps_typed_text_saves_its_results_and_hints_at_a_mistyped_term(browser, site, demo_kb):
    typed = "SELECT ?id ?x { ?run lakb:runId ?id VALUES ?x { '=1+1' } } ORDER BY ?id"
    with visiting(browser, f"{site.url}/?token={TOKEN}") as page:
        page.goto(f"{site.url}/query?name=runs&run=")
        editor, errors = page.locator(".CodeMirror").first, page.locator(".parseErrorIcon")
        run_in_editor(page, "SELECT * { ?e lakb:rsk ?risk }")
        expect(page.get_by_role("status").first).to_contain_text(
            "lakb:rsk is not a known term. Did you mean 'risk'?"
        )
        expect(errors).to_have_count(0)
        page.keyboard.press("Control+a")
        page.keyboard.insert_text("SELECT * { ?e other:risk ?risk }")
        expect(errors).to_have_count(1)

        page.keyboard.press("Control+a")
        page.keyboard.insert_text(typed)
        with page.expect_download() as saved:
            page.get_by_role("link", name="Download as CSV").click()
        rows = [f'"{row["run"]}","\'=1+1"' for row in demo_kb.rows("runs")]
        assert saved.value.path().read_text(encoding="utf-8").split() == ['"id","x"', *rows]
        expect(page.get_by_role("status").first).to_be_empty()

        page.get_by_role("button", name="Load", exact=True).click()
        expect(editor).to_contain_text("Each run's dates")
        page.evaluate("history.back()")
        expect(editor).to_contain_text(typed)
        page.get_by_role("link", name="Ontology", exact=True).click()
        page.get_by_label("Find a term").fill("days inactive")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="lakb:daysInactive", exact=True).click()
        expect(page.get_by_role("link", name="Gone quiet")).to_be_visible()
        page.evaluate("history.go(-3)")
        expect(editor).to_contain_text(typed)
