"""One build, open for reading."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from lakb.errors import LakbError, nearest
from lakb.ontology.graph import Graph
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import ATTR, LAKB, OWL, PREFIXES, RDF, local_name
from lakb.ontology.unknown_terms import unknown_term
from lakb.queries.library import Query, parse_query
from lakb.queries.results import Results, tabulated, value_of
from lakb.text import xml_safe

MAX_COMPARED = 2000


class Snapshot(Graph):
    """A store that does not change, with the named queries that go with it."""

    def __init__(self, store: Store, manifest: dict[str, Any], queries: Mapping[str, Query]) -> None:
        super().__init__(store)
        self.manifest, self.queries = manifest, queries

    @cached_property
    def runs(self) -> dict[str, NamedNode]:
        return dict(sorted((id_.value, run) for run, id_ in self.links(LAKB.runId)))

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
        terms = query.terms(parameters or {})
        for name, check in (("run", self.run), ("student", self.person), ("person", self.person)):
            if isinstance(term := terms.get(name), Literal):
                check(term.value)
        sparql = Sparql(query.text)
        with sparql.faults_named(query.name):
            # With parameters it is parsed as written first, so that errors are placed in the user's own text.
            sparql.parse() if terms else sparql.check()
            return self.store.query(sparql.bound(terms), prefixes=PREFIXES)

    def rows(self, query: str | Query, /, **parameters: Any) -> list[dict[str, Any]]:
        columns, rows = tabulated(self.solve(query, parameters))
        return [dict(zip(columns, map(value_of, row), strict=True)) for row in rows]

    def misspelt(self, query: Query) -> list[str]:
        """A sentence for each of the query's `lakb:` and `attr:` terms that does not exist, and so matches nothing."""
        named = Sparql(query.text).used()
        ours = sorted(iri for iri in named if iri.startswith((LAKB.iri, ATTR.iri)) and local_name(iri))
        unknown = [iri for iri in ours if self.one(NamedNode(iri), RDF.type) is None]
        kinds = (OWL.Class, OWL.ObjectProperty, OWL.DatatypeProperty) if unknown else ()
        known = [term.value for kind in kinds for term in self.subjects(RDF.type, kind)]
        return [str(unknown_term(iri, known, query.name)) for iri in unknown]

    def run(self, run: str) -> NamedNode:
        if run not in self.runs:
            hint = nearest(run, self.runs) or " `lakb query runs` lists them."
            raise LakbError(f"There is no run called {run!r}.{hint}")
        return self.runs[run]

    def person(self, person: str) -> NamedNode:
        """The node of the person with this id."""
        for node in self.subjects(LAKB.personId, Literal(xml_safe(person))):
            return node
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
        raise LakbError(f"There is no student with the id {person!r}.{hint}")
