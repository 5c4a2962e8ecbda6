"""The first page, its forms, drafts, search and a tutor's report, without a server."""

import re
import shutil
from datetime import timedelta
from html import unescape
from urllib.parse import parse_qs, urlencode, urlsplit

import classroom
import pytest
from classroom import ABSENT, AS_OF, LEFT, QUIET, STEADY, day, rebuild
from hypothesis import given, settings
from hypothesis import strategies as st
from page_text import students_in, text_of

import lakb
from lakb.casework.users import Role, User
from lakb.errors import NonConformingError
from lakb.ontology import load_ontology
from lakb.ontology.terms import LAKB
from lakb.queries.drafts import filled
from lakb.queries.scope import seen_by
from lakb.queries.search import find_people
from lakb.web.calls import FORM, Call
from lakb.web.replies import HTML, RefusedError
from lakb.web.routes import ROUTES
from lakb.web.views import week as week_view

ONE, TWO = User("Tutor 1", Role.TUTOR), User("Tutor 2", Role.TUTOR)
LEAD, ANALYST = User("Lead", Role.LEAD, ("R1",)), User("Analyst", Role.ANALYST)
NAMES = {
    QUIET: "Zoë O\u2019Tést-Øre",
    ABSENT: "A&B {due} [x]",
    STEADY[1]: "Zoe Łast",
    LEFT: "Zoe Earlier",
}
RETURNS, SLIPS = STEADY[0], STEADY[2]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Tutor 1 has five students in R1, and one of them again in a finished run. Tutor 2 has ABSENT."""
    tables = classroom.tables()
    tutors = dict.fromkeys([QUIET, LEFT, RETURNS, SLIPS, STEADY[1]], "Tutor 1") | {ABSENT: "Tutor 2"}
    for row in tables["enrolments"]:
        row |= {"tutor": tutors.get(row["person"]), "name": NAMES.get(row["person"], row["name"])}
        if row["person"] == QUIET:
            row |= {"email": "q+1@example.org", "withdrawn": day(46)}
    away = {RETURNS: range(21, 42), SLIPS: range(31, 61)}
    tables["events"] = [
        row
        for row in tables["events"]
        if row["time"][:10] not in {str(day(number)) for number in away.get(row["person"], ())}
    ]
    tables["runs"].append({"run": "A-old", "course": "D", "start": day(-300), "end": day(-200)})
    tables["enrolments"].append({"run": "A-old", "person": QUIET, "tutor": "Tutor 1"})
    return classroom.build(tmp_path_factory.mktemp("week"), tables, capacity=3, thresholds={"behindLists": 0})


@pytest.fixture
def kb(built, tmp_path):
    return lakb.open(shutil.copytree(built.folder.path, tmp_path / "kb"))


def answer(kb, user, path, **fields):
    route = next(route for route in ROUTES if route.path == path)
    return route.respond(seen_by(kb.now(), user), Call(kb.folder, 10**6, accept=HTML, **fields))


def get(kb, user, path="/", **parameters):
    return answer(kb, user, path, query_string=urlencode(parameters).encode()).body.decode()


def post(kb, user, path="/contacts", **form):
    return answer(kb, user, path, content_type=FORM, body=urlencode(form, doseq=True).encode()).location


def drafts_in(page):
    links = [urlsplit(unescape(link)) for link in re.findall(r'href="(mailto:[^"]*)"', page)]
    return [(link.path, *(value for (value,) in parse_qs(link.query).values())) for link in links]


def test_each_role_gets_a_first_page_of_its_own(built):
    assert students_in(get(built, ONE)) == [row["student"] for row in built.rows("worklist", tutor="Tutor 1")]
    assert students_in(get(built, TWO)) == [ABSENT]
    assert "You have no students" in get(built, User("Nobody", Role.TUTOR))
    assert "Your week" in get(built, LEAD)
    assert "R1tutor 21000" in text_of(get(built, LEAD)).replace("R1 ", "R1")
    assert not students_in(get(built, ANALYST))
    assert students_in(get(built, ANALYST, run="R1", tutor="TUTOR 2")) == [ABSENT]
    with pytest.raises(RefusedError, match="No current student"):
        get(built, ONE, tutor="Tutor 2")


def test_the_table_of_lists_reads_only_the_runs_on_its_page(demo_kb, monkeypatch):
    read, reader = [], week_view.WorklistReader
    monkeypatch.setattr(week_view, "RUNS_ON_A_PAGE", 2)
    monkeypatch.setattr(week_view, "WorklistReader", lambda *given: read.append(given[1]) or reader(*given))
    pages = [week_view.week(demo_kb.now(), None, None, number)["caseloads"] for number in (1, 9)]
    caseloads = demo_kb.rows("caseloads")
    assert read == sorted({row["run"] for row in caseloads})
    assert [(row["run"], row["tutor"]) for page in pages for row in page] == [
        (row["run"], row["tutor"]) for row in caseloads
    ]


def test_a_form_that_is_sent_twice_logs_one_contact_and_only_its_author_or_a_lead_undoes_it(kb):
    form = {"student": QUIET, "run": "R1", "result": "reached", "note": "Ill.\r\n<b>", "back": "/?page=1"}
    first, second = post(kb, ONE, **form), post(kb, ONE, **form)
    assert first == second
    assert f'id="{first.removeprefix("/?page=1#")}"' in get(kb, ONE)
    (entry,) = kb.rows("log")
    assert (entry["by"], entry["note"]) == ("Tutor 1", "Ill.\n<b>")
    assert "by Tutor 1: check in" in text_of(get(kb, LEAD, "/worklist", run="R1"))
    post(kb, TWO, "/contacts/undo", id=entry["id"])
    assert kb.rows("log") == [entry]

    post(kb, LEAD, **form)
    with pytest.raises(RefusedError, match="Only whoever logged"):
        post(kb, ONE, "/contacts/undo", id=kb.rows("log")[0]["id"])
    whole_class = User("Colleague", Role.TUTOR, ("R1",), launched=True)
    with pytest.raises(RefusedError, match="Only whoever logged"):
        post(kb, whole_class, "/contacts/undo", id=entry["id"])
    for each in kb.rows("log") * 2:
        post(kb, LEAD, "/contacts/undo", id=each["id"])
    assert not kb.rows("log")


def test_what_is_unticked_stays_open(kb):
    post(kb, ONE, student=QUIET, run="R1", action="")
    assert [row["status"] for row in kb.rows("worklist", student=QUIET)] == ["to do"]
    post(kb, ONE, student=QUIET, run="R1", action=["", LAKB.CheckIn.value])
    assert [row["status"] for row in kb.rows("worklist", student=QUIET)] == ["done"]


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"student": ABSENT}, "no student"),
        ({"student": QUIET, "run": "R9"}, "is not in"),
        ({"student": QUIET, "action": "urn:made-up"}, "no action called"),
        ({"student": QUIET, "result": ["reached", "no-answer"]}, "one value"),
        ({"student": QUIET, "note": "x" * 10_001}, "limit"),
    ],
)
def test_a_wrong_form_logs_nothing(built, form, words):
    with pytest.raises((RefusedError, lakb.LakbError), match=words):
        post(built, ONE, **form)
    assert not built.rows("log")


@pytest.mark.parametrize(
    "back", ["//elsewhere.example", "https://elsewhere.example/", "/\\elsewhere.example"]
)
def test_a_form_returns_only_to_a_page_of_this_server(built, back):
    assert post(built, ONE, "/contacts/undo", id="gone", back=back) == "/"


def test_a_draft_has_the_students_facts_as_text(built):
    ((address, subject, body),) = drafts_in(get(built, ONE, "/student", id=QUIET))
    assert (address, subject) == ("q%2B1@example.org", "How is C going?")
    assert body.startswith(f"Hello {NAMES[QUIET]},\r\n\r\n")
    assert f"since {day(10)}" in body
    ((address, _, body),) = drafts_in(get(built, TWO))
    assert (address, body.splitlines()[0]) == ("", f"Hello {NAMES[ABSENT]},")
    assert filled("Hello[ {name}], in {course}.", {"name": None, "course": "C"}) == "Hello, in C."


def test_each_shipped_action_for_a_student_has_a_draft():
    ontology = load_ontology()
    rules = " ".join(
        quad.object.value for quad in ontology.shipped if quad.predicate.value.endswith("construct")
    )
    kinds = set(re.findall(r"a lakb:Action ;[^.]*?lakb:action lakb:(\w+)", rules))
    assert "CheckIn" in kinds
    assert [kind for kind in kinds if not ontology.subjects(LAKB.draftFor, LAKB[kind])] == []


def test_an_institution_may_replace_a_draft_but_not_put_the_risk_in_it(kb, tmp_path):
    turtle = """@prefix lakb: <https://w3id.org/lakb#> .
        <urn:ours> lakb:draftFor lakb:HelpToStart ; lakb:subjectLine "Hola" ; lakb:messageBody "Hola\\n{FACT}" ."""
    (file := tmp_path / "drafts.ttl").write_text(turtle.replace("FACT", "risk"), encoding="utf-8")
    with pytest.raises(NonConformingError, match="only these facts"):
        rebuild(kb.folder.path, rules=file)
    file.write_text(turtle.replace("FACT", "student"), encoding="utf-8")
    assert drafts_in(get(rebuild(kb.folder.path, rules=file), TWO)) == [("", "Hola", f"Hola\r\n{ABSENT}")]


def test_nightly_builds_keep_the_view_of_the_week(kb, cli):
    for number in (46, 47):
        rebuild(kb.folder.path, as_of=day(number))
    weekly = {SLIPS: "newly flagged", RETURNS: "recovered", QUIET: "no longer current"}
    assert not kb.diff()
    for since in (AS_OF, AS_OF + timedelta(3), AS_OF - timedelta(30)):
        assert {row["student"]: row["change"] for row in kb.diff(since=since)} == weekly
    assert f"as of {AS_OF} to" in cli("diff", "--since", AS_OF, kb=kb).stderr
    assert [cli("diff", "--since", text, kb=kb).exit_code for text in ("Monday", day(48))] == [2, 2]
    assert students_in(get(kb, ONE).partition(f"Since {AS_OF}")[2]) == list(weekly)
    assert not students_in(get(kb, TWO).partition(f"Since {AS_OF}")[2])


@pytest.mark.parametrize(
    "text", ["zoe o'test", "TÉST ZOË", "O`Test-Ore, Zoe\u0308", "otest", " test  zo ", f"{QUIET} zoe"]
)
def test_search_ignores_order_case_accents_and_apostrophes(built, text):
    assert students_in(get(built, ONE, "/search", q=text)) == [QUIET]


def test_search_keeps_its_text_and_puts_current_students_and_live_runs_first(built):
    page = get(built, ONE, "/search", q='Zoe "')
    assert 'value="Zoe &#34;"' in page
    page = get(built, ONE, "/search", q="zoe")
    assert students_in(page) == [STEADY[1], QUIET, LEFT]
    assert f"id={QUIET}&amp;run=R1" in page


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(max_size=20))
def test_another_word_never_finds_more(built, text):
    assert set(find_people(built.now(), f"zoe {text}")) <= set(find_people(built.now(), "zoe"))


def test_a_tutors_report_names_only_their_students(built, cli):
    page = cli("report", "-o", "-", "--tutor", "TUTOR 1", kb=built).stdout
    assert [who in page for who in (QUIET, ABSENT, "<form", "mailto:")] == [True, False, False, False]
    assert "No student has a tutor" in cli("report", "-o", "-", "--tutor", "Tutor 3", kb=built).stderr


def test_a_profile_links_to_its_rules_and_terms(built):
    links = re.findall(r'href="/resource\?iri=([^"]*)"', get(built, ONE, "/student", id=QUIET))
    assert {"GoneQuiet", "daysInactive", "quietDays"} <= {link.rpartition("%23")[2] for link in links}
    assert "gone quiet" in get(built, ONE, "/resource", iri=LAKB.GoneQuiet.value).lower()
