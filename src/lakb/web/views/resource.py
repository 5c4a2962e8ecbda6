"""Any resource of the graph, with what is said about it and what points to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pyoxigraph import BlankNode, NamedNode

from lakb.casework.users import Role
from lakb.ontology.graph import Term
from lakb.ontology.terms import LAKB, RDF, RDFS, local_name, short
from lakb.queries.snapshot import Snapshot
from lakb.web.links import address
from lakb.web.views.rows import Data

_PATH = re.compile(r"(?:(?!%2E)[\w%./~-])+", re.ASCII)
"""A URL path that a browser sends without normalising it."""
MAX_INCOMING = 50


@dataclass(frozen=True)
class DisplayTerm:
    """A term as a page shows it."""

    text: str
    link: str | None = None
    parts: tuple[tuple["DisplayTerm", "DisplayTerm"], ...] = ()
    """A blank node's properties and values."""


def resource(snapshot: Snapshot, node: NamedNode) -> Data:
    """The statements about `node`, the first of those that point to it, and the student that it is about."""
    person = snapshot.one(node, LAKB.person) or node
    pointing = snapshot.store.quads_for_pattern(None, None, node)
    incoming = list(
        islice((quad for quad in pointing if isinstance(quad.subject, NamedNode)), MAX_INCOMING + 1)
    )
    return {
        "iri": node.value,
        "name": display_term(snapshot, node).text,
        "statements": _statements(snapshot, node, {node}),
        "incoming": [
            (display_term(snapshot, q.subject), display_term(snapshot, q.predicate))
            for q in incoming[:MAX_INCOMING]
        ],
        "more": len(incoming) > MAX_INCOMING,
        "student": snapshot.text(person, LAKB.personId),
    }


def _statements(
    snapshot: Snapshot, node: Term, ancestors: set[Term]
) -> tuple[tuple[DisplayTerm, DisplayTerm], ...]:
    """The node's properties and values, with blank nodes nested. `ancestors` keeps a cycle from recursing."""

    def values(term: Term) -> Iterator[DisplayTerm]:
        if not isinstance(term, BlankNode) or term in ancestors:
            yield display_term(snapshot, term)
        elif snapshot.one(term, RDF.first):
            yield from (value for item in snapshot.items(term) for value in values(item))
        else:
            yield DisplayTerm("", parts=_statements(snapshot, term, ancestors | {term}))

    quads = sorted(
        snapshot.store.quads_for_pattern(node, None, None), key=lambda q: (q.predicate != RDF.type, str(q))
    )
    return tuple(
        (display_term(snapshot, quad.predicate), value) for quad in quads for value in values(quad.object)
    )


def may_open(snapshot: Snapshot, iri: str) -> bool:
    """Whether the reader may have `iri` described. Only an analyst goes beyond lakb's terms, runs and people.

    Any other node is the institution's, such as a source file or a statement in its own Turtle, and may name anyone.
    """
    places = (LAKB.iri, f"{snapshot.iris.base}run/", snapshot.iris.person(""))
    return iri.startswith(places) or snapshot.allows(Role.ANALYST)


def display_term(snapshot: Snapshot, term: Term) -> DisplayTerm:
    """The name of `term`, with a link if the server can describe it."""
    if not isinstance(term, NamedNode):
        return DisplayTerm("an unnamed node" if isinstance(term, BlankNode) else term.value)
    iri, base = term.value, snapshot.manifest["base_iri"]
    if iri.startswith(base):
        names = (
            snapshot.text(term, naming) for naming in (RDFS.label, LAKB.runId, LAKB.title, LAKB.personId)
        )
        tail = iri.removeprefix(base)
        link = f"/id/{tail}" if _PATH.fullmatch(tail) else address("resource", iri=iri)
        return DisplayTerm(next(filter(None, names), tail), link if may_open(snapshot, iri) else None)
    if not (may_open(snapshot, iri) and any(snapshot.store.quads_for_pattern(term, None, None))):
        return DisplayTerm(short(iri))
    plain = term in LAKB and iri.removeprefix(LAKB.iri).isalnum()
    return DisplayTerm(short(iri), f"/ontology/{local_name(iri)}" if plain else address("resource", iri=iri))
