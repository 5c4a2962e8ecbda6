"""Catch what would silently match nobody in a user's files: mistyped terms, and rules that would never run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pyoxigraph import NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology import Ontology, prefixes_in
from lakb.ontology.rules import Rule, query_of
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import (
    ATTR,
    LAKB,
    OWL,
    PREFIXES,
    RDF,
    RDFS,
    SH,
    SLIP,
    WORKLIST_TERMS,
    local_name,
    short,
)

_SWRL_RULE = NamedNode("http://www.w3.org/2003/11/swrl#Imp")
_AFTER_RULES = {term.value for term in (LAKB.rank, *WORKLIST_TERMS) if term != LAKB.snoozed}
_TO_PROPERTIES = (OWL.onProperty, RDFS.subPropertyOf, OWL.equivalentProperty, OWL.inverseOf)
_TO_CLASSES = (RDFS.subClassOf, OWL.equivalentClass, OWL.someValuesFrom, OWL.allValuesFrom, OWL.hasValue)
_IN_SHAPES = (
    SH.targetClass,
    SH.targetSubjectsOf,
    SH.targetObjectsOf,
    SH.path,
    SH["class"],
    SH.node,
    SH.property,
)


def check_terms(
    ontology: Ontology,
    rules: Sequence[Rule],
    queries: Mapping[str, str] = {},
    attributes: Iterable[str] | None = None,
) -> list[str]:
    """Refuse a term that nothing defines, in lakb's, the W3C's or the user's own namespaces.

    Args:
        ontology: With the user's files.
        rules: Its compiled rules.
        queries: The text of the user's queries, by file.
        attributes: The IRIs of the sources' attributes. Without them `attr:` terms are not checked.

    Returns:
        A note for each attribute that the sources lack. That is no fault: one file may serve other sources too.
    """
    if not ontology.own and not queries:
        return []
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

    matched = {file: _matched_in(file, ontology, rules) for file in ontology.own}
    prefixes = prefixes_in(ontology.texts, queries) if queries else {}
    for file, text in queries.items():
        with (query := Sparql(text, prefixes)).faults_named(file):
            query.parse()
            matched[file] = query.used()
    notes = []
    for file, iris in matched.items():
        quads: list[Any] = ontology.own.get(file, [])
        terms = (term for quad in quads if not _is_hint(quad, ontology, closed) for term in quad.triple)
        named = {term.value for term in terms if isinstance(term, NamedNode)}
        in_shapes = {quad.object.value for quad in quads if quad.predicate in _IN_SHAPES}
        for iri in sorted((iris | named) - known):
            if _namespace(iri) not in checked or re.fullmatch(r"(_\d+)?", local_name(iri)):
                continue
            place = next(
                (
                    each.place
                    for each in ontology.mentions
                    if each.term.value == iri and each.place.startswith(file)
                ),
                file,
            )
            # A shape may name a class or property of the user's that nothing has yet, and data may name anything.
            optional = iri.startswith(ATTR.iri) or not (iri in iris or _namespace(iri) in closed)
            if not optional or ((iri.startswith(ATTR.iri) or iri in in_shapes) and _is_slip(iri, known)):
                raise unknown_term(iri, known, place)
            if iri.startswith(ATTR.iri):
                notes.append(
                    f"{place}: no source has the column {local_name(iri)}, so nobody has a value for it."
                )
    for file in ontology.own:
        _refuse_what_would_not_run(file, ontology, rules)
    return notes


def unknown_term(iri: str, known: Iterable[str], where: str) -> LakbError:
    """The error for an `iri` that is not among the `known` ones, in the file or query `where`."""
    hint = nearest(local_name(iri), _siblings(iri, known))
    if iri.startswith(ATTR.iri):
        return LakbError(f"{where}: {short(iri)} is not a known term. No source has that column.{hint}")
    return LakbError(
        f"{where}: {short(iri)} is not a known term.{hint or ' If it is new, give it a type in Turtle.'}"
    )


def _matched_in(file: str, ontology: Ontology, rules: Sequence[Rule]) -> set[str]:
    """The IRIs that a file's rules, axioms and SPARQL constraints use."""
    used = set()
    quad: Any
    for quad in ontology.own[file]:
        if quad.predicate in (SH.select, SH.ask):
            used |= query_of(
                ontology, quad.subject, quad.object.value, f"{file}: {short(quad.predicate.value)}"
            ).used()
        elif quad.predicate in (OWL.intersectionOf, OWL.unionOf, OWL.propertyChainAxiom, OWL.members):
            used |= {item.value for item in ontology.items(quad.object) if isinstance(item, NamedNode)}
        elif quad.predicate in (SH.condition, *_TO_CLASSES, *_TO_PROPERTIES) and isinstance(
            quad.object, NamedNode
        ):
            used.add(quad.object.value)
    for rule in rules:
        if ontology.file_of(rule.shape) == file:
            used |= rule.reads() | rule.writes()
    return used


