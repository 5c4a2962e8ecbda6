"""Catch mistyped terms in a user's Turtle. RDF would take them for new terms, and a rule would match nobody."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyoxigraph import NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology import Ontology
from lakb.ontology.rules import Rule
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import ATTR, LAKB, OWL, RDF, SH, local_name, short


def check_terms(
    ontology: Ontology,
    rules: Sequence[Rule],
    queries: Mapping[str, str] = {},
    attributes: Iterable[str] | None = None,
) -> None:
    """Refuse a term that nothing defines, in lakb's, the W3C's or the user's own namespaces.

    `attributes` are the IRIs of the sources' attributes. Without them `attr:` terms are not checked.
    """
    if not ontology.own and not queries:
        return
    declared = {term.value for term in ontology.subjects(RDF.type) if isinstance(term, NamedNode)}
    own: list[Any] = [quad for quads in ontology.own.values() for quad in quads]
    stated = {t.value for q in own for t in (q.subject, q.predicate) if isinstance(t, NamedNode)}
    stated |= {q.object.value for q in own if q.predicate in (RDF.type, SH.predicate, SH.object)}
    stated |= {iri for rule in rules for iri in rule.writes()}
    standard = _standard_terms()
    closed = {_namespace(iri) for iri in standard} | {LAKB.iri, ATTR.iri}
    known = declared | standard | {iri for iri in stated if _namespace(iri) not in closed}
    known |= set(attributes or ())
    checked = closed | {_namespace(q.subject.value) for q in own if q.subject.value in declared}
    if attributes is None:
        checked.remove(ATTR.iri)

    used = {file: _used_in(file, ontology, rules, declared) for file in ontology.own}
    for file, text in queries.items():
        with (query := Sparql(text)).faults_named(file):
            query.parse()
        used[file] = query.used()
    for file, iris in used.items():
        for iri in sorted(iris - known):
            if _namespace(iri) in checked and local_name(iri):
                raise unknown_term(iri, known, file)


def _used_in(file: str, ontology: Ontology, rules: Sequence[Rule], declared: set[str]) -> set[str]:
    quads: list[Any] = ontology.own[file]
    used = {term.value for quad in quads for term in quad.triple if isinstance(term, NamedNode)}
    for quad in quads:
        if quad.predicate == OWL.imports and quad.object.value not in declared:
            raise LakbError(f"{file}: lakb fetches nothing, so give {quad.object} as a file of its own.")
        if quad.predicate in (SH.select, SH.ask):
            used |= Sparql(quad.object.value).used()
    for rule in rules:
        if ontology.file_of(rule.shape) == file:
            used |= rule.reads() | rule.writes()
    return used


def unknown_term(iri: str, known: Iterable[str], where: str) -> LakbError:
    siblings = [local_name(other) for other in known if _namespace(other) == _namespace(iri)]
    missing = (
        " No source has that column."
        if iri.startswith(ATTR.iri)
        else " If it is new, give it a type in Turtle."
    )
    return LakbError(
        f"{where}: {short(iri)} is not a known term.{nearest(local_name(iri), siblings) or missing}"
    )


def _namespace(iri: str) -> str:
    return iri.removesuffix(local_name(iri))


def _standard_terms() -> set[str]:
    from rdflib import namespace

    vocabularies = (namespace.SH, namespace.OWL, namespace.RDFS, namespace.RDF, namespace.SKOS)
    return {str(term) for vocabulary in vocabularies for term in dir(vocabulary)} | {SH.this.value}
