"""Dereference the graph's resources and the ontology's terms, to HTML or RDF."""

from collections.abc import Iterable
from http import HTTPStatus

from pyoxigraph import BlankNode, NamedNode, Quad, serialize

from lakb.ontology.graph import Term
from lakb.ontology.terms import LAKB, PREFIXES, RDFS
from lakb.queries.snapshot import Snapshot
from lakb.web.pages import html
from lakb.web.replies import GRAPH_FORMATS, HTML, RefusedError, Reply, negotiate
from lakb.web.views import View
from lakb.web.views.ontology import ontology, ontology_terms
from lakb.web.views.resource import resource


def describe_resource(snapshot: Snapshot, iri: str, accept: str) -> Reply:
    """What is said about `iri`, in the format that the `accept` header asks for."""
    try:
        node = NamedNode(iri)
    except ValueError:
        raise RefusedError(HTTPStatus.NOT_FOUND, f"{iri!r} is not an IRI.") from None
    if not (quads := _description(snapshot, [node])):
        raise RefusedError(HTTPStatus.NOT_FOUND, f"The knowledge base says nothing about <{iri}>.")
    if (chosen := negotiate(accept, [*GRAPH_FORMATS, HTML])) != HTML:
        return _rdf(quads, chosen)
    view = View("resource", resource(snapshot, node), snapshot.text(node, LAKB.runId))
    return html(snapshot, view)


def describe_ontology(snapshot: Snapshot, accept: str) -> Reply:
    """The build's ontology, in the format that the `accept` header asks for."""
    if (chosen := negotiate(accept, [*GRAPH_FORMATS, HTML])) == HTML:
        return html(snapshot, View("ontology", ontology(snapshot)))
    axioms = [node for node in snapshot.subjects(RDFS.subClassOf) if isinstance(node, BlankNode)]
    return _rdf(_description(snapshot, [NamedNode(LAKB.iri), *ontology_terms(snapshot), *axioms]), chosen)


def _description(snapshot: Snapshot, nodes: Iterable[Term]) -> list[Quad]:
    """The nodes' concise bounded description: their statements, and those of the blank nodes in them."""
    waiting, quads = list(dict.fromkeys(nodes)), []
    seen = set(waiting)
    for node in waiting:
        for quad in sorted(snapshot.store.quads_for_pattern(node, None, None), key=str):
            quads.append(quad)
            if isinstance(quad.object, BlankNode) and quad.object not in seen:
                seen.add(quad.object)
                waiting.append(quad.object)
    return quads


def _rdf(quads: list[Quad], media_type: str) -> Reply:
    return Reply(serialize(quads, format=GRAPH_FORMATS[media_type], prefixes=PREFIXES) or b"", media_type)
