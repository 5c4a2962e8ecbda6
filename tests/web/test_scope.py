"""What each role can reach. The routes come from the server's own table, so a new one is walked too."""

import random
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus
from itertools import product
from urllib.parse import urlencode

import pytest
from pyoxigraph import Literal, NamedNode, Quad, Store

from lakb.casework.contacts import Contact, add_contacts, read_contacts, remove_contact
from lakb.casework.database import Casework
from lakb.casework.users import Role, User
from lakb.errors import LakbError
from lakb.kb.names import pseudonym_in
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import LAKB, PREFIXES, SKOS
from lakb.queries.library import shipped_queries
from lakb.queries.results import value_of
from lakb.queries.scope import seen_by
from lakb.queries.scoped_store import ScopedStore
from lakb.queries.snapshot import Snapshot
from lakb.web.app import Service, application
from lakb.web.calls import FORM, Call
from lakb.web.replies import HTML, RefusedError
from lakb.web.routes import ROUTES
from lakb.web.routing import Route
from lakb.web.views import RUN_VIEWS
from lakb.web.views.rows import _queries

STAT, HIST = "STAT101-2025-09", "HIST101-2025-09"
TUTOR, LEAD = User("Tutor-1", Role.TUTOR), User("lead", Role.LEAD, (HIST,))
ANALYST = User("analyst", Role.ANALYST)


@dataclass(frozen=True)
class Member:
    run: str
    id: str
    tutor: str | None
    node: NamedNode

    @property
    def pseudonym(self):
        return pseudonym_in(self.node.value)

    @property
    def name(self):
        return f"name{self.run[:4]}{self.run[-7:-3]}{self.id}"

    @property
    def note(self):
        return self.name.replace("name", "note")

    @property
    def marks(self):
        """The words that give this enrolment away. Its name and note are not those of the student's other runs."""
        return {self.id, self.pseudonym, self.name, self.note}


@pytest.fixture(scope="module")
def members(demo_kb):
    rows = demo_kb.rows(
        """SELECT ?run ?id ?tutor ?e { ?e lakb:person ?p ; lakb:inRun ?r . ?p lakb:personId ?id . ?r lakb:runId ?run
        OPTIONAL { ?e attr:tutor ?tutor } } ORDER BY ?id"""
    )
    return [Member(row["run"], row["id"], row["tutor"], NamedNode(row["e"])) for row in rows]


@pytest.fixture(scope="module")
def build(demo_kb, members, tmp_path_factory):
    """The demo in memory, where everyone has a name and a contact, and a title and some reasons name a student."""
    demo, store = demo_kb.now(), Store()
    store.extend(demo.store)
    store.extend(Quad(each.node, LAKB.name, Literal(each.name)) for each in members)
    seen = {each.id for each in own(members, TUTOR)} | {each.id for each in members if each.run == HIST}
    other = next(each for each in members if each.run == STAT and each.tutor and each.id not in seen)
    store.update(
        f"""INSERT {{ ?run lakb:rareName "Extension for {other.id}" . <{demo.iris.within(STAT)}assessment/x>
            a lakb:Assessment ; lakb:inRun ?run ; lakb:title "Extension for {other.id}" }}
        WHERE {{ ?run lakb:runId "{STAT}" }} ;
        DELETE {{ ?action lakb:reason ?reason }} INSERT {{ ?action lakb:reason "Pair with {other.id}." }}
        WHERE {{ ?action lakb:rule lakb:GoneQuiet ; lakb:about/lakb:inRun/lakb:runId "{STAT}" ;
            lakb:reason ?reason }}""",
        prefixes=PREFIXES,
    )
    casework = Casework(shutil.copy(demo_kb.folder.casework, tmp_path_factory.mktemp("scope") / "casework"))
    day = demo_kb.rows("runs")[0]["start"]
    with casework.writing() as database:
        add_contacts(database, [Contact(m.run, m.pseudonym, {}, day, day, note=m.note) for m in members])
    return Snapshot(store, demo.manifest, demo.queries, casework)


def own(members, user):
    if user is TUTOR:
        return [each for each in members if each.tutor == "tutor-1"]
    return [each for each in members if user is ANALYST or each.run in user.runs]


