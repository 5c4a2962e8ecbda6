"""What the SPARQL parser finds in a query, kept so that no query is parsed twice.

Loading rdflib's parser takes longer than a whole `lakb profile`. So the outlines of the shipped queries and rules
are generated into `outlines.jsonl`, and a build stores those of the user's own. Any other text is parsed on demand.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from lakb.errors import LakbError

SHIPPED = Path(__file__).with_name("outlines.jsonl")
VERSION = 3
"""Raise this when an outline's fields change, so that those stored in older builds are not used."""
MAX_NESTING = 100

Span = tuple[int, int]
"""The start and end of a part of the text."""
Chain = tuple[int, int, list[tuple[str, int, int]]]
"""The span of a sum or a product, and each operand's sign and span."""


class Clause(NamedTuple):
    """The query itself, or a subquery."""

    group: Span | None
    """Its WHERE pattern, with the braces. `CONSTRUCT WHERE` and a bare `DESCRIBE` have none."""
    variables: list[str]
    selected: list[str]
    computed: list[str]
    """The variables to which its own BIND or AS gives a value."""
    star: int | None
    """The place of the `*` in `SELECT *`."""
    only_subquery: bool
    """Its pattern is a subquery, with no braces of its own."""


class Outline(NamedTuple):
    """A name is an IRI in angle brackets, or a prefixed name whose prefix the text does not declare."""

    start: int
    """Where the prologue ends."""
    template: Span | None
    clauses: list[Clause]
    """The query's own, then its subqueries."""
    names: list[str]
    """Those outside the prologue and the template."""
    template_names: list[str]
    any_value: list[str]
    """The properties that it matches with values that it does not name."""
    features: list[str]
    """Which of MINUS, FROM, GROUP BY (outside subqueries), modifiers, aggregate and `any property` it has."""
    uses: list[tuple[int, int, str, bool]]
    """The uses of variables that a VALUES at the head of their clause would not reach.

    Each has its span and name, and whether the span is a whole `BOUND(?name)`.
    """
    chains: list[Chain]
    """The sums and products that an engine may get wrong."""
    optional_joins: list[Span]
    """Each OPTIONAL that only joins and filters several triples."""


def outline_of(text: str) -> Outline:
    """Raises SyntaxError if rdflib cannot parse the text."""
    return _outline(text, _kept().get(_key(text)))


def lines_for(texts: Iterable[str]) -> list[str]:
    """The outlines of those of the texts that are queries, in the form that `keep` takes."""
    lines = []
    for text in texts:
        with suppress(SyntaxError, LakbError):
            lines.append(line_for(text, outline_of(text)))
    return lines


def line_for(text: str, outline: Outline) -> str:
    """A query's outline as one line of JSON, which starts with the hash of its text."""
    return json.dumps([_key(text), outline], separators=(",", ":"))


def keep(lines: Iterable[str]) -> None:
    """Use outlines that were made earlier."""
    _kept().update(_by_key(lines))


@lru_cache(256)
def _outline(text: str, line: str | None) -> Outline:
    if line is None:
        from lakb.ontology.sparql_parser import parse_outline

        return parse_outline(text)
    stored = Outline(*json.loads(line)[1])
    return stored._replace(clauses=[Clause(*clause) for clause in stored.clauses])


@cache
def _kept() -> dict[str, str]:
    return _by_key(SHIPPED.read_text(encoding="utf-8").splitlines())


def _by_key(lines: Iterable[str]) -> dict[str, str]:
    return {line.split('"', 2)[1]: line for line in lines}


def _key(text: str) -> str:
    return hashlib.sha256(f"{VERSION} {text}".encode(errors="surrogatepass")).hexdigest()[:32]
