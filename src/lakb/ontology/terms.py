"""The namespaces that lakb uses."""

import re
from decimal import Context, Decimal

from pyoxigraph import Literal, NamedNode

PREFIXES = {
    "lakb": "https://w3id.org/lakb#",
    "attr": "https://w3id.org/lakb/attribute#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sh": "http://www.w3.org/ns/shacl#",
    "prov": "http://www.w3.org/ns/prov#",
    "mls": "http://www.w3.org/ns/mls#",
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "void": "http://rdfs.org/ns/void#",
    "schema": "https://schema.org/",
    "vann": "http://purl.org/vocab/vann/",
}


class Namespace:
    """`LAKB.risk` and `LAKB["risk"]` are the term's node."""

    def __init__(self, prefix: str) -> None:
        self.iri = PREFIXES[prefix]

    def __getitem__(self, name: str) -> NamedNode:
        return NamedNode(self.iri + name)

    def __getattr__(self, name: str) -> NamedNode:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, term: object) -> bool:
        return isinstance(term, NamedNode) and term.value.startswith(self.iri)


LAKB, ATTR, RDF, RDFS, OWL, XSD, SKOS, SH, PROV, MLS, DCAT, DCTERMS, VOID, SCHEMA, VANN = map(
    Namespace, PREFIXES
)

WORKLIST_TERMS = (
    LAKB.worklistRank,
    LAKB.worklistStatus,
    LAKB.waiting,
    LAKB.caseloadRank,
    LAKB.caseloadWaiting,
    LAKB.snoozed,
    LAKB.unanswered,
)
"""The properties that depend on contacts, beside those of the log entries themselves."""
SLIP = 0.85
"""How alike two names must be, by difflib's ratio, for one to be taken as a slip for the other."""


def decimal_literal(text: str) -> Literal:
    """A number as an `xsd:decimal`, cut to the 18 places beyond which Oxigraph takes it for no number at all."""
    if not (number := Decimal(text)).is_finite() or number.adjusted() > 18:
        raise ValueError(text)
    wide = Context(prec=40)
    return Literal(
        f"{number.quantize(Decimal('1e-18'), context=wide).normalize(wide):f}", datatype=XSD.decimal
    )


def attribute_iri(name: str) -> str:
    """The property for a source's attribute. Its name is one that Turtle, SPARQL and RDF/XML can all write."""
    plain = "".join(char if char.isalpha() or char.isdecimal() else "_" for char in name)
    return ATTR.iri + (plain if plain[:1].isalpha() else "_" + plain)


def local_name(iri: str) -> str:
    return re.split(r"[#/]", iri)[-1]


def short(iri: str) -> str:
    """A prefixed name if the namespace is one of ours, else the IRI in angle brackets."""
    for prefix, namespace in PREFIXES.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri.removeprefix(namespace)}"
    return f"<{iri}>"