def ask(folder, build, user, route, **fields):
    """The status and text of the answer."""
    call = Call(folder, 10**8, **{"method": route.methods[0], "accept": f"{HTML}, */*;q=0.1"} | fields)
    try:
        reply = route.respond(seen_by(build, user), call)
    except RefusedError as error:
        return error.status, error.message
    except LakbError as error:
        return HTTPStatus.BAD_REQUEST, str(error)
    return HTTPStatus.OK, f"{reply.body.decode()} {reply.location} {reply.headers}"


def requests_for(route, build, insider, outsiders):
    """Ways to ask a route about one's own student and about others, by every parameter that a route could take."""
    base = build.iris.base
    if route.path == "/queries/{name}":
        for name, query in build.queries.items():
            asked = [{}, *({"student": each.id} for each in outsiders[:1] if "student" in query.parameters)]
            asked += [{"tutor": outsiders[0].tutor}] if "tutor" in query.parameters else []
            for values in asked:
                yield {"path_parameters": {"name": name}, "query_string": urlencode(values).encode()}
    elif route.path == "/ontology/{term}":
        yield from (
            {"path_parameters": {"term": term}}
            for term in ("Assessment", "Enrolment", "StudentRole", "HighRisk")
        )
    elif route.path in ("/id/{path:path}", "/resource"):
        for each in (insider, *outsiders):
            iris = [each.node.value, build.iris.person(each.pseudonym), build.iris.run(each.run)]
            iris += [quad.subject.value for quad in build.store.quads_for_pattern(None, None, each.node)][::3]
            for iri, accept in product(iris, (HTML, "text/turtle")):
                query = urlencode({"iri": iri}).encode()
                yield {"raw_path": f"/id/{iri.removeprefix(base)}", "query_string": query, "accept": accept}
    else:
        assert "{" not in route.path, f"say here what to put in {route.path}"
        people = [(each.run, each.id) for each in (insider, *outsiders)]
        # Near misses, which an error message might correct.
        people += [(insider.run, f"{outsiders[0].id}x"), (insider.run, outsiders[0].name), ("x", "s")]
        seen_runs = set()
        for run, id_ in people:
            if run in seen_runs and route.path.strip("/") in RUN_VIEWS:
                continue
            seen_runs.add(run)
            values = {"run": run, "id": id_, "student": id_, "q": id_, "by": "role", "value": "StudentRole"}
            sent = urlencode(values).encode()
            yield {"query_string": sent, "body": sent, "content_type": FORM}
        yield {"query_string": urlencode({"tutor": outsiders[0].tutor}).encode()}
        yield {"query_string": urlencode({"id": insider.id}).encode(), "accept": "application/json"}
        yield {"query_string": urlencode({"id": insider.id}).encode(), "accept": "application/ld+json"}


@pytest.mark.parametrize("user", [TUTOR, LEAD], ids=["tutor", "lead"])
def test_no_route_gives_away_anyone_outside_the_users_scope(demo_kb, build, members, user):
    inside = own(members, user)
    allowed = set().union(*(each.marks for each in inside))
    outside = [each for each in members if each.id not in allowed]
    elsewhere = {each.id for each in set(members) - set(inside)}
    insider = next(each for each in inside if each.id in elsewhere and build.one(each.node, LAKB.risk))
    listed = [each for each in outside if build.one(each.node, LAKB.worklistRank)]
    outsiders = list({each.run: each for each in listed}.values())
    secrets = set().union(*(each.marks for each in members)) - allowed
    other_runs = {each.run for each in members} - {each.run for each in inside}
    statuses, found = Counter(), set()
    for route in ROUTES:
        for fields in requests_for(route, build, insider, outsiders):
            status, text = ask(demo_kb.folder, build, user, route, **fields)
            words = set(re.findall(r"\w+", text))
            asked = set(re.findall(r"[^\W_]+", str(fields).replace("%2F", " ")))
            leaked = (words - asked) & secrets
            assert not leaked, (route.path, fields)
            if route.role is Role.ANALYST:
                assert status == HTTPStatus.FORBIDDEN
            # An id that was asked for may be repeated, but nothing else of its owner.
            assert all(len(words & each.marks) <= 1 for each in outsiders), (route.path, fields)
            if words & allowed:
                quoted = [run for run in other_runs if run in text and run not in str(fields)]
                assert not quoted, (route.path, fields)
            statuses[status] += 1
            found |= words
    assert statuses[HTTPStatus.OK] > 70
    assert insider.marks <= found and all({each.id, each.note} <= found for each in inside if each.tutor)
    with build.casework.reading() as database:
        assert all(
            len(read_contacts(database, run=each.run, pseudonym=each.pseudonym)) == 1 for each in outsiders
        )


