"""Compile each SHACL rule into one query over the whole graph.

SHACL runs a rule once for each focus node, with `$this` bound beforehand. A LATERAL join of the targets with
the rule's pattern means the same, and lets the engine do it in one pass.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby

from pyoxigraph import BlankNode, Literal, NamedNode, Store

from lakb.errors import LakbError
from lakb.ontology import Ontology
from lakb.ontology.graph import Graph, Term
from lakb.ontology.outline import Clause
from lakb.ontology.sparql import Sparql, refuse_service
from lakb.ontology.terms import OWL, PREFIXES, RDF, RDFS, SH, short

_PATH_MARKS = {SH.zeroOrMorePath: "*", SH.oneOrMorePath: "+", SH.zeroOrOnePath: "?"}


@dataclass(frozen=True)
class Rule:
    shape: Term
    name: str
    order: tuple[float, float]
    prologue: str
    template: str
    pattern: str
    targets: str
    """A pattern that binds `?this` to each focus node."""
    conditions: tuple[Term, ...]
    subqueries: tuple[str, ...]
    """The patterns of its subqueries."""
    aggregates: bool
    reads_anything: bool
    """It can match more than the properties and classes that it names."""
    any_value: frozenset[str] = field(compare=False)
    """The properties that it matches with values that it does not name."""
    iris_read: frozenset[str] = field(compare=False)
    iris_written: frozenset[str] = field(compare=False)
    own: bool = False
    """It comes from a user's file."""

    def query(self, targets: str | None = None, form: str | None = None) -> str:
        """The rule for all its targets, or for those given; as a CONSTRUCT, unless `form` says otherwise."""
        form = form or f"CONSTRUCT {self.template}"
        return f"{self.prologue}\n{form} WHERE {{ {targets or self.targets} LATERAL {self.pattern} }}"

    def reads(self) -> set[str]:
        """The IRIs in its targets and pattern."""
        return set(self.iris_read)

    def writes(self) -> set[str]:
        """The IRIs in its template."""
        return set(self.iris_written)


def compile_rules(ontology: Ontology) -> list[Rule]:
    """The active rules, in their order."""
    rules = []
    for shape, node in ontology.links(SH.rule):
        if Literal(True) in (ontology.one(shape, SH.deactivated), ontology.one(node, SH.deactivated)):
            continue
        file = ontology.file_of(node) or ontology.file_of(shape)
        try:
            rule = compile_rule(ontology, shape, node)
            Store().query(rule.query(), prefixes=PREFIXES)
        except (LakbError, SyntaxError) as error:
            raise LakbError(f"{f'{file}: ' if file else ''}rule {ontology.label(shape)!r}: {error}") from None
        rules.append(replace(rule, own=bool(file)))
    rules.sort(key=lambda rule: (rule.order, str(rule.shape), rule.query()))
    return [
        rule for _, tied in groupby(rules, lambda rule: rule.order) for rule in _producers_first(list(tied))
    ]


def compile_rule(graph: Graph, shape: Term, node: Term) -> Rule:
    """One of a shape's rules, which is the `node` that `sh:rule` links to in the `graph`."""
    query = _construct(graph, node)
    targets, selects = _targets(graph, shape)
    outline, prologue = query.outline, "".join(map(_prologue, [*selects, query]))
    for select in selects:
        if Sparql(prologue + select.text[select.outline.start :]).used() != select.used():
            raise LakbError("its sh:target and its sh:construct give one prefix two meanings.")
    conditions = [
        item
        for condition in graph.objects(node, SH.condition)
        for item in (graph.items(condition) if graph.one(condition, RDF.first) else [condition])
    ]
    linked = {
        term.value
        for kind in (SH.targetSubjectsOf, SH.targetObjectsOf)
        for term in graph.objects(shape, kind)
    }
    queries = [query, *selects]
    any_value = linked.union(*(each.iris(each.outline.any_value) for each in queries))
    classes = {term.value for term in target_classes(graph, shape)}
    pattern, *subqueries = _patterns(query)
    rule = Rule(
        shape,
        graph.label(shape),
        (_order(graph, shape), _order(graph, node)),
        prologue,
        query.part(*outline.template or (0, 0)),
        pattern,
        targets,
        tuple(conditions),
        tuple(subqueries),
        aggregates="aggregate" in outline.features,
        reads_anything=bool(conditions)
        or RDF.type.value in any_value
        or any("any property" in each.outline.features for each in queries),
        any_value=frozenset(any_value),
        iris_read=frozenset(
            {RDF.type.value}.union(linked, classes, *(q.iris(q.outline.names) for q in queries))
        ),
        iris_written=frozenset(query.iris(outline.template_names)),
    )
    refuse_service(rule.query(), PREFIXES)
    return rule


