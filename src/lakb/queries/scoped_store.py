"""A store with some nodes hidden: no lookup or query finds a statement that holds one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad, Store

from lakb.errors import LakbError
from lakb.ontology.graph import Term
from lakb.ontology.terms import LAKB
from lakb.ontology.tokens import Token, tokens_of

_IS_VISIBLE = NamedNode("urn:lakb:is-visible")
_SHOWN_REASON = NamedNode("urn:lakb:shown-reason")
_ANSWERS = {True: Literal(True), False: Literal(False)}
_VOCABULARY_PREFIXES = ("rdf:", "rdfs:", "skos:", "owl:")
"""Their properties link only terms of the ontology, so a path may repeat them."""


class ScopedStore:
    """The two ways of reading a `Store`, over only those statements whose subject and object are visible.

    Args:
        store: The whole store.
        is_visible: Whether the node with an IRI may be seen.
        subjects_of: Every visible subject that may have a property, or None where that is not known. It saves
            reading a whole institution's statements to find one class's.
        shown_reason: Given an action and its `lakb:reason`, what is shown as that. A reason may quote hidden nodes.
    """

    def __init__(
        self,
        store: Store,
        is_visible: Callable[[str], bool],
        subjects_of: Callable[[NamedNode], list[NamedNode] | None],
        shown_reason: Callable[[Term, Term], Term],
    ) -> None:
        self._store, self._is_visible, self._subjects_of = store, is_visible, subjects_of
        self._shown_reason = shown_reason

    def quads_for_pattern(self, subject: Term, predicate: Term, value: Term) -> Iterator[Quad]:
        if not (self._shows(subject) and self._shows(value)):
            return
        known = self._subjects_of(predicate) if subject is None and value is None else None
        for each in [subject] if known is None else known:
            for quad in self._store.quads_for_pattern(each, predicate, value):
                # The rare names are there for exports to withhold, since they may be students'.
                if quad.predicate == LAKB.rareName:
                    continue
                if (each or self._shows(quad.subject)) and self._shows(quad.object):
                    is_reason = quad.predicate == LAKB.reason
                    yield self._with_shown_reason(quad) if is_reason else quad

    def query(self, query: str, **options: Any) -> Any:
        functions: Any = {
            _IS_VISIBLE: lambda term: _ANSWERS[self._is_visible(term.value)],
            _SHOWN_REASON: self._shown_reason,
        }
        return self._store.query(with_filters(query), custom_functions=functions, **options)

    def matches(self, query: str, **options: Any) -> Iterator[list[Term]]:
        """The rows of a SELECT on the whole store, with None for each hidden node.

        This is for finding out what a rule matched, since the rule saw everything. Use the terms only to look
        statements up: a literal among them may be anyone's.
        """
        rows: Any = self._store.query(query, **options)
        return ([term if self._shows(term) else None for term in row] for row in rows)

    def _with_shown_reason(self, quad: Quad) -> Quad:
        return Quad(quad.subject, quad.predicate, self._shown_reason(quad.subject, quad.object))

    def _shows(self, term: Term) -> bool:
        return not isinstance(term, NamedNode) or self._is_visible(term.value)


@dataclass
class _Group:
    """A pair of braces in a query."""

    opening: int
    """The index of its first token in the output."""
    has_triples: bool
    """False for the rows of VALUES, a CONSTRUCT's template, and what stands around a subquery's pattern."""
    terms: dict[str, None] = field(default_factory=dict)
    expression_depth: int = 0
    subject: str | None = None
    """Of the statement that is being read."""
    in_path: bool = False
    """A path in that statement was written out, and so its subject must be repeated."""
    bindings: str = ""
    """What must follow that statement, to give its reason as it is shown."""


@lru_cache(256)
def with_filters(query: str) -> str:
    """The `query`, in which each group of patterns also tests that each of its nodes is visible.

    A path `a/b` is written out, so that the node in the middle is tested too. Any other form that passes
    through a node without naming it is refused.
    """
    tokens = tokens_of(query)
    output = [query[token.start : after.start] for token, after in pairwise(tokens)]
    output.append(query[tokens[-1].start :])
    groups, rows_follow = [_Group(0, has_triples=False)], False
    for index, token in enumerate(tokens):
        group = groups[-1]
        if token.keyword == "DESCRIBE":
            raise _unsupported(token)
        if token.keyword in ("VALUES", "CONSTRUCT"):
            rows_follow = True
        elif token.keyword == "{":
            groups.append(_Group(index, not rows_follow and tokens[index + 1].keyword != "SELECT"))
            rows_follow = False
        elif token.keyword == "}":
            output[group.opening] += "".join(
                f" FILTER (!isIRI({term}) || {_IS_VISIBLE}({term})) " for term in group.terms
            )
            output[index] = group.bindings + output[index]
            groups.pop()
            groups[-1].subject, groups[-1].in_path = None, False
        elif group.has_triples and not rows_follow:
            output[index] = _read_pattern(group, tokens, index) or output[index]
    return "".join(output)


def _read_pattern(group: _Group, tokens: list[Token], index: int) -> str | None:
    """Take note of one token among a group's patterns, and give the text that replaces it, if any."""
    before, token, after = tokens[index - 1 : index + 2]
    if token.keyword in ("FILTER", "BIND") or (token.keyword == "." and not _in_number(token, after)):
        bindings, group.bindings = group.bindings, ""
        group.subject, group.in_path = None, False
        return f" {bindings} {token.text} " if bindings else None
    if before.text in ("lakb:reason", str(LAKB.reason)) and not group.expression_depth:
        if token.kind != "variable" or after.keyword == "," or group.in_path:
            raise _unsupported(before)
        group.bindings += f" BIND ({_SHOWN_REASON}({group.subject}, ?stated_{index}) AS {token.text}) "
        return f" ?stated_{index} "
    if group.expression_depth or (token.keyword == "(" and group.subject is None):
        group.expression_depth += (token.keyword == "(") - (token.keyword == ")")
    elif token.kind in ("variable", "iri", "name") and not token.text.startswith("_:"):
        if group.subject is None and before.keyword == "FILTER":
            return None
        group.subject = group.subject or token.text
        # A prefixed name that is not a subject is a property or a term of the ontology.
        if token.kind != "name" or token.text == group.subject:
            group.terms[token.text] = None
    elif token.keyword == "/" and _is_plain_sequence(tokens, index):
        middle = f"?path_node_{index}"
        group.terms[middle], group.in_path = None, True
        return f" {middle} . {middle} "
    elif token.keyword == ";" and group.in_path and (after.kind != "mark" or after.keyword == "("):
        group.in_path = False
        return f" . {group.subject} " if after.keyword in ("", "A", "(") else None
    elif _passes_unnamed_node(before, token, after):
        raise _unsupported(token)
    return None


def _is_plain_sequence(tokens: list[Token], index: int) -> bool:
    """Whether the `/` at `index` stands between two properties, with no brackets or alternatives around them."""
    return {token.keyword for token in tokens[index - 2 : index + 3]}.isdisjoint("()|!?")


def _in_number(point: Token, after: Token) -> bool:
    return point.end == after.start and after.text[0].isdigit()


def _passes_unnamed_node(before: Token, token: Token, after: Token) -> bool:
    if token.keyword == "^":
        return "^" not in (before.keyword, after.keyword)
    if token.keyword in ("*", "+"):
        return not before.text.startswith(_VOCABULARY_PREFIXES)
    return token.keyword in ("/", "[") or token.text.startswith("_:")


def _unsupported(token: Token) -> LakbError:
    return LakbError(
        f"Only an analyst can run this query: its {token.text!r} passes a node without naming it."
    )