def test_an_analyst_may_use_every_route_and_sees_everyone(demo_kb, build, members):
    for route in ROUTES:
        fields = next(requests_for(route, build, members[0], members[-1:]))
        assert ask(demo_kb.folder, build, ANALYST, route, **fields)[0] != HTTPStatus.FORBIDDEN, route.path
    assert len(seen_by(build, ANALYST).rows("log")) >= len(members)


def test_a_route_that_declares_no_role_is_refused_to_all(demo_kb, build):
    route = Route("/new", lambda snapshot, call: pytest.fail("it was answered"))
    assert {ask(demo_kb.folder, build, user, route)[0] for user in (TUTOR, LEAD, ANALYST)} == {403}
    assert [route.path for route in ROUTES if route.role is None] == []


def test_the_server_has_no_address_outside_the_table_but_to_sign_in_and_for_its_own_files(demo_kb):
    served = application(demo_kb.folder, Service("token", (), False, 1, 1, 1, 100, 1)).routes
    others = Counter(route.path for route in served) - Counter(route.path for route in ROUTES)
    assert set(others) == {"/sign-in", "/sign-out", "/static"}


def test_someone_elses_student_looks_like_nobody(demo_kb, build, members):
    route = next(route for route in ROUTES if route.path == "/student")
    theirs = {each.id for each in own(members, TUTOR)}
    other = next(each for each in members if each.run == STAT and each.id not in theirs)
    status, text = ask(demo_kb.folder, build, TUTOR, route, query_string=f"id={other.id}".encode())
    assert status == 404 and text.startswith(f"You have no student with the id {other.id!r}.")


def test_a_page_neither_counts_nor_links_to_what_is_hidden(demo_kb, build):
    def page(user, path, **values):
        route = next(route for route in ROUTES if route.path == path)
        return ask(demo_kb.folder, build, user, route, query_string=urlencode(values).encode())[1]

    assert re.search(r"It learnt from \d+ students\.", page(LEAD, "/models", run=HIST))
    assert "of yours at high risk" in page(TUTOR, "/runs")
    run = build.iris.run(HIST)
    assert 'href="/id/course/' in page(ANALYST, "/resource", iri=run)
    assert set(re.findall(r'href="/id/(\w+)', page(LEAD, "/resource", iri=run))) == {"run"}


def test_a_reason_that_quotes_another_run_is_only_for_those_who_may_see_it(build):
    def reasons(user):
        rows = seen_by(build, user).rows("actions", run=HIST)
        return {row["reason"][:30] for row in rows if row["rule"] == "trouble in two runs"}

    definition = build.text(LAKB.TroubleInTwoRuns, SKOS.definition)
    assert reasons(LEAD) == {definition[:30]}
    assert f"Struggling in {STAT} " in reasons(User("both", Role.LEAD, (STAT, HIST)))


def comparable(term):
    """The order within a GROUP_CONCAT or a sum depends on the store."""
    value = value_of(term)
    return round(value, 6) if isinstance(value, float) else "".join(sorted(str(value)))


