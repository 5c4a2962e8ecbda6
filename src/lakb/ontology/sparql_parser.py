"""Outline a query with rdflib's SPARQL grammar.

rdflib's parse tree gives the terms but not their places, and it has no way back to text that keeps a query's
meaning. So pyparsing is asked to report where each production matched, and queries are edited at those places.
"""

import importlib.util
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from urllib.parse import urljoin

import pyparsing
from rdflib import URIRef
from rdflib.plugins.sparql.parser import expandUnicodeEscapes
from rdflib.plugins.sparql.parserutils import Comp, CompValue, Param

from lakb.errors import LakbError
from lakb.ontology.outline import MAX_NESTING, Chain, Clause, Outline

_PRODUCTIONS = {
    "clause": ("SelectQuery", "ConstructQuery", "DescribeQuery", "AskQuery", "SubSelect"),
    "select": ("SelectClause",),
    "template": ("ConstructTemplate",),
    "where": ("WhereClause",),
    "optional": ("OptionalGraphPattern",),
    "group": ("GroupGraphPattern",),
    "bind": ("Bind",),
    "values": ("InlineData",),
    "sum": ("AdditiveExpression",),
    "product": ("MultiplicativeExpression",),
    "operand": ("UnaryExpression",),
    "call": ("BuiltInCall",),
    "brackets": ("TriplesNode", "TriplesNodePath", "Path"),
    "variable": ("Var",),
}
"""The productions whose places are needed, by kind. Of two that match the same text, the earlier holds the later."""
_FRAMES = 20_000
"""pyparsing recurses about 70 calls deep for each bracket, and 10 for each statement of a pattern."""
_MASK = "\u02ff"
"""A letter that stands in for the backslash of the escapes that the grammar lacks, so that no place moves."""
_SPACE = re.compile(r"(?:\s|#[^\r\n]*)*")

_lock = threading.Lock()
_matches: dict[tuple[int, int, str], Any] = {}


@dataclass(eq=False)
class _Match:
    kind: str
    start: int
    end: int
    parsed: Any
    parent: "_Match | None"
    children: list["_Match"] = field(default_factory=list)

    def child(self, kind: str) -> "_Match | None":
        return next((child for child in self.children if child.kind == kind), None)

    def ancestors(self) -> Iterator["_Match"]:
        match = self
        while match.parent:
            yield (match := match.parent)

    def within(self, *kinds: str) -> "_Match":
        return next(match for match in self.ancestors() if match.kind in kinds)


def parse_outline(text: str) -> Outline:
    """Raises SyntaxError if the grammar does not accept the text."""
    (prologue, query), matches = _parse(text)
    own = matches[0]
    clauses = {match: _clause(match) for match in matches if match.kind == "clause"}
    uses = []
    for match in matches:
        if match.kind == "variable":
            name, clause = str(match.parsed), clauses[match.within("clause")]
            if name not in clause.variables:
                clause.variables.append(name)
            if _is_out_of_reach(match) or clause.group is None:
                # Only BOUND takes a variable that is no operand.
                place = match.parent if match.parent and match.parent.kind == "call" else match
                uses.append((place.start, place.end, name, place is not match))

    name_of = partial(_name, _declarations(prologue))
    template = own.child("template")
    made = set(map(name_of, filter(_is_iri, _walk(query.pop("template", None)))))
    parts = list(_walk(query))
    any_value, any_property = _unnamed_matches(parts)
    features = {
        "MINUS": any(_is(part, "MinusGraphPattern") for part in parts),
        "FROM": "datasetClause" in query,
        "GROUP BY": "groupby" in query or "having" in query,
        "modifiers": any(key in query for key in ("orderby", "limitoffset", "valuesClause")),
        "aggregate": any(
            isinstance(part, CompValue) and part.name.startswith("Aggregate_") for part in parts
        ),
        "any property": any_property,
    }
    return Outline(
        own.start,
        (template.start, template.end) if template else None,
        list(clauses.values()),
        sorted(set(map(name_of, filter(_is_iri, parts)))),
        sorted(made),
        sorted(set(map(name_of, any_value))),
        [feature for feature, present in features.items() if present],
        uses,
        [*_fragile_products(matches, text), *_long_sums(matches)],
        [(match.start, match.end) for match in matches if match.kind == "optional" and _is_plain_join(match)],
    )