def _refuse_what_would_not_run(file: str, ontology: Ontology, rules: Sequence[Rule]) -> None:
    loaded = [*ontology.subjects(RDF.type), *(version for _, version in ontology.links(OWL.versionIRI))]
    importable = {iri.rstrip("#/") for iri in (*PREFIXES.values(), *(term.value for term in loaded))}
    read = {iri for rule in rules if ontology.file_of(rule.shape) == file for iri in rule.reads()}
    quad: Any
    for quad in ontology.own[file]:
        if quad.predicate == OWL.imports and quad.object.value.rstrip("#/") not in importable:
            raise LakbError(f"{file}: lakb fetches nothing, so give {quad.object} as a file of its own.")
        if quad.object == _SWRL_RULE:
            raise LakbError(f"{file}: lakb does not apply SWRL rules. Write a SHACL rule or a .rule file.")
        if quad.predicate in (SH.construct, SH.predicate) and not ontology.subjects(SH.rule, quad.subject):
            raise LakbError(
                f"{file}: no shape has {ontology.label(quad.subject)!r} as its sh:rule, so it would never run. "
                "Write: my:Shape a sh:NodeShape ; sh:targetClass ... ; sh:rule [ ... ] ."
            )
        if quad.predicate in _TO_PROPERTIES:
            read |= {quad.subject.value, quad.object.value}
        elif quad.predicate == OWL.propertyChainAxiom:
            read |= {step.value for step in ontology.items(quad.object)}
    for iri in sorted(read & _AFTER_RULES):
        raise LakbError(
            f"{file}: rules and axioms cannot use {short(iri)}, since it is worked out from their results. "
            "Use it in a query, such as `ranking` or `worklist`, or use lakb:behindRank or lakb:risk."
        )


def _is_hint(quad: Any, ontology: Ontology, closed: set[str]) -> bool:
    """Whether it links an instance to a shape, as some editors' data does. Validation ignores such a link."""
    kinds = ontology.objects(quad.subject, RDF.type) if quad.predicate in SH else []
    return (
        bool(kinds)
        and all(_namespace(kind.value) not in closed for kind in kinds)
        and SH.NodeShape in ontology.objects(quad.object, RDF.type)
    )


def _is_slip(iri: str, known: Iterable[str]) -> bool:
    """Names that differ only in their numbers are different names."""
    name = local_name(iri)
    others = (other for other in _siblings(iri, known) if re.sub(r"\d", "", other) != re.sub(r"\d", "", name))
    return bool(get_close_matches(name.casefold(), [other.casefold() for other in others], cutoff=SLIP))


def _siblings(iri: str, known: Iterable[str]) -> list[str]:
    return [local_name(other) for other in known if _namespace(other) == _namespace(iri)]


def _namespace(iri: str) -> str:
    return iri.removesuffix(local_name(iri))


def _standard_terms() -> set[str]:
    from rdflib import namespace

    vocabularies = (namespace.SH, namespace.OWL, namespace.RDFS, namespace.RDF, namespace.SKOS, namespace.XSD)
    # rdflib's lists leave out the names that are Python keywords.
    keywords = {SH[name].value for name in ("and", "class", "in", "not", "or", "this")}
    return {str(term) for vocabulary in vocabularies for term in dir(vocabulary)} | keywords
