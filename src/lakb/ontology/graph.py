"""Walk a graph in an Oxigraph store."""

from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from lakb.errors import LakbError
from lakb.ontology.terms import RDF, RDFS, local_name

Term = Any
"""A pyoxigraph node or literal."""


class Graph:
    def __init__(self, store: Store) -> None:
        self.store = store

    def objects(self, subject: Term, predicate: NamedNode) -> list[Term]:
        if isinstance(subject, Literal):
            return []
        return sorted(
            (quad.object for quad in self.store.quads_for_pattern(subject, predicate, None)), key=str
        )

    def subjects(self, predicate: NamedNode, value: Term = None) -> list[Term]:
        return sorted(
            {quad.subject for quad in self.store.quads_for_pattern(None, predicate, value)}, key=str
        )

    def links(self, predicate: NamedNode) -> list[tuple[Term, Term]]:
        quads = self.store.quads_for_pattern(None, predicate, None)
        return sorted(((quad.subject, quad.object) for quad in quads), key=str)

    def one(self, subject: Term, predicate: NamedNode) -> Term:
        """The first value, or None."""
        return next(iter(self.objects(subject, predicate)), None)

    def text(self, subject: Term, predicate: NamedNode) -> str | None:
        value = self.one(subject, predicate)
        return None if value is None else value.value

    def label(self, term: Term) -> str:
        if isinstance(term, Literal):
            return term.value
        return self.text(term, RDFS.label) or local_name(term.value)

    def closure(self, start: Term, predicate: NamedNode) -> set[Term]:
        """A term, and all that any number of steps along a property reach from it."""
        reached = [start]
        for term in reached:
            reached += [other for other in self.objects(term, predicate) if other not in reached]
        return set(reached)

    def items(self, head: Term) -> list[Term]:
        """The members of an RDF list."""
        items, seen = [], set()
        while head != RDF.nil:
            if head is None or head in seen or (item := self.one(head, RDF.first)) is None:
                raise LakbError(
                    "An axiom or shape needs a list, written as ( a b c ), and has something else."
                )
            seen.add(head)
            items.append(item)
            head = self.one(head, RDF.rest)
        return items