@cache
def _grammar() -> Any:
    """A private copy of rdflib's grammar, with what Oxigraph accepts beyond it."""
    spec: Any = importlib.util.find_spec("rdflib.plugins.sparql.parser")
    rules = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(rules)
    lateral = rules.Keyword("LATERAL") + Param("graph", rules.GroupGraphPattern)
    rules.GraphPatternNotTriples.append(Comp("Lateral", lateral))
    rules.BuiltInCall.append(Comp("Adjust", rules.Keyword("ADJUST") + Param("arg", rules.ExpressionList)))
    # In `lakb:risk?risk` the question mark starts a variable.
    rules.PathMod.exprs = [pyparsing.Regex(r"[*+]|\?(?!\w)").leave_whitespace()]
    for number in (rules.INTEGER_NEGATIVE, rules.DECIMAL_NEGATIVE, rules.DOUBLE_NEGATIVE):
        number.set_parse_action(lambda tokens: tokens[0])

    def record(kind: str, text: str, start: int, end: int, _: Any, tokens: Any, *__: Any) -> None:
        # Only a minus before the last step makes the order of a sum matter.
        if kind == "sum" and "-" not in (tokens[0].op or [])[:-1]:
            return
        space: Any = _SPACE.match(text, start)
        _matches[space.end(), end, kind] = tokens[0] if tokens else None

    def nothing(*_: Any) -> None:
        pass

    for kind, productions in _PRODUCTIONS.items():
        for production in productions:
            getattr(rules, production).set_debug_actions(nothing, partial(record, kind), nothing)
    return rules.Query.parse_with_tabs()


def _parse(text: str) -> tuple[Any, list[_Match]]:
    """rdflib's tree, and the productions that matched, in the order of the text."""
    masked = re.sub(
        r"\\(.)", lambda m: _MASK * 2 if m[1] in "'\"" else _MASK + m[1] if m[1] in "uU" else m[0], text
    )
    too_deep = LakbError(f"The query nests brackets more than {MAX_NESTING} deep, or has too long a pattern.")
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _FRAMES)
        try:
            tree = _grammar().parse_string(masked, parse_all=True)
            found = dict(_matches)
        except pyparsing.ParseBaseException as error:
            raise SyntaxError(f"error at {error.lineno}:{error.column}: lakb reads SPARQL 1.1") from None
        except RecursionError:
            raise too_deep from None
        finally:
            sys.setrecursionlimit(limit)
            _matches.clear()
    kinds, matches = list(_PRODUCTIONS), []
    holders: list[_Match] = []
    for start, end, kind in sorted(found, key=lambda key: (key[0], -key[1], kinds.index(key[2]))):
        while holders and holders[-1].end <= start:
            holders.pop()
        match = _Match(kind, start, end, found[start, end, kind], holders[-1] if holders else None)
        if match.parent:
            match.parent.children.append(match)
        holders.append(match)
        matches.append(match)
        if sum(map(_depth, holders)) > MAX_NESTING:
            raise too_deep
    return tree, matches


def _depth(match: _Match) -> int:
    """The brackets that a production adds. Each step of a chain will get a pair."""
    if match.kind in ("sum", "product"):
        return max(len(match.parsed.op or ()), 1)
    return match.kind in ("group", "brackets")


def _clause(match: _Match) -> Clause:
    where, select = match.child("where"), match.child("select")
    group = where and where.child("group")
    projection = match.parsed.projection or []
    binds = [child.parsed.var for child in (group.children if group else ()) if child.kind == "bind"]
    return Clause(
        (group.start, group.end) if group else None,
        [],
        [str(item.var or item.evar) for item in projection],
        [str(name) for name in [*binds, *(item.evar for item in projection)] if name],
        select.end - 1 if select and not projection else None,
        bool(group and group.child("clause")),
    )


def _is_out_of_reach(variable: _Match) -> bool:
    """Whether it is a use, not a declaration, and stands anywhere but directly in its clause's own pattern."""
    if variable.parent and variable.parent.kind in ("clause", "select", "bind", "values"):
        return False
    holder = variable.within("group", "clause", "template")
    return holder.kind != "template" and not (holder.parent and holder.parent.kind == "where")


