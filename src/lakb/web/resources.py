"""Dereference the graph's resources and the ontology's terms, to HTML or RDF."""

from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

from pyoxigraph import BlankNode, NamedNode, Quad, serialize

from lakb.ontology.graph import Term
from lakb.ontology.terms import LAKB, PREFIXES, RDFS
from lakb.queries.access import seen_in_resource
from lakb.queries.linked import CONTEXT
from lakb.queries.snapshot import Snapshot
from lakb.web.calls import Call
from lakb.web.pages import JSON_LD, html
from lakb.web.replies import GRAPH_FORMATS, HTML, RefusedError, Reply, negotiate
from lakb.web.routing import not_found_on_error
from lakb.web.views import View
from lakb.web.views.ontology import ontology, ontology_terms
from lakb.web.views.resource import may_open, resource
from lakb.web.views.term_uses import rules_using


def by_path(snapshot: Snapshot, call: Call) -> Reply:
    """The resource whose IRI is the base with the rest of the `call`'s path, which keeps its percent signs."""
    return _describe(snapshot, snapshot.iris.base + call.raw_path.removeprefix("/id/"), call.accept)


def by_iri(snapshot: Snapshot, call: Call) -> Reply:
    return _describe(snapshot, call.parameters.get("iri", ""), call.accept)


def term(snapshot: Snapshot, call: Call) -> Reply:
    return _describe(snapshot, LAKB.iri + call.path_parameters["term"], call.accept)


def context(snapshot: Snapshot, call: Call) -> Reply:
    return Reply(CONTEXT.read_bytes(), JSON_LD)


def _describe(snapshot: Snapshot, iri: str, accept: str) -> Reply:
    """What is said about `iri`, in the format that the `accept` header asks for."""
    try:
        node = NamedNode(iri)
    except ValueError:
        raise RefusedError(HTTPStatus.NOT_FOUND, f"{iri!r} is not an IRI.") from None
    if not (may_open(snapshot, iri) and (quads := _description(snapshot, [node]))):
        raise RefusedError(HTTPStatus.NOT_FOUND, f"The knowledge base says nothing about <{iri}>.")
    if (chosen := negotiate(accept, [*GRAPH_FORMATS, HTML])) == HTML:
        data = resource(snapshot, node) | {"rules": rules_using(snapshot, node)}
        reply = html(snapshot, View("resource", data, snapshot.text(node, LAKB.runId)))
    else:
        reply = _rdf(quads, chosen)
    return replace(reply, seen=seen_in_resource(snapshot, node))


def describe_ontology(snapshot: Snapshot, call: Call) -> Reply:
    """The build's ontology, in the format that the `call` asks for."""
    if (chosen := negotiate(call.accept, [*GRAPH_FORMATS, HTML])) == HTML:
        with not_found_on_error():
            data = ontology(snapshot, call.parameters.get("topic"), call.parameters.get("q", ""))
        return html(snapshot, View("ontology", data))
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
