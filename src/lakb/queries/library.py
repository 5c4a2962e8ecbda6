"""Named queries: `.rq` files whose header gives a description and typed parameters."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import XSD, decimal_literal
from lakb.text import xml_safe

HOME = Path(__file__).parent
_PARAMETER = re.compile(r"#\s*param\s+\??(\w+)\s+(\w+)\s*(?:=\s*(.*?)\s*)?(?::(?:\s+(.*))?)?$")


def _expanded(text: str, prefixes: Mapping[str, str]) -> str:
    prefix, _, name = text.partition(":")
    return prefixes[prefix] + name if prefix in prefixes else text


TYPES: dict[str, Callable[[str], Literal | NamedNode]] = {
    "text": lambda text: Literal(xml_safe(text)),
    "integer": lambda text: Literal(int(text)),
    "decimal": decimal_literal,
    "boolean": lambda text: Literal({"true": True, "false": False}[text.lower()]),
    "date": lambda text: Literal(date.fromisoformat(text).isoformat(), datatype=XSD.date),
    "iri": NamedNode,
}
_TYPE_OF = {
    bool: "boolean",
    int: "integer",
    float: "decimal",
    Decimal: "decimal",
    date: "date",
    NamedNode: "iri",
}
_IDS = ("run", "student", "person")


@dataclass(frozen=True)
class Parameter:
    type: str
    default: str | None
    description: str


@dataclass(frozen=True)
class Query:
    name: str
    description: str
    parameters: dict[str, Parameter]
    text: str

    def terms(
        self, values: Mapping[str, Any], prefixes: Mapping[str, str] = {}
    ) -> dict[str, Literal | NamedNode]:
        """The values and defaults as RDF terms. A query that declares no parameters takes any of its variables.

        Args:
            values: By name. None leaves a parameter out.
            prefixes: The user's own, which the query and an IRI among the values may use.
        """
        given = {name: value for name, value in values.items() if value is not None}
        with (sparql := Sparql(self.text, prefixes)).faults_named(self.name):
            known = self.parameters or (sparql.variables() if given else ())
        defaults = {name: p.default for name, p in self.parameters.items() if p.default is not None}
        terms = {}
        for name, value in (defaults | given).items():
            if name not in known:
                hint = nearest(name, known) or f" It has: {', '.join(sorted(known)) or 'none'}."
                raise LakbError(f"{self.name} has no parameter called {name!r}.{hint}")
            guessed = "text" if name in _IDS else _TYPE_OF.get(type(value), "text")
            kind = self.parameters[name].type if self.parameters else guessed
            text = value.value if isinstance(value, NamedNode) else str(value)
            try:
                terms[name] = TYPES[kind](_expanded(text, sparql.prefixes) if kind == "iri" else text)
            except (ValueError, KeyError, ArithmeticError):
                raise LakbError(
                    f"The parameter {name} must be of type {kind}, and {value!r} is not."
                ) from None
        return terms


def parse_query(text: str, name: str = "The query") -> Query:
    description, parameters = [], {}
    for line in map(str.strip, text.strip().splitlines()):
        if not line.startswith("#"):
            break
        if found := _PARAMETER.match(line):
            if found[2] not in TYPES:
                raise LakbError(f"{name}: the type of {found[1]} must be one of {', '.join(TYPES)}.")
            parameters[found[1]] = Parameter(found[2], found[3], found[4] or "")
        elif not parameters:
            description.append(line.lstrip("# "))
    return Query(name, " ".join(description), parameters, text)


@cache
def shipped_queries(folder: str) -> dict[str, Query]:
    files = sorted((HOME / folder).glob("*.rq"))
    return {file.stem: parse_query(file.read_text(encoding="utf-8"), file.stem) for file in files}


def named_queries(own: Mapping[str, str]) -> dict[str, Query]:
    """The shipped queries and a user's own (text by path), which replace any of the same name."""
    queries = shipped_queries("named") | {
        Path(p).stem: parse_query(text, Path(p).stem) for p, text in own.items()
    }
    return dict(sorted(queries.items()))