def test_a_scoped_query_answers_as_on_a_copy_with_only_the_visible_statements(build, members):
    snapshot = seen_by(build, TUTOR)
    copy = Store()
    copy.extend(snapshot.store.quads_for_pattern(None, None, None))
    assert 0 < len(copy) < len(build.store) / 3
    pages = [query for name, query in _queries().items() if name != "page-search"]
    sections, student = shipped_queries("sections").values(), own(members, TUTOR)[0].node
    for query in (*pages, *sections):
        text = Sparql(query.text).bound({"enrolment": student} if query in sections else query.terms({}))
        scoped, copied = (
            Counter(tuple(map(comparable, row)) for row in rows)
            for rows in (store.query(text, prefixes=PREFIXES) for store in (snapshot.store, copy))
        )
        assert scoped == copied, query.name


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("?s :name ?o", "own"),
        ("?t :poster/:name ?o", "own"),
        ("?t :poster/:name ?o ; :size 1.5 ; :poster/:name ?o ; .", "own"),
        ("<urn:hidden> :name ?o", ""),
        (":hidden :name ?o", ""),
        ("VALUES ?s { <urn:hidden> <urn:own> } ?s :name ?o", "own"),
        ("?t :size ?n OPTIONAL { ?s :name ?o }", "own"),
        ("?t :size ?n FILTER (?n / 2 > 0) ?s (:name|:alias) ?o", "own"),
        ("?t :size ?o FILTER EXISTS { ?s :name 'other' }", ""),
        ("{ SELECT (COUNT(*) AS ?o) { ?s :name ?n } }", "1"),
        ("?t :size ?n . FILTER xsd:boolean(?n * 2) ?t :poster ?o", "urn:own"),
        ("[] :name ?o", None),
        ("_:s :name ?o", None),
        ("?o ^:name/^:poster ?t", None),
        ("?t :poster+/:name ?o", None),
        ("?t (:poster/:name) ?o", None),
        ("?t :size|:poster/:name ?o", None),
        ("?t :poster/:name|:size ?o", None),
    ],
)
def test_no_form_of_pattern_reaches_a_hidden_node(pattern, expected):
    store = Store()
    store.update(
        """PREFIX : <urn:> INSERT DATA { :own :name "own" . :hidden :name "other" .
        :thread :poster :own, :hidden ; :size 1.5 }"""
    )
    scoped = ScopedStore(
        store, lambda iri: iri != "urn:hidden", lambda term: None, lambda action, reason: reason
    )
    query = f"PREFIX : <urn:> SELECT ?o {{ {pattern} }}"
    if expected is None:
        with pytest.raises(LakbError, match="Only an analyst"):
            scoped.query(query, prefixes=PREFIXES)
    else:
        assert " ".join(row[0].value for row in scoped.query(query, prefixes=PREFIXES)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_on_any_graph_a_scoped_query_answers_as_on_a_copy_of_what_is_visible(seed):
    chance = random.Random(seed)
    nodes, links = [NamedNode(f"urn:n{n}") for n in range(6)], [NamedNode("urn:a"), NamedNode("urn:b")]
    hidden = set(chance.sample(nodes, 2))
    quads = [Quad(chance.choice(nodes), chance.choice(links), chance.choice(nodes)) for _ in range(25)]
    whole, copy = Store(), Store()
    whole.extend(quads)
    copy.extend(quad for quad in quads if hidden.isdisjoint((quad.subject, quad.object)))
    scoped = ScopedStore(
        whole, lambda iri: NamedNode(iri) not in hidden, lambda term: None, lambda action, reason: reason
    )
    forms = ["%s .", "OPTIONAL { %s }", "MINUS { %s }", "FILTER NOT EXISTS { %s }", "{ SELECT ?x { %s } }"]
    for _ in range(10):
        patterns = [
            form % f"?x {chance.choice([':a', ':b', ':a/:b', ':b/:a/:a'])} ?{chance.choice('yz')} ; :b ?w"
            for form in ["%s .", *chance.choices(forms, k=2)]
        ]
        query = f"PREFIX : <urn:> SELECT ?x ?y ?z ?w {{ {' '.join(patterns)} }}"
        assert Counter(map(tuple, scoped.query(query))) == Counter(map(tuple, copy.query(query))), query


def test_a_tutor_can_neither_log_nor_undo_a_contact_with_anothers_student(build, members):
    other = next(each for each in members if each.run == STAT and each.tutor == "tutor-2")
    with build.casework.reading() as database:
        (theirs,) = read_contacts(database, run=STAT, pseudonym=other.pseudonym)
    casework = seen_by(build, TUTOR).casework
    with casework.reading() as database:
        assert read_contacts(database, id=theirs.id) == []
    forged = Contact(other.run, other.pseudonym, {}, theirs.on, theirs.on)
    for change in (lambda db: remove_contact(db, theirs.id), lambda db: add_contacts(db, [forged])):
        with pytest.raises(LakbError, match="not a contact with one of your"), casework.writing() as database:
            change(database)