def target_classes(graph: Graph, shape: Term) -> list[Term]:
    """The classes whose members a shape targets. A shape that is a class targets its own."""
    is_class = {RDFS.Class, OWL.Class} & set(graph.objects(shape, RDF.type))
    return graph.objects(shape, SH.targetClass) + [shape] * bool(is_class)


def query_of(graph: Graph, node: Term, text: str, name: str) -> Sparql:
    """The checked query `text`, with the prefixes that `node` declares in the `graph`. Errors call it `name`."""
    owners = {
        owner for start in graph.objects(node, SH.prefixes) for owner in graph.closure(start, OWL.imports)
    }
    prefixes = {}
    for declared in (
        declared for owner in sorted(owners, key=str) for declared in graph.objects(owner, SH.declare)
    ):
        prefix, namespace = graph.text(declared, SH.prefix) or "", graph.text(declared, SH.namespace) or ""
        if not re.fullmatch(r"[\w.-]*", prefix) or not re.fullmatch(r"\w[\w+.-]*:[^<>\s]*", namespace):
            raise LakbError(f"sh:declare needs a prefix and an IRI, and has {prefix!r} and {namespace!r}.")
        prefixes[prefix] = namespace
    with (query := Sparql(text, prefixes)).faults_named(name):
        query.parse()
        query.used()
    return query


def _producers_first(rules: list[Rule]) -> list[Rule]:
    """SHACL leaves the order of tied rules open. Here one that reads another's results waits for them."""

    def waits(rule: Rule) -> bool:
        read = rule.iris_read - {RDF.type.value}
        return any(other is not rule and not read.isdisjoint(other.iris_written) for other in rules)

    ordered = []
    while rules:
        ordered.append(rules.pop(next((place for place, rule in enumerate(rules) if not waits(rule)), 0)))
    return ordered


def _construct(graph: Graph, node: Term) -> Sparql:
    if not (text := graph.text(node, SH.construct)):
        if not all(parts := [graph.one(node, SH[part]) for part in ("subject", "predicate", "object")]):
            raise LakbError("it needs sh:construct, or sh:subject, sh:predicate and sh:object.")
        # Constants go into the template, where they count as written and not as read.
        terms, steps = [], []
        for part, variable in zip(parts, ("?s", "?p", "?o"), strict=True):
            constant = isinstance(part, NamedNode) and part != SH.this
            terms.append(str(part) if constant else variable)
            steps.append("" if constant else _node_expression(graph, part, variable))
        text = f"CONSTRUCT {{ {' '.join(terms)} }} WHERE {{ {' '.join(steps)} }}"
    query = query_of(graph, node, text, "sh:construct")
    outline = query.outline
    if not outline.template:
        raise LakbError("sh:construct must be a query of the form CONSTRUCT { ... } WHERE { ... }.")
    for keyword, instead in (
        ("MINUS", "Use FILTER NOT EXISTS."),
        ("FROM", "There is only the default graph."),
    ):
        if keyword in outline.features:
            raise LakbError(f"SHACL does not allow {keyword} in a rule. {instead}")
    if "GROUP BY" in outline.features:
        raise LakbError("put GROUP BY in a subquery that selects $this.")
    if any(sub.star is None and "this" not in sub.selected for sub in outline.clauses[1:]):
        raise LakbError("SHACL requires every subquery of a rule to select $this.")
    return query


