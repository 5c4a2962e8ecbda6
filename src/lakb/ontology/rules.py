"""Compile each SHACL rule into one query over the whole graph.

SHACL runs a rule once for each focus node, with `$this` bound beforehand. A LATERAL join of the targets with
the rule's pattern means the same, and lets the engine do it in one pass.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from pyoxigraph import BlankNode, Literal

from lakb.errors import LakbError
from lakb.ontology import Ontology
from lakb.ontology.graph import Graph, Term
from lakb.ontology.query_dependencies import is_open_ended
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import OWL, RDF, RDFS, SH, short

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
    reads_anything: bool = False
    """It can match more than the properties and classes that it names."""

    def query(self, targets: str | None = None, form: str | None = None) -> str:
        """The rule for all its targets, or for those given; as a CONSTRUCT, unless `form` says otherwise."""
        form = form or f"CONSTRUCT {self.template}"
        return f"{self.prologue}\n{form} WHERE {{ {targets or self.targets} LATERAL {self.pattern} }}"

    def reads(self) -> set[str]:
        """The IRIs in its targets and pattern."""
        query = Sparql(self.query())
        return query.iris(query.clauses[0].open, query.clauses[0].close)

    @cached_property
    def subqueries(self) -> list[str]:
        """The patterns of its subqueries."""
        query = Sparql(self.pattern)
        return [self.pattern[query.tokens[c.open].start : query.tokens[c.close].end] for c in query.clauses]

    def is_open_ended(self) -> bool:
        return bool(self.conditions) or is_open_ended(
            f"{self.prologue}\nASK {{ {self.targets} {self.pattern} }}"
        )

    def writes(self) -> set[str]:
        """The IRIs in its template."""
        query = Sparql(self.query())
        return query.iris(query.clauses[0].form, query.clauses[0].open)


def compile_rules(ontology: Ontology) -> list[Rule]:
    """The active rules, in their order."""
    rules = []
    for shape, node in ontology.links(SH.rule):
        if Literal(True) in (ontology.one(shape, SH.deactivated), ontology.one(node, SH.deactivated)):
            continue
        try:
            rule = compile_rule(ontology, shape, node)
            Sparql(rule.query()).parse()
            # The tests show that no shipped rule does, which spares every build the parsing.
            own = ontology.file_of(node) or ontology.file_of(shape)
            rules.append(replace(rule, reads_anything=bool(own) and rule.is_open_ended()))
        except (LakbError, SyntaxError) as error:
            file = ontology.file_of(shape)
            raise LakbError(f"{f'{file}: ' if file else ''}rule {ontology.label(shape)!r}: {error}") from None
    return sorted(rules, key=lambda rule: (rule.order, str(rule.shape), rule.query()))


def compile_rule(graph: Graph, shape: Term, node: Term) -> Rule:
    if construct := graph.text(node, SH.construct):
        prologue, template, pattern = _split(_declared_prefixes(graph, node) + construct)
    elif all(parts := [graph.one(node, SH[part]) for part in ("subject", "predicate", "object")]):
        steps = (_node_expression(graph, part, f"?{name}") for part, name in zip(parts, "spo", strict=True))
        prologue, template, pattern = "", "{ ?s ?p ?o }", "{ " + " ".join(steps) + " }"
    else:
        raise LakbError("it needs sh:construct, or sh:subject, sh:predicate and sh:object.")
    conditions = [
        item
        for condition in graph.objects(node, SH.condition)
        for item in (graph.items(condition) if graph.one(condition, RDF.first) else [condition])
    ]
    order = (_order(graph, shape), _order(graph, node))
    targets = _targets(graph, shape)
    return Rule(shape, graph.label(shape), order, prologue, template, pattern, targets, tuple(conditions))


def _order(graph: Graph, node: Term) -> float:
    try:
        return float(graph.text(node, SH.order) or 0)
    except ValueError:
        raise LakbError("sh:order must be a number.") from None


def _declared_prefixes(graph: Graph, node: Term) -> str:
    owners = graph.objects(node, SH.prefixes)
    for owner in owners:
        owners += [imported for imported in graph.objects(owner, OWL.imports) if imported not in owners]
    declarations = (declared for owner in owners for declared in graph.objects(owner, SH.declare))
    return "".join(
        f"PREFIX {graph.text(d, SH.prefix)}: <{graph.text(d, SH.namespace)}> " for d in declarations
    )


def _split(text: str) -> tuple[str, str, str]:
    """A CONSTRUCT query's prologue, template and pattern."""
    query = Sparql(text)
    with query.faults_named("sh:construct"):
        query.parse()
    tokens, (own, *subqueries) = query.tokens, query.clauses
    if tokens[own.form].keyword != "CONSTRUCT" or tokens[own.form + 1].keyword != "{":
        raise LakbError("sh:construct must be a query of the form CONSTRUCT { ... } WHERE { ... }.")
    for keyword, instead in (
        ("MINUS", "Use FILTER NOT EXISTS."),
        ("FROM", "There is only the default graph."),
    ):
        if any(token.keyword == keyword for token in tokens):
            raise LakbError(f"SHACL does not allow {keyword} in a rule. {instead}")
    for sub in subqueries:
        if "this" not in query.variables(sub.form, sub.open) and tokens[sub.form + 1].keyword != "*":
            raise LakbError("SHACL requires every subquery of a rule to select $this.")
    last = max(index for index in range(own.open) if tokens[index].keyword == "}")
    pattern = text[tokens[own.open].start :]
    if own.close < len(tokens) - 1:
        if any(token.keyword == "GROUP" for token in tokens[own.close :]):
            raise LakbError("put GROUP BY in a subquery that selects $this.")
        pattern = f"{{ SELECT * WHERE {pattern}\n}}"
    else:
        pattern = text[tokens[own.open].start : tokens[own.close].end]
    return text[: tokens[own.form].start], text[tokens[own.form + 1].start : tokens[last].end], pattern


def _targets(graph: Graph, shape: Term) -> str:
    classes = graph.objects(shape, SH.targetClass)
    if {RDFS.Class, OWL.Class} & set(graph.objects(shape, RDF.type)):
        classes.append(shape)
    patterns = [
        *(f"?this a {target}" for target in classes),
        *(f"VALUES ?this {{ {target} }}" for target in graph.objects(shape, SH.targetNode)),
        *(f"?this {target} []" for target in graph.objects(shape, SH.targetSubjectsOf)),
        *(f"[] {target} ?this" for target in graph.objects(shape, SH.targetObjectsOf)),
    ]
    if graph.one(shape, SH.target):
        raise LakbError(
            "sh:target is not supported. Use sh:targetClass, and narrow it in the rule's pattern."
        )
    if not patterns:
        raise LakbError("it has no target, so it could never fire. Add sh:targetClass lakb:CurrentEnrolment.")
    return "{ SELECT DISTINCT ?this WHERE { { " + " } UNION { ".join(patterns) + " } } }"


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
