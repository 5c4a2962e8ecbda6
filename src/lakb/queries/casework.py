"""Join a build's graph with casework as it stands now.

A build's store holds the contacts and worklists of the moment at which it was made. Queries that must show a
contact at once run instead on a small store in memory: the part of the graph that they read, with today's casework.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store

from lakb.caching import once_per_object
from lakb.casework.contacts import Contact, contacts_of, read_contacts
from lakb.casework.suggestions import NO_TUTOR, Suggestion, read_suggestions
from lakb.casework.triples import describe_contacts, describe_snoozes, describe_worklists
from lakb.casework.worklist import Policy, RunWorklist, listed_in, worklists
from lakb.errors import LakbError
from lakb.kb.names import PSEUDONYM_LENGTH, pseudonym_in
from lakb.ontology.graph import Graph
from lakb.ontology.terms import LAKB, PREFIXES, RDF, RDFS
from lakb.queries.library import Query, shipped_queries
from lakb.text import user_name

if TYPE_CHECKING:
    from lakb.queries.snapshot import Snapshot

LIVE_QUERIES = ("worklist", "actions", "follow-up", "log")
"""The shipped named queries that read casework."""
_LOOKED_UP = (
    (LAKB.inRun, LAKB.runId),
    (LAKB.action, RDFS.label),
    (LAKB.rule, RDFS.label),
    (LAKB.rule, RDF.type),
    (LAKB.actionTaken, RDFS.label),
)
"""Each link, with a property that the queries read of the things that it leads to."""
_STUDENTS = """CONSTRUCT {{
    ?e lakb:inRun ?r ; lakb:person ?p ; lakb:name ?name ; lakb:risk ?risk ; lakb:tutor ?tutor .
    ?p lakb:personId ?id
}} {{ VALUES ?e {{ {enrolments} }} LATERAL {{
    ?e lakb:inRun ?r ; lakb:person ?p . ?p lakb:personId ?id
    OPTIONAL {{ ?e lakb:name ?name }} OPTIONAL {{ ?e lakb:risk ?risk }} OPTIONAL {{ ?e lakb:tutor ?tutor }}
}} }}"""
_ACTIONS = """CONSTRUCT {{
    ?a lakb:about ?e ; lakb:action ?kind ; lakb:rule ?rule ; lakb:priority ?priority ; lakb:reason ?reason
}} {{ VALUES ?e {{ {enrolments} }} LATERAL {{
    ?a lakb:about ?e ; lakb:action ?kind ; lakb:rule ?rule ; lakb:priority ?priority ; lakb:reason ?reason
}} }}"""


@dataclass(frozen=True)
class CurrentCasework:
    """The rankings, contacts and worklists of some caseloads, read at one moment."""

    snapshot: Snapshot
    suggestions: list[Suggestion]
    contacts: list[Contact]
    worklists: dict[str, RunWorklist]
    policy: Policy

    @classmethod
    def read(cls, snapshot: Snapshot, run: str | None = None, tutor: str | None = None) -> CurrentCasework:
        """Read everything or, if they are given, only what concerns a `run` and a `tutor`."""
        assert snapshot.casework is not None
        build, suggestions, contacts = snapshot.manifest["history"], [], []
        with snapshot.casework.reading() as database:
            if tutor is None or tutor == NO_TUTOR:
                suggestions = read_suggestions(database, build, run, tutor)
                contacts = read_contacts(database, run=run)
            else:
                for id_, pseudonyms in caseloads_of(snapshot, tutor).items():
                    if run in (None, id_):
                        suggestions += read_suggestions(database, build, id_, tutor)
                        contacts += contacts_of(database, id_, pseudonyms)
        policy = Policy.of(snapshot, snapshot.manifest)
        return cls(snapshot, suggestions, contacts, worklists(suggestions, contacts, policy), policy)

    def triples(self, pseudonym: str | None = None, actions_in: Graph | None = None) -> Iterator[Quad]:
        """The worklists, and everyone's or one student's contacts, with the actions that these snooze."""
        iris = self.snapshot.iris
        contacts = [contact for contact in self.contacts if pseudonym in (None, contact.pseudonym)]
        yield from describe_worklists(self.worklists, iris, pseudonym)
        yield from describe_contacts(contacts, iris, self.policy.as_of)
        yield from describe_snoozes(actions_in or self.snapshot, contacts, iris, self.policy)


def is_live(query: Query) -> bool:
    """A user's query of the same name may read anything, so it runs on the build's store."""
    return query.name in LIVE_QUERIES and query == shipped_queries("named")[query.name]


@once_per_object
def caseloads_of(snapshot: Snapshot, tutor: str) -> dict[str, list[str]]:
    """The pseudonyms of a tutor's students by run, with those who have left and those of finished runs."""
    caseloads = {}
    enrolments = snapshot.subjects(LAKB.tutor, Literal(tutor))
    # The IRIs of a run's enrolments differ only in their pseudonyms, so the run is looked up once.
    for _, (first, *rest) in groupby(enrolments, key=lambda node: node.value[:-PSEUDONYM_LENGTH]):
        run = snapshot.one(snapshot.one(first, LAKB.inRun), LAKB.runId).value
        caseloads[run] = [pseudonym_in(node.value) for node in (first, *rest)]
    return dict(sorted(caseloads.items()))


