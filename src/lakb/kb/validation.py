"""SHACL validation. This is the only module that knows which library does it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import shacl
from pyoxigraph import Literal, Quad, RdfFormat, Store, serialize

from lakb.errors import LakbError
from lakb.kb.triples import P, in_file
from lakb.ontology.graph import Graph
from lakb.ontology.rules import query_of
from lakb.ontology.terms import OWL, RDF, RDFS, SH, short

SHOWN = 10
_DECLARING = {RDF.type, OWL.imports, SH.prefixes, SH.declare, SH.prefix, SH.namespace}
_READING_ANYTHING = {SH.closed, SH.select, SH.ask, SH.expression, SH.entailment}


@dataclass(frozen=True)
class Violation:
    """One result of a validation. Nodes, paths and values are in N-Triples syntax."""

    node: str
    path: str | None
    value: str | None
    shape: str | None
    constraint: str
    severity: str
    message: str | None

    @property
    def problem(self) -> str:
        """What is wrong, in words that do not depend on the node."""
        path = re.sub(r"<([^>]*)>", lambda iri: short(iri[1]), self.path or "the node")
        words = re.sub(r"(?<!^)(?=[A-Z])", " ", self.constraint.removesuffix("ConstraintComponent")).lower()
        shape = f" of {short(self.shape[1:-1])}" if self.shape and self.shape.startswith("<") else ""
        return self.message or f"{path} breaks the {words} constraint{shape}"


@dataclass(frozen=True)
class Report:
    violations: list[Violation]
    turtle: str
    """The report as SHACL defines it."""

    @property
    def nodes_at_fault(self) -> set[str]:
        """Warnings and notes do not count."""
        return {
            violation.node for violation in self.violations if violation.severity not in ("Warning", "Info")
        }

    @property
    def conforms(self) -> bool:
        return not self.nodes_at_fault

    def __str__(self) -> str:
        kinds = Counter((violation.severity, violation.problem) for violation in self.violations)
        examples = {(violation.severity, violation.problem): violation for violation in self.violations}
        lines = ["The graph conforms to its shapes." if self.conforms else "The graph does not conform."]
        for (severity, problem), count in kinds.most_common(SHOWN):
            example = examples[severity, problem]
            value = f" has {example.value}" if example.value and example.value != example.node else ""
            lines += [f"{severity} ({count:,}): {problem}", f"    for example {example.node}{value}"]
        return "\n".join(lines + [f"... and {len(kinds) - SHOWN} more kinds."] * (len(kinds) > SHOWN))


def validate(graph: Path, shapes: Iterable[Quad]) -> Report:
    """Validate an N-Triples file."""
    try:
        quads = _prepared(list(shapes))
        text = (serialize(quads, format=RdfFormat.N_TRIPLES) or b"").decode()
        report = shacl.Shapes.from_turtle(text).validate_file(str(graph))
    except (ValueError, SyntaxError) as error:
        raise LakbError(f"The shapes cannot be applied: {error}") from None
    violations = [
        Violation(r.focus_node, r.path, r.value, r.root_shape, r.component, r.severity, r.message)
        for r in report.results
    ]
    return Report(sorted(violations, key=repr), report.serialize())


def _prepared(shapes: list[Any]) -> list[Quad]:
    """The shapes with their SPARQL checked and its arithmetic made safe, and with OWL classes as their own targets."""
    graph = Graph(Store())
    graph.store.extend(quad for quad in shapes if quad.predicate in _DECLARING)
    prepared = []
    for quad in shapes:
        if quad.predicate in (SH.select, SH.ask):
            query = query_of(graph, quad.subject, quad.object.value, short(quad.predicate.value))
            quad = Quad(quad.subject, quad.predicate, Literal(query.part(0, len(query.text))))
        elif quad.object in (SH.NodeShape, SH.PropertyShape) and OWL.Class in graph.objects(
            quad.subject, RDF.type
        ):
            prepared.append(Quad(quad.subject, SH.targetClass, quad.subject))
        prepared.append(quad)
    return prepared


def validate_triples(triples: pl.LazyFrame, shapes: Iterable[Quad], scratch: Path) -> Report:
    quads = list(shapes)
    with in_file(_read_by(quads, triples), scratch) as graph:
        return validate(graph, quads)


def _read_by(shapes: list[Quad], triples: pl.LazyFrame) -> pl.LazyFrame:
    """The triples that can bear on the result. SHACL Core reads only the properties that shapes name."""
    if any(quad.predicate in _READING_ANYTHING for quad in shapes):
        return triples
    named = {quad.object for quad in shapes if quad.predicate in SH or quad.predicate == RDF.first}
    return triples.filter(P.is_in([str(term) for term in {*named, RDF.type, RDFS.subClassOf}]))
