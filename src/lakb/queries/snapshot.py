"""One build, open for reading."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from lakb.casework.contacts import contacts_key, read_contacts
from lakb.casework.database import Casework
from lakb.casework.users import Role, User
from lakb.errors import LakbError, nearest
from lakb.kb.folder import Folder
from lakb.kb.names import Iris
from lakb.ontology import stored_knowledge
from lakb.ontology.graph import Graph
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import ATTR, LAKB, OWL, RDF, WORKLIST_TERMS, local_name
from lakb.ontology.unknown_terms import unknown_term
from lakb.queries.casework import LIVE_QUERIES, is_live, store_for
from lakb.queries.library import Query, named_queries, parse_query
from lakb.queries.results import Results, tabulated, value_of
from lakb.queries.untracked import COVERAGE, asks_who_has_not_opened, refuse_untracked
from lakb.text import user_name, xml_safe

MAX_COMPARED = 2000


class Snapshot(Graph):
    """A store that does not change, with the named queries and the casework that go with it.

    An export has no `casework`: its worklists are those in its own triples.
    """

    user: User | None = None
    """Who is reading, on a server. None stands for the folder's owner, who may see everything."""

    def __init__(
        self,
        store: Store,
        manifest: dict[str, Any],
        queries: Mapping[str, Query],
        casework: Casework | None = None,
        prefixes: Mapping[str, str] = {},
    ) -> None:
        super().__init__(store)
        self.prefixes = prefixes
        """Those that the user's own files declare, which any query may use."""
        self.manifest, self.queries, self.casework = manifest, queries, casework
        self.iris = Iris(manifest["base_iri"])

    @cached_property
    def runs(self) -> dict[str, NamedNode]:
        return dict(sorted((id_.value, run) for run, id_ in self.links(LAKB.runId)))

    def allows(self, role: Role, run: str | None = None) -> bool:
        """Whether the reader may open what needs `role`. In a `run`, whoever sees everyone counts as its lead."""
        return True

    def matches(self, query: str, **options: Any) -> Iterable[list[Any]]:
        """The rows of terms that a rule's SELECT `query` matches, given the store's `options`."""
        rows: Any = self.store.query(query, **options)
        return map(list, rows)

    def find(self, query: str) -> Query:
        """The query of that name, or with that text."""
        if query in self.queries:
            return self.queries[query]
        if re.fullmatch(r"[\w.-]*", query):
            hint = nearest(query, self.queries) or " `lakb query --list` shows the names."
            raise LakbError(f"There is no query called {query!r}.{hint}")
        return parse_query(query)

    def solve(self, query: str | Query, parameters: Mapping[str, Any] | None = None) -> Results:
        """Oxigraph's own results for a query, which cannot write and cannot reach the network."""
        query = self.find(query) if isinstance(query, str) else query
        terms = query.terms(parameters or {}, self.prefixes)
        for name in ("run", "student", "person"):
            if isinstance(term := terms.get(name), Literal):
                node = self.run(term.value) if name == "run" else self.person(term.value)
                terms[name] = self.one(node, LAKB.runId if name == "run" else LAKB.personId)
        if asks_who_has_not_opened(query):
            refuse_untracked(self, query, terms)
        store = self.store
        if self.casework and is_live(query):
            if "tutor" in terms:
                terms["tutor"] = Literal(user_name(terms["tutor"].value))
            given = (terms[name].value if name in terms else None for name in ("run", "student", "tutor"))
            store = store_for(self, query.name, *given)
        return Sparql(query.text, self.prefixes).run(store, terms, query.name)

    def rows(self, query: str | Query, /, **parameters: Any) -> list[dict[str, Any]]:
        columns, rows = tabulated(self.solve(query, parameters))
        return [dict(zip(columns, map(value_of, row), strict=True)) for row in rows]

    def notes_on(self, query: Query) -> list[str]:
        """What may make the query's answer other than its writer expects."""
        if is_live(query):
            return []
        coverage = [COVERAGE] if asks_who_has_not_opened(query) else []
        return [*self._unknown_terms(query), *self._contacts_unseen(query), *coverage]

    def _contacts_unseen(self, query: Query) -> list[str]:
        terms = {
            term.value
            for term in (*WORKLIST_TERMS, LAKB.LogEntry, LAKB.loggedFor, LAKB.staffNote, LAKB.takenOn)
        }
        if not self.casework or terms.isdisjoint(Sparql(query.text, self.prefixes).used()):
            return []
        with self.casework.reading() as database:
            if contacts_key(read_contacts(database)) == self.manifest.get("contacts"):
                return []
        return [
            f"This shows contacts as of the last build. The queries {', '.join(LIVE_QUERIES)} show them now."
        ]

    def _unknown_terms(self, query: Query) -> list[str]:
        """A sentence for each of the query's `lakb:` and `attr:` terms that does not exist, and so matches nothing."""
        named = Sparql(query.text, self.prefixes).used()
        ours = sorted(iri for iri in named if iri.startswith((LAKB.iri, ATTR.iri)) and local_name(iri))
        unknown = [iri for iri in ours if self.one(NamedNode(iri), RDF.type) is None]
        kinds = (OWL.Class, OWL.ObjectProperty, OWL.DatatypeProperty) if unknown else ()
        known = [term.value for kind in kinds for term in self.subjects(RDF.type, kind)]
        return [str(unknown_term(iri, known, query.name)) for iri in unknown]

    def run(self, run: str) -> NamedNode:
        """The node of the run with this id, in any letter case where that is unambiguous."""
        if exact := self.subjects(LAKB.runId, Literal(xml_safe(run))):
            return exact[0]
        if len(alike := [node for id_, node in self.runs.items() if id_.casefold() == run.casefold()]) == 1:
            return alike[0]
        if not self.allows(Role.ANALYST):
            raise LakbError(f"You have no run called {run!r}.{nearest(run, self.runs)}")
        hint = nearest(run, self.runs) or " `lakb query runs` lists them."
        raise LakbError(f"There is no run called {run!r}.{hint}")

    def run_id(self, run: str) -> str:
        """The run's id in its own letter case."""
        return self.one(self.run(run), LAKB.runId).value

    def enrolments(self, person: NamedNode, run: str | None = None) -> dict[str, NamedNode]:
        """A person's enrolments by run: all of them, or that in `run`, which they must have."""
        found = {
            self.one(self.one(node, LAKB.inRun), LAKB.runId).value: node
            for node in self.subjects(LAKB.person, person)
        }
        if run is None:
            return dict(sorted(found.items()))
        if not (
            alike := [run] if run in found else [id_ for id_ in found if id_.casefold() == run.casefold()]
        ):
            student = self.text(person, LAKB.personId)
            raise LakbError(f"{student} is not in {run!r}, but in {', '.join(sorted(found))}.")
        return {id_: found[id_] for id_ in alike}

    def people_with_id(self, id_: str) -> list[NamedNode]:
        """The person with exactly this id, or else all who have it in another letter case."""
        exact = self.subjects(LAKB.personId, Literal(xml_safe(id_)))
        return exact or self._people_by_folded_id.get(id_.strip().casefold(), [])

    @cached_property
    def _people_by_folded_id(self) -> dict[str, list[Any]]:
        people: dict[str, list[Any]] = {}
        quads: Any = self.store.quads_for_pattern(None, LAKB.personId, None)
        for quad in quads:
            people.setdefault(quad.object.value.casefold(), []).append(quad.subject)
        return people

    def person(self, person: str) -> NamedNode:
        """The node of the person with this id, in any letter case where that is unambiguous."""
        found = self.people_with_id(person)
        if len(found) == 1:
            return found[0]
        if found:
            spellings = " or ".join(sorted(repr(self.text(node, LAKB.personId)) for node in found))
            raise LakbError(f"The id {person!r} could be {spellings}. Give it in its own letter case.")
        ids = (id_.value for _, id_ in self.links(LAKB.personId))
        folded = person.casefold()
        # Comparing with every id of a university would take seconds.
        alike = sorted(
            ids,
            key=lambda id_: (id_.casefold()[:3] != folded[:3] and id_.casefold()[-3:] != folded[-3:], id_),
        )
        named = [self.one(e, LAKB.person) for e in self.subjects(LAKB.name, Literal(xml_safe(person)))]
        by_name = ", ".join(sorted({repr(self.text(node, LAKB.personId)) for node in named}))
        hint = f" That is the name of {by_name}." if by_name else nearest(person[:200], alike[:MAX_COMPARED])
        lack = "There is no student" if self.allows(Role.ANALYST) else "You have no student"
        raise LakbError(f"{lack} with the id {person!r}.{hint}")


def open_snapshot(folder: Folder, casework: Casework) -> Snapshot:
    """The current build, whether or not an erasure is pending. Readers use `KnowledgeBase`, which checks that."""
    manifest = folder.built()
    build = folder.build(manifest["build"])
    try:
        own, _ = stored_knowledge(build)
        store = Store.read_only(str(build / "store"))
        return Snapshot(store, manifest, named_queries(own.queries), casework, own.prefixes)
    except (OSError, RuntimeError, ValueError) as error:
        if folder.built() != manifest:
            return open_snapshot(folder, casework)
        raise LakbError(f"The store in {folder.path} is damaged ({error}). Run `lakb build`.") from None