def _prologue(query: Sparql) -> str:
    declared = (
        f"PREFIX {name}: <{iri}> " for name, iri in query.prefixes.items() if PREFIXES.get(name) != iri
    )
    return "".join(declared) + query.text[: query.outline.start]


def _patterns(query: Sparql) -> list[str]:
    """A rule's own pattern, then those of its subqueries.

    LATERAL reaches only the variables that a subquery selects, and `*` leaves out one that is only in a FILTER.
    """
    own, *subqueries = clauses = query.outline.clauses

    def all_variables(clause: Clause) -> str:
        inner = [
            other for other in clauses if clause.group and other.group and _holds(clause.group, other.group)
        ]
        names = dict.fromkeys(
            ["this", *clause.variables, *(name for each in inner for name in each.variables)]
        )
        return "".join(f" ?{name}" for name in names) + " "

    stars = [(sub.star, sub.star + 1, all_variables(sub)) for sub in subqueries if sub.star is not None]
    edits = [*stars, *query.lateral_optionals()]
    patterns = [query.part(*clause.group, edits) for clause in clauses if clause.group]
    if own.group and "modifiers" in query.outline.features:
        patterns[0] = (
            f"{{ SELECT{all_variables(own)}WHERE {query.part(own.group[0], len(query.text), edits)}\n}}"
        )
    return patterns


def _holds(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    return outer[0] <= inner[0] < outer[1]


def _order(graph: Graph, node: Term) -> float:
    try:
        return float(graph.text(node, SH.order) or 0)
    except ValueError:
        raise LakbError("sh:order must be a number.") from None


def _targets(graph: Graph, shape: Term) -> tuple[str, list[Sparql]]:
    """The pattern for a shape's targets, and the queries of those that are given in SPARQL."""
    selects = []
    for target in graph.objects(shape, SH.target):
        if not (text := graph.text(target, SH.select)):
            raise LakbError("sh:target is supported only as an sh:SPARQLTarget with sh:select.")
        selects.append(select := query_of(graph, target, text, "sh:target"))
        if "this" not in select.variables():
            raise LakbError("its sh:target must select ?this.")
    patterns = [
        *(f"?this a {target}" for target in target_classes(graph, shape)),
        *(f"VALUES ?this {{ {target} }}" for target in graph.objects(shape, SH.targetNode)),
        *(f"?this {target} []" for target in graph.objects(shape, SH.targetSubjectsOf)),
        *(f"[] {target} ?this" for target in graph.objects(shape, SH.targetObjectsOf)),
        *(select.part(select.outline.start, len(select.text)) + "\n" for select in selects),
    ]
    if not patterns:
        raise LakbError("it has no target, so it could never fire. Add sh:targetClass lakb:CurrentEnrolment.")
    return "{ SELECT DISTINCT ?this WHERE { { " + " } UNION { ".join(patterns) + " } } }", selects


def _node_expression(graph: Graph, node: Term, variable: str) -> str:
    if not isinstance(node, BlankNode):
        return f"BIND({'?this' if node == SH.this else node} AS {variable})"
    if path := graph.one(node, SH.path):
        start = _node_expression(graph, graph.one(node, SH.nodes) or SH.this, variable + "n")
        return f"{start} {variable}n {_path(graph, path)} {variable} ."
    used = ", ".join(short(quad.predicate.value) for quad in graph.store.quads_for_pattern(node, None, None))
    raise LakbError(f"a node expression with {used} is not supported. Write the rule with sh:construct.")


def _path(graph: Graph, node: Term) -> str:
    if not isinstance(node, BlankNode):
        return str(node)
    if inverse := graph.one(node, SH.inversePath):
        return f"^({_path(graph, inverse)})"
    for predicate, mark in _PATH_MARKS.items():
        if repeated := graph.one(node, predicate):
            return f"({_path(graph, repeated)}){mark}"
    alternatives = graph.one(node, SH.alternativePath)
    steps = (_path(graph, step) for step in graph.items(alternatives or node))
    return "(" + ("|" if alternatives else "/").join(steps) + ")"
