"""The terms of a build's ontology, which includes a user's own terms and rules."""

from functools import cache

from pyoxigraph import NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology import HOME, parse_turtle
from lakb.ontology.graph import Term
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
CONCEPTS = "Concepts"
EXAMPLES = 3
TOPICS = {
    "own": "Your own terms and attributes",
    "backbone": "People, runs and materials",
    "actions": "Actions, worklists and contacts",
    "rules": "Rules and thresholds",
    "standing": "Standing in the class",
    "marks": "Marks and assessments",
    "risk": "Risk",
    "effects": "Whether contact helped",
    "activities": "Kinds of activity",
    "associations": "Association rules",
    "clusters": "Behaviour clusters",
    "decisions": "Decision rules",
    "graphs": "Statistics of graphs",
    "network": "The forum network",
    "styles": "Learning styles",
}
"""Titles by the name of the topic, in the order in which they are shown. The other topics follow under their names."""


def ontology_terms(snapshot: Snapshot) -> list[NamedNode]:
    """Everything that has a definition or is of one of the `KINDS`, apart from the institution's data."""
    base = snapshot.manifest["base_iri"]
    marked = [
        *snapshot.subjects(SKOS.definition),
        *(term for kind in KINDS for term in snapshot.subjects(RDF.type, kind)),
    ]
    return [t for t in dict.fromkeys(marked) if isinstance(t, NamedNode) and not t.value.startswith(base)]


def ontology(snapshot: Snapshot, topic: str | None = None, search: str = "") -> Data:
    """The topics of the ontology, and the terms that were asked for, by kind.

    Args:
        snapshot: The build.
        topic: Show the terms of the topic with this name.
        search: Show the terms whose name, label and definition together hold each of these words.
    """
    header = NamedNode(LAKB.iri.rstrip("#"))
    labelled = (
        term for term in ontology_terms(snapshot) if term != header and snapshot.one(term, RDFS.label)
    )
    terms = sorted((_term(snapshot, term) for term in labelled), key=lambda term: term["name"].lower())
    topics = {
        name: _topic(name, [term for term in terms if term["topic"] == name])
        for name in dict.fromkeys([*TOPICS, *sorted(term["topic"] for term in terms)])
    }
    if topic is not None and topic not in topics:
        raise LakbError(f"The ontology has no topic called {topic!r}.{nearest(topic, topics)}")
    words = search.casefold().split()
    shown = (
        [term for term in terms if _matches(term, words)]
        if words
        else topics[topic]["terms"]
        if topic
        else []
    )
    sections = {
        title: [term for term in shown if term["kind"] == title] for title in (*KINDS.values(), CONCEPTS)
    }
    names = (term["anchor"] for term in terms if term["anchor"])
    return {
        "topics": {name: each for name, each in topics.items() if each["terms"]},
        "title": topics[topic]["title"] if topic and not words else None,
        "search": search.strip(),
        "found": len(shown),
        "hint": nearest(search.strip().removeprefix("lakb:"), names) if words and not shown else "",
        "sections": {title: rows for title, rows in sections.items() if rows},
    }


def _topic(name: str, terms: list[Row]) -> Row:
    by_kind = sorted(terms, key=lambda term: term["kind"] not in (KINDS[OWL.Class], KINDS[LAKB.ActionRule]))
    examples = list(dict.fromkeys(term["label"] for term in by_kind))[:EXAMPLES]
    return {"title": TOPICS.get(name, name.capitalize()), "terms": terms, "examples": examples}


def _matches(term: Row, words: list[str]) -> bool:
    text = f"{term['name']} {term['label']} {term['definition'] or ''}".casefold()
    return all(word in text for word in words)


@cache
def _shipped_topics() -> dict[Term, str]:
    """The name of the vocabulary file that defines each term. lakb's other terms come with its rules."""
    return {
        quad.subject: file.stem
        for file in sorted((HOME / "vocabulary").glob("*.ttl"))
        for quad in parse_turtle(file.read_text(encoding="utf-8"), file.name)
        if quad.predicate == RDF.type
    }


def _term(snapshot: Snapshot, term: NamedNode) -> Row:
    kinds = snapshot.objects(term, RDF.type)
    return {
        "name": short(term.value),
        "topic": _shipped_topics().get(term, "rules" if term in LAKB else "own"),
        "kind": next((KINDS[kind] for kind in KINDS if kind in kinds), CONCEPTS),
        "anchor": local_name(term.value) if term in LAKB else None,
        "link": display_term(snapshot, term).link,
        "label": snapshot.label(term),
        "definition": snapshot.text(term, SKOS.definition),
        "value": snapshot.text(term, RDF.value),
        "shareable": snapshot.text(term, LAKB.shareable) == "true",
    }
