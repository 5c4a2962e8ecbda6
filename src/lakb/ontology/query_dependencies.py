"""Whether a query can match triples whose property or class it does not name."""

from typing import Any

from lakb.ontology.terms import PREFIXES


def is_open_ended(query: str) -> bool:
    """Decided from rdflib's parse. What rdflib cannot parse counts as open."""
    from rdflib import RDF, URIRef
    from rdflib.paths import AlternativePath, InvPath, MulPath, SequencePath
    from rdflib.plugins.sparql import prepareQuery

    def path_is_open(path: Any) -> bool:
        if isinstance(path, AlternativePath | SequencePath):
            return any(map(path_is_open, path.args))
        if isinstance(path, InvPath):
            return path_is_open(path.arg)
        # A path of length zero matches every node of the graph.
        if isinstance(path, MulPath):
            return path.zero or path_is_open(path.path)
        return not isinstance(path, URIRef) or path == RDF.type

    def holds_open_triple(node: Any) -> bool:
        if isinstance(node, dict):
            flat = [term for triple in dict.get(node, "triples", ()) for term in triple]
            links = zip(flat[1::3], flat[2::3], strict=True)
            if any(path_is_open(p) and not (p == RDF.type and isinstance(o, URIRef)) for p, o in links):
                return True
            # The patterns under EXISTS are kept as attributes.
            return any(map(holds_open_triple, [*dict.values(node), *getattr(node, "__dict__", {}).values()]))
        return isinstance(node, list | tuple) and any(map(holds_open_triple, node))

    try:
        algebra = prepareQuery(query, initNs=PREFIXES).algebra
    except Exception:
        return True
    return holds_open_triple(algebra)
