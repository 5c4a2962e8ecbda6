"""Explain an action or a class: the rule or axiom, the facts that it matched, and where those came from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from lakb.ontology.graph import Term
from lakb.ontology.rules import Rule, compile_rule
from lakb.ontology.terms import LAKB, MLS, OWL, PREFIXES, PROV, RDF, RDFS, SH, SKOS
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot

MOST_FACTS = 24
MOST_SOLUTIONS = 1000
_STRUCTURE = {LAKB.inRun, LAKB.about, LAKB.person, LAKB.runId, LAKB.title, RDFS.label}
_INSIDE = (OWL.intersectionOf, OWL.unionOf, OWL.someValuesFrom, RDF.first, RDF.rest)

Fact = tuple[Term, NamedNode, Term]


class Explainer:
    """Keeps what it works out of a build's rules and axioms, which do not change."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.graph = snapshot
        self.rules_of = cache(self._rules_of)
        self.origin = cache(self._origin)
        self.asserted_in = cache(self._asserted_in)

    def of_action(self, action: NamedNode, enrolment: NamedNode) -> dict[str, Any]:
        shape = self.graph.one(action, LAKB.rule)
        facts = [fact for rule in self.rules_of(shape) for fact in self._matched(rule, enrolment, action)]
        return self._chain(shape, "rule", facts, enrolment)

    def of_class(self, kind: NamedNode, enrolment: NamedNode) -> dict[str, Any]:
        graph = self.graph
        narrower = [sub for sub in graph.subjects(RDFS.subClassOf, kind) if isinstance(sub, BlankNode)]
        axioms = [*graph.objects(kind, OWL.equivalentClass), *narrower, kind]
        if facts := [fact for axiom in axioms for fact in self._satisfying(axiom, enrolment, top=True)]:
            return self._chain(kind, "axiom", facts, enrolment)
        for shape in self._shapes_naming(kind):
            if facts := [
                fact for rule in self.rules_of(shape) for fact in self._matched(rule, enrolment, None)
            ]:
                return self._chain(shape, "rule", facts, enrolment)
        held = set(graph.objects(enrolment, RDF.type)) & set(graph.subjects(RDFS.subClassOf, kind))
        return self._chain(
            kind, "axiom", [(enrolment, RDF.type, sub) for sub in sorted(held, key=str)], enrolment
        )

    def _rules_of(self, shape: Term) -> list[tuple[Rule, set[NamedNode]]]:
        rules = [compile_rule(self.graph, shape, node) for node in self.graph.objects(shape, SH.rule)]
        return [(rule, set(map(NamedNode, rule.reads()))) for rule in rules]

    @cached_property
    def _shapes(self) -> list[Term]:
        return self.graph.subjects(SH.rule)

    def _shapes_naming(self, kind: NamedNode) -> Iterator[Term]:
        for shape in self._shapes:
            rules = self.rules_of(shape)
            if any(kind.value in rule.writes() or str(kind) in rule.pattern for rule, _ in rules):
                yield shape

    def _matched(self, compiled: tuple[Rule, set[NamedNode]], enrolment: Term, made: Term) -> Iterator[Fact]:
        """Run the rule for this student alone, and give the triples among the terms that it bound."""
        graph, (rule, named) = self.graph, compiled
        focus = f"{enrolment} {graph.one(enrolment, LAKB.person)} {graph.one(enrolment, LAKB.inRun)}"
        targets = f"VALUES ?this {{ {focus} }} LATERAL {rule.targets}"
        rows = self._solutions(rule, targets)
        if not (rows := [row for row in rows if made in row] or [row for row in rows if enrolment in row]):
            return
        # A subquery hides what it matched, so its pattern is run too.
        inner = (
            row
            for pattern in rule.subqueries
            for row in self._solutions(replace(rule, pattern=pattern), targets)
        )
        bound = {
            term
            for row in [*rows[:MOST_FACTS], *islice(inner, MOST_FACTS)]
            for term in row
            if term is not None
        }
        thresholds = {term for term in named if graph.one(term, RDF.value)}
        nodes = {term for term in bound if isinstance(term, NamedNode)} | {graph.one(enrolment, LAKB.inRun)}
        for subject in [
            enrolment,
            *sorted(nodes - {enrolment, made}, key=str),
            *sorted(thresholds - nodes, key=str),
        ]:
            for predicate in sorted(named - _STRUCTURE, key=str):
                values = graph.objects(subject, predicate)
                matched = [value for value in values if value in bound or value in named]
                for value in matched or (values if len(values) == 1 and predicate != RDF.type else []):
                    if value != LAKB.CurrentEnrolment:
                        yield subject, predicate, value

    def _solutions(self, rule: Rule, targets: str) -> list[list[Term]]:
        solutions = self.graph.matches(rule.query(targets, "SELECT *"), prefixes=PREFIXES)
        return list(islice(solutions, MOST_SOLUTIONS))

    def _satisfying(self, axiom: Term, node: Term, top: bool = False) -> Iterator[Fact]:
        """The node's values for the properties and classes in a class expression."""
        graph = self.graph
        if isinstance(axiom, NamedNode) and not top:
            if axiom != LAKB.Enrolment and axiom in graph.objects(node, RDF.type):
                yield node, RDF.type, axiom
        elif isinstance(term := graph.one(axiom, OWL.onProperty), NamedNode):
            wanted, filler = graph.one(axiom, OWL.hasValue), graph.one(axiom, OWL.someValuesFrom)
            for value in graph.objects(node, term):
                deeper = (
                    list(self._satisfying(filler, value)) if filler and not isinstance(value, Literal) else []
                )
                if deeper or value == wanted or (filler and isinstance(value, Literal)):
                    yield from [(node, term, value)] * (term not in _STRUCTURE) + deeper
        else:
            for part in (part for link in _INSIDE for part in graph.objects(axiom, link)):
                yield from self._satisfying(part, node)

    def _chain(self, cause: Term, kind: str, facts: list[Fact], enrolment: Term) -> dict[str, Any]:
        graph = self.graph
        distinct = list(dict.fromkeys(facts))[:MOST_FACTS]
        minings = [self._minings(*fact) for fact in distinct]
        return {
            "kind": kind,
            "iri": cause.value if isinstance(cause, NamedNode) else None,
            "name": graph.label(cause),
            "definition": graph.text(cause, SKOS.definition) or graph.text(cause, RDFS.comment),
            "facts": [
                {
                    "subject": None if subject == enrolment else self._name(subject),
                    "property": "is" if predicate == RDF.type else graph.label(predicate),
                    "term": _term_in(subject, predicate, value),
                    "value": value_of(value) if isinstance(value, Literal) else self._name(value),
                    "miners": [name for mining in found if (name := self.origin(mining)["miner"])],
                }
                for (subject, predicate, value), found in zip(distinct, minings, strict=True)
            ],
            "origins": [
                self.origin(node) for node in dict.fromkeys(node for found in minings for node in found)
            ],
        }

    def _minings(self, subject: Term, predicate: NamedNode, value: Term, depth: int = 0) -> list[Term]:
        """The miners' runs behind a fact. What comes straight from the records has the course run instead."""
        graph = self.graph
        if generators := graph.objects(subject, PROV.wasGeneratedBy):
            return generators
        if (shape := graph.one(subject, LAKB.rule)) and depth < 3:
            about = graph.one(subject, LAKB.about)
            causes = (
                (fact for rule in self.rules_of(shape) for fact in self._matched(rule, about, subject))
                if about
                else ()
            )
            return list(dict.fromkeys(node for fact in causes for node in self._minings(*fact, depth + 1)))
        run = subject if graph.one(subject, LAKB.runId) else graph.one(subject, LAKB.inRun)
        if predicate == RDF.type and depth < 3:
            axioms = graph.objects(value, OWL.equivalentClass)
            facts = (fact for axiom in axioms for fact in self._satisfying(axiom, subject, top=True))
            return list(dict.fromkeys(node for fact in facts for node in self._minings(*fact, depth + 1)))
        return [self.asserted_in(run).get(predicate, run)] if run else []

    def _asserted_in(self, run: NamedNode) -> dict[Term, Term]:
        query = f"SELECT ?m {{ ?m {LAKB.inRun} {run} ; a {LAKB.MinerRun} }} ORDER BY ?m"
        rows: Any = self.graph.store.query(query)
        minings = [node for (node,) in rows]
        return {term: node for node in minings for term in self.graph.objects(node, LAKB.asserts)}

    def _origin(self, node: NamedNode) -> dict[str, Any]:
        graph = self.graph
        miner, headline = graph.text(node, LAKB.miner), graph.one(node, LAKB.headline)
        reader = node if miner else self.asserted_in(node).get(LAKB.events, node)
        files = (
            graph.text(f, LAKB.fileName) or graph.text(f, LAKB.sha256)
            for used in graph.objects(reader, PROV.used)
            for f in graph.objects(used, PROV.wasDerivedFrom) or [used]
        )
        quality = headline and {
            "measure": graph.label(graph.one(headline, MLS.specifiedBy)),
            "value": value_of(graph.one(headline, MLS.hasValue)),
        }
        return {"miner": miner, "quality": quality, "sources": sorted(map(str, files))}

    def _name(self, node: Term) -> str:
        graph = self.graph
        if graph.one(node, LAKB.role):
            person, run = graph.one(node, LAKB.person), graph.one(node, LAKB.inRun)
            return f"{graph.text(person, LAKB.personId)} in {graph.text(run, LAKB.runId)}"
        names = (graph.text(node, term) for term in (RDFS.label, LAKB.runId, LAKB.title, LAKB.personId))
        kinds = [
            graph.label(kind)
            for kind in graph.objects(node, RDF.type)
            if kind in LAKB and kind != LAKB.Threshold
        ]
        return next(filter(None, [*names, *kinds]), graph.label(node))


def _term_in(subject: Term, predicate: NamedNode, value: Term) -> str:
    """The IRI of the term that a fact is about: its class, its threshold, or else its property."""
    term = {RDF.type: value, RDF.value: subject}.get(predicate)
    return (term if isinstance(term, NamedNode) else predicate).value
