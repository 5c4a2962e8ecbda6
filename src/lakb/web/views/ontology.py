"""The terms of a build's ontology, which includes a user's own terms and rules."""

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, OWL, RDF, RDFS, SKOS, local_name, short
from lakb.queries.snapshot import Snapshot
from lakb.web.views.resource import display_term
from lakb.web.views.rows import Data, Row

KINDS = {
    OWL.Class: "Classes",
    OWL.ObjectProperty: "Links",
    OWL.DatatypeProperty: "Properties",
    OWL.AnnotationProperty: "Annotations",
    LAKB.ActionRule: "Action rules",
    LAKB.Threshold: "Thresholds",
}


def ontology_terms(snapshot: Snapshot) -> list[NamedNode]:
    """Everything that has a definition or is of one of the `KINDS`, apart from the institution's data."""
    base = snapshot.manifest["base_iri"]
    marked = [
        *snapshot.subjects(SKOS.definition),
        *(term for kind in KINDS for term in snapshot.subjects(RDF.type, kind)),
    ]
    return [t for t in dict.fromkeys(marked) if isinstance(t, NamedNode) and not t.value.startswith(base)]


def ontology(snapshot: Snapshot) -> Data:
    """The labelled terms in alphabetical order, in a section for each kind that has any."""
    header = NamedNode(LAKB.iri.rstrip("#"))
    sections: dict[str, list[Row]] = {title: [] for title in (*KINDS.values(), "Concepts")}
    for term in ontology_terms(snapshot):
        if term != header and snapshot.one(term, RDFS.label):
            kinds = snapshot.objects(term, RDF.type)
            title = next((KINDS[kind] for kind in KINDS if kind in kinds), "Concepts")
            sections[title].append(_term(snapshot, term))
    return {
        "sections": {
            title: sorted(terms, key=lambda term: term["name"].lower())
            for title, terms in sections.items()
            if terms
        }
    }


def _term(snapshot: Snapshot, term: NamedNode) -> Row:
    return {
        "name": short(term.value),
        "anchor": local_name(term.value) if term in LAKB else None,
        "link": display_term(snapshot, term).link,
        "label": snapshot.label(term),
        "definition": snapshot.text(term, SKOS.definition),
        "value": snapshot.text(term, RDF.value),
        "shareable": snapshot.text(term, LAKB.shareable) == "true",
    }