def check_tutor(snapshot: Snapshot, tutor: str) -> None:
    """Refuse a name that is nobody's tutor, since its empty list would pass for good news."""
    if not caseloads_of(snapshot, tutor):
        raise LakbError(f"No student has a tutor called {tutor!r}. `lakb query caseloads` lists the tutors.")


def runs_asked_about(
    snapshot: Snapshot, run: str | None, student: str | None, tutor: str | None
) -> list[str]:
    """The ids of the runs that a query with these parameters can give rows of."""
    if run is not None:
        return [snapshot.run_id(run)]
    if student is not None:
        return list(snapshot.enrolments(snapshot.person(student)))
    return list(caseloads_of(snapshot, user_name(tutor)) if tutor else snapshot.runs)


def store_for(
    snapshot: Snapshot, query: str, run: str | None, student: str | None, tutor: str | None = None
) -> Store:
    """A store with all that one of the LIVE_QUERIES reads, for a run, a student and a tutor if they are given."""
    if tutor is not None:
        check_tutor(snapshot, tutor)
    runs: Sequence[str | None] = [run] if student is None else runs_asked_about(snapshot, run, student, tutor)
    caseworks, iris = [CurrentCasework.read(snapshot, id_, tutor) for id_ in runs], snapshot.iris
    pseudonym = student and pseudonym_in(snapshot.person(student).value)
    if student is not None:
        enrolments = snapshot.subjects(LAKB.person, snapshot.person(student))
    elif query == "actions" and tutor is not None:
        enrolments = snapshot.subjects(LAKB.tutor, Literal(tutor))
    elif query == "actions":
        enrolments = _enrolments_with_actions(snapshot, run)
    else:
        (current,) = caseworks
        contacted = {(contact.run, contact.pseudonym) for contact in current.contacts}
        places = listed_in(current.worklists) if query == "worklist" else contacted
        enrolments = [NamedNode(iris.enrolment(*place)) for place in places]
    store = Store()
    for template in [_STUDENTS] if query == "log" else [_STUDENTS, _ACTIONS]:
        _copy(snapshot, template.format(enrolments=" ".join(map(str, enrolments))), store)
    store.extend([quad for each in caseworks for quad in each.triples(pseudonym, actions_in=Graph(store))])
    for link, name in _LOOKED_UP:
        nodes = {quad.object for quad in store.quads_for_pattern(None, link, None)}
        store.extend(_statements(snapshot, nodes, name))
    return store


def casework_graph(snapshot: Snapshot, runs: Iterable[str | None], pseudonym: str | None = None) -> Graph:
    """The graph in which to look up contacts, snoozes and places on worklists. An export holds its own.

    Args:
        snapshot: The build.
        runs: The runs that are wanted. None stands for all.
        pseudonym: Only this student's.
    """
    if snapshot.casework is None:
        return snapshot
    store = Store()
    for run in runs:
        store.extend(CurrentCasework.read(snapshot, run).triples(pseudonym))
    return Graph(store)


def _enrolments_with_actions(snapshot: Snapshot, run: str | None) -> list[Any]:
    if run is None:
        pattern = "?a a lakb:Action ; lakb:about ?e"
    else:
        pattern = f"?e lakb:inRun {snapshot.run(run)} LATERAL {{ ?a lakb:about ?e LATERAL {{ ?a lakb:action ?kind }} }}"
    found: Any = snapshot.store.query(f"SELECT DISTINCT ?e {{ {pattern} }}", prefixes=PREFIXES)
    return [enrolment for (enrolment,) in found]


def _copy(snapshot: Snapshot, construct: str, store: Store) -> None:
    triples: Any = snapshot.store.query(construct, prefixes=PREFIXES)
    store.load(triples.serialize(format=RdfFormat.N_TRIPLES), RdfFormat.N_TRIPLES, lenient=True)


def _statements(snapshot: Snapshot, nodes: Iterable[Any], predicate: NamedNode) -> Iterator[Quad]:
    for node in nodes:
        yield from (Quad(node, predicate, value) for value in snapshot.objects(node, predicate))
