"""Run the named queries that views read, and group and page their rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lakb.queries.library import Query, named_queries, parse_query
from lakb.queries.snapshot import Snapshot

PAGE_SIZE = 100

Row = dict[str, Any]
Data = dict[str, Any]
"""What a view gives its template."""


@dataclass(frozen=True)
class Page:
    """One page of a long list."""

    rows: list[Any]
    number: int
    last: int
    """The number of the last page."""


def query_rows(snapshot: Snapshot, name: str, /, **parameters: Any) -> list[Row]:
    """The rows of the query `name`, given its `parameters`.

    It is always the query that ships with lakb, since a user's query of the same name may have other columns.
    """
    return snapshot.rows(_queries()[name], **parameters)


def grouped(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """The `rows` by their value of `column`, in order of first appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def first_of_each(rows: Iterable[Row], column: str) -> list[Row]:
    """The first of the `rows` for each value of `column`."""
    return [group[0] for group in grouped(rows, column).values()]


def paginate(rows: list[Any], number: int | None, size: int = PAGE_SIZE) -> Page:
    """Page `number` of the `rows`, from 1, or the last page if there are fewer. None puts all on one page."""
    if number is None:
        return Page(rows, 1, 1)
    last = max(math.ceil(len(rows) / size), 1)
    number = min(number, last)
    return Page(rows[(number - 1) * size : number * size], number, last)


def weekly_counts(text: str | None) -> list[int]:
    """A count for each week, from the `text` in which the graph holds them, separated by spaces."""
    return [int(word) for word in (text or "").split()]


@cache
def _queries() -> dict[str, Query]:
    files = (Path(__file__).parents[1] / "queries").glob("*.rq")
    return named_queries({}) | {f.stem: parse_query(f.read_text(encoding="utf-8"), f.stem) for f in files}
