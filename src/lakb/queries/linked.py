"""A student's profile as framed JSON-LD."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyoxigraph import NamedNode, Quad, RdfFormat, serialize

from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB, RDF, RDFS, WORKLIST_TERMS
from lakb.queries.casework import casework_graph
from lakb.queries.snapshot import Snapshot

CONTEXT = Path(__file__).with_name("context.jsonld")
_NAMING = (RDFS.label, LAKB.runId, LAKB.title)


def linked_profile(snapshot: Snapshot, student: str, run: str | None = None) -> dict[str, Any]:
    """The person, with their `enrolments`, and each one's `findings` and `log`. The context is inline."""
    from pyld import jsonld

    person = snapshot.person(student)
    quads = _statements(snapshot, person, snapshot.enrolments(person, run))
    text = (serialize(quads, format=RdfFormat.N_QUADS) or b"").decode()
    flat = jsonld.from_rdf(text, {"useNativeTypes": True})
    frame = json.loads(CONTEXT.read_bytes()) | {
        "id": person.value,
        "enrolments": {"findings": {}, "log": {}},
    }
    return jsonld.frame(flat, frame, {"embed": "@always", "omitDefault": True})


def _statements(snapshot: Snapshot, person: NamedNode, by_run: dict[str, NamedNode]) -> Iterator[Quad]:
    """All that is said of the student. What they point to gets only its name, so nobody else comes in."""
    casework, enrolments = casework_graph(snapshot, by_run, pseudonym_in(person.value)), by_run.values()
    own = [person, *enrolments, *(s for node in enrolments for s in snapshot.subjects(LAKB.about, node))]
    entries = [entry for node in enrolments for entry in casework.subjects(LAKB.loggedFor, node)]
    built = (quad for node in own for quad in snapshot.store.quads_for_pattern(node, None, None))
    current = (quad for node in own + entries for quad in casework.store.quads_for_pattern(node, None, None))
    quads = sorted({*current, *(quad for quad in built if quad.predicate not in WORKLIST_TERMS)}, key=str)
    yield from quads
    linked = {q.object for q in quads if isinstance(q.object, NamedNode) and q.predicate != RDF.type}
    for node in sorted(linked - set(own), key=str):
        for naming in _NAMING:
            yield from snapshot.store.quads_for_pattern(node, naming, None)
