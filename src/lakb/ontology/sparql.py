"""Check a SPARQL query, fix its variables to values, and make its arithmetic safe for Oxigraph."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from lakb.errors import LakbError
from lakb.ontology.outline import MAX_NESTING, Outline, outline_of
from lakb.ontology.terms import PREFIXES, XSD

MAX_LENGTH = 1_000_000

Edit = tuple[int, int, Any]
"""A span of the text, and the text that replaces it or the operands of the sum or product that it holds."""
_NO_ARITHMETIC = re.compile(r"""<\w+://[^<>"'\s]*>|(?:SELECT|DISTINCT|\()\s*\*(?=\s*(?:[{)]|WHERE))""", re.I)
"""IRIs and `SELECT *`. A text with no `*` or `/` beside these needs no parsing to be run."""
_FLAT = re.compile(r"""\((?:[\w\s:.,^@+?$-]|(?!"{3})"[^"\\(\[{]*"|<\w+://[^<>"'()\[{\s]*>)*+\)""")
"""Brackets that surely close and hold no others, such as a row of VALUES."""
_UPDATE = re.compile(
    r"(\s|#.*|(BASE|PREFIX\s*\S*:)\s*<[^>]*>)*+(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)\b",
    re.I,
)


class Sparql:
    """The text of a query, with the `prefixes` that it may use undeclared, beside lakb's own."""

    def __init__(self, text: str, prefixes: Mapping[str, str] | None = None) -> None:
        if len(text) > MAX_LENGTH:
            raise LakbError(f"The query is longer than the limit of {MAX_LENGTH:,} characters.")
        self.text, self.prefixes = text, {**PREFIXES, **(prefixes or {})}

    @cached_property
    def outline(self) -> Outline:
        try:
            return outline_of(self.text)
        except SyntaxError:
            # Oxigraph says better what it expected.
            if not self._may_nest_deeply():
                self.parse()
            raise

    def check(self) -> None:
        """Refuse a query that nests too deeply or could reach the network. May raise SyntaxError."""
        if self._may_nest_deeply():
            outline_of(self.text)
        refuse_service(self.text, self.prefixes)

    def parse(self) -> None:
        """`check`, and raise SyntaxError whenever the query is malformed."""
        self.check()
        Store().query(self.text, prefixes=self.prefixes)

    def run(self, store: Store, values: Mapping[str, NamedNode | Literal], name: str = "The query") -> Any:
        """Oxigraph's results. The query cannot write and cannot reach the network.

        Args:
            store: Where to run it.
            values: The terms to which variables are fixed, by name.
            name: What errors call the query.
        """
        with self.faults_named(name):
            self.check()
            text = self.bound(values)
            try:
                return store.query(text, prefixes=self.prefixes)
            except SyntaxError:
                # A fault of the query as written is placed in the user's own text.
                self.parse()
                raise LakbError(f"{name} cannot take a value where it has ?{', ?'.join(values)}.") from None

    @contextmanager
    def faults_named(self, name: str) -> Iterator[None]:
        """Turn the engine's syntax errors into messages that show the place."""
        try:
            yield
        except RuntimeError as error:
            if "custom function" not in str(error):
                raise
            raise LakbError(f"{name} cannot be run. {error}: use SPARQL's own functions.") from None
        except (SyntaxError, UnicodeEncodeError) as error:
            raise LakbError(self._explained(error, name)) from None

    def used(self) -> set[str]:
        """The IRIs after the prologue."""
        return self.iris([*self.outline.names, *self.outline.template_names])

    def iris(self, names: Iterable[str]) -> set[str]:
        """The IRIs for which some of the outline's names stand."""
        found = set()
        for name in names:
            prefix, _, local = name.partition(":")
            if name.startswith("<"):
                found.add(name[1:-1])
            elif prefix in self.prefixes:
                found.add(self.prefixes[prefix] + local)
        return found

    def variables(self) -> set[str]:
        """The names of its variables."""
        return {name for clause in self.outline.clauses for name in clause.variables}

    def bound(self, values: Mapping[str, NamedNode | Literal], for_editing: bool = False) -> str:
        """The query as it would be with a term written in place of each variable, which it can still select.

        Args:
            values: The terms, by the variables' names.
            for_editing: Change nothing for Oxigraph's sake, so that a person or another store can read it.
        """
        if not values and not re.search(r"[*/]", _NO_ARITHMETIC.sub("", self.text)):
            return self.text
        edits = list(self._bindings(values))
        if not for_editing:
            edits += [*self.outline.chains, *(self.lateral_optionals() if values else ())]
        text = self._edited(0, len(self.text), sorted(edits, key=_position))
        # The text that is run is guarded, in case the two parsers read it differently.
        with suppress(SyntaxError):
            refuse_service(text, self.prefixes)
            return text
        self.parse()
        raise LakbError(f"The query cannot take a value where it has ?{', ?'.join(values)}.")

    def part(self, start: int, end: int, edits: Iterable[Edit] = ()) -> str:
        """A span of the text with safe arithmetic, and with more `edits`."""
        return self._edited(start, end, sorted([*edits, *self.outline.chains], key=_position))

    def lateral_optionals(self) -> Iterator[Edit]:
        """Edits that make Oxigraph look up an OPTIONAL for each row, where it would join over the whole store.

        That means the same, and is far quicker when the rows are one run's or one student's, as in a rule.
        """
        for start, end in self.outline.optional_joins:
            yield start, start + len("OPTIONAL"), "LATERAL { OPTIONAL"
            yield end - 1, end, "} }"

    def _bindings(self, values: Mapping[str, NamedNode | Literal]) -> Iterator[Edit]:
        """VALUES goes first in each clause, since Oxigraph joins in the order of the text.

        Nested groups, HAVING and the like cannot see it, so the term is written into them.
        """
        for clause in self.outline.clauses:
            names = [name for name in values if name in clause.variables]
            for name in set(names).intersection(clause.computed):
                raise LakbError(f"The query computes ?{name}, so it cannot be a parameter. Use a FILTER.")
            if names and clause.group:
                start, end = clause.group
                lines = "".join(f" VALUES ?{name} {{ {values[name]} }}" for name in names)
                yield start + 1, start + 1, lines + " {" * clause.only_subquery
                yield end - 1, end - 1, "} " * clause.only_subquery
        for start, end, name, tested in self.outline.uses:
            if name in values:
                yield start, end, "(true)" if tested else f" {values[name]} "

    def _edited(self, start: int, end: int, edits: list[Edit], in_doubles: bool = False) -> str:
        pieces, done = [], start
        for index in range(bisect_left(edits, start, key=lambda edit: edit[0]), len(edits)):
            first, last, new = edits[index]
            if first >= end:
                break
            if first >= done and last <= end:
                pieces += [self.text[done:first], self._replacement(new, edits, in_doubles)]
                done = last
        return "".join([*pieces, self.text[done:end]])

    def _replacement(self, new: Any, edits: list[Edit], in_doubles: bool) -> str:
        """A chain is bracketed from the left, since the SHACL library's engine reads `a - b - c` from the right.

        A product multiplies first, so that `1 / 3 * 3` is 1. Oxigraph gives an error for `0 / 2.5`, and where a
        decimal needs over 18 places. The product is then worked out in doubles, and rounded to 12 places to be rid
        of their noise, unless it is too large for that.
        """
        if isinstance(new, str):
            return new

        def chain(doubles: bool, start: str = "") -> str:
            text = start
            for sign, first, last in sorted(new, key=lambda operand: operand[0] == "/"):
                operand = self._edited(first, last, edits, doubles)
                text = f"({text} {sign} {operand})" if text else operand
            return text

        if new[0][0] == "+":
            return chain(in_doubles)
        rough = chain(True, "1e0")
        if in_doubles:
            return rough
        rounded = f"ROUND({XSD.decimal}(1e12 * {rough})) / 1000000000000"
        return f" COALESCE({chain(False)}, {rounded}, {XSD.decimal}{rough}) "

    def _may_nest_deeply(self) -> bool:
        """Oxigraph's parser overflows the stack on deep nesting, which only another parser can measure."""
        return sum(map(self.text.count, "{([")) - len(_FLAT.findall(self.text)) > MAX_NESTING

    def _explained(self, error: Exception, name: str) -> str:
        if _UPDATE.match(self.text):
            return "Queries only read. To add knowledge, write a rule and build again."
        with suppress(SyntaxError):
            outline = outline_of(self.text)
            for term in (*outline.names, *outline.template_names):
                if not term.startswith("<") and (prefix := term.partition(":")[0]) not in self.prefixes:
                    return f"{name} uses {prefix}: and needs a line PREFIX {prefix}: <...> for it."
        if not (found := re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)):
            return f"{name} is not valid SPARQL: {error}"
        line, column, expected = int(found[1]), int(found[2]), " ".join(found[3].split())
        near = self.text.split("\n")[line - 1][max(column - 40, 0) : column + 20].strip()
        hint = f": {expected}" if len(expected) < 120 else ""
        return f"{name} is not valid SPARQL at line {line}, column {column}, near {near!r}{hint}."


def refuse_service(text: str, prefixes: Mapping[str, str]) -> None:
    """Raise if a query could reach the network. It may raise SyntaxError instead.

    The engine's own parser decides: breaking up the word everywhere harms only its use as a keyword.
    """
    broken = partial(re.sub, r"(?i)(ser)(vice)", rf"\1x{os.urandom(8).hex()}\2")
    if broken(text) == text:
        return
    try:
        Store().query(broken(text), prefixes={broken(prefix): iri for prefix, iri in prefixes.items()})
    except SyntaxError:
        with suppress(SyntaxError):
            # GRAPH has the same grammar, so if this parses, the keyword was the only fault.
            Store().query(re.sub(r"(?i)service(\s*silent)?", "graph", text), prefixes=dict(prefixes))
            raise LakbError("SERVICE is not allowed: it would send data to another host.") from None
        raise


def _position(edit: Edit) -> tuple[int, int]:
    """An insertion comes before what starts at its place, and a chain before what it holds."""
    start, end, _ = edit
    return start, -end if end > start else -MAX_LENGTH - 1