def _is_plain_join(optional: _Match) -> bool:
    """Whether it joins several triples, perhaps filters them, and does nothing else."""
    parts = optional.parsed.graph.part or []
    inside = list(_walk(parts))
    return (
        all(_is(part, "TriplesBlock") or _is(part, "Filter") for part in parts)
        and not any(_is(part, "GroupGraphPatternSub") or _is(part, "SubSelect") for part in inside)
        and not any(_is(part, "PathElt") and part.mod for part in inside)
        and sum(_is(part, "PathElt") for part in inside) > 1
    )


def _long_sums(matches: list[_Match]) -> Iterator[Chain]:
    for match in matches:
        if match.kind == "sum":
            signed = zip(["+", *match.parsed.op], match.children, strict=True)
            yield match.start, match.end, [(sign, term.start, term.end) for sign, term in signed]


def _fragile_products(matches: list[_Match], text: str) -> list[Chain]:
    products, absorbed = [], set()

    def operands(product: _Match) -> Iterator[tuple[str, int, int]]:
        for sign, operand in zip(["*", *(product.parsed.op or ())], product.children, strict=True):
            inner = operand.children[0] if len(operand.children) == 1 else operand
            around = text[operand.start : inner.start] + text[inner.end : operand.end]
            # (a / b) * c is one chain.
            if sign == "*" and inner.kind == "product" and "".join(around.split()) == "()":
                absorbed.add(inner)
                yield from operands(inner)
            else:
                yield sign, operand.start, operand.end

    for match in matches:
        if match.kind == "product" and match.parsed.op and match not in absorbed:
            chain = list(operands(match))
            whole = [text[start:end].strip().isdigit() for _, start, end in chain]
            # One step with a whole number cannot fail.
            if len(chain) > 2 or not (whole[1] or (whole[0] and chain[1][0] == "*")):
                products.append((match.start, match.end, chain))
    return products


def _unnamed_matches(parts: list[Any]) -> tuple[list[Any], bool]:
    """The properties that are matched with any value, and whether triples of any property can match."""
    any_value, any_property = [], False
    for block in (part for part in parts if _is(part, "TriplesBlock")):
        terms = [term for triples in block.triples for term in triples]
        for path, value in zip(terms[1::3], terms[2::3], strict=True):
            steps = list(_walk(path))
            # A path of length zero matches every node of the graph.
            any_property |= not any(map(_is_iri, steps)) or any(
                _is(step, "PathNegatedPropertySet") or (_is(step, "PathElt") and step.mod in ("*", "?"))
                for step in steps
            )
            iris = list(filter(_is_iri, steps))
            winding = any(_is(s, "PathEltOrInverse") or (_is(s, "PathElt") and s.mod) for s in steps)
            if len(iris) > 1 or winding or not _is_iri(value):
                any_value += iris
    return any_value, any_property


def _walk(tree: Any) -> Iterator[Any]:
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, list | pyparsing.ParseResults):
            pending.extend(part)
            continue
        yield part
        if isinstance(part, CompValue):
            pending.extend(dict.values(part))


def _is(part: Any, production: str) -> bool:
    return isinstance(part, CompValue) and part.name == production


def _is_iri(part: Any) -> bool:
    return isinstance(part, URIRef) or _is(part, "pname")


def _declarations(prologue: Any) -> dict[str | None, str]:
    """Each prefix's namespace, and under None the base."""
    declared: dict[str | None, str] = {}
    for line in prologue:
        declared[None if line.name == "Base" else line.prefix or ""] = _resolved(declared, line.iri)
    return declared


def _resolved(declared: dict[str | None, str], iri: str) -> str:
    if re.match(r"[a-zA-Z][\w+.-]*:", iri):
        return str(iri)
    # urljoin drops an empty fragment.
    path, mark, fragment = str(iri).partition("#")
    return urljoin(declared.get(None, "").partition("#")[0], path) + mark + fragment


def _name(declared: dict[str | None, str], term: Any) -> str:
    if isinstance(term, URIRef):
        name = f"<{_resolved(declared, term)}>"
    else:
        prefix, local = term.prefix or "", (term.localname or "").replace("\\", "")
        name = f"<{declared[prefix]}{local}>" if prefix in declared else f"{prefix}:{local}"
    return expandUnicodeEscapes(name.replace(_MASK, "\\"))
