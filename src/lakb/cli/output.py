"""Print results to stdout and notes to stderr. Control characters from a source never reach a terminal."""

import io
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import click

from lakb.text import printable

NARROWEST_COLUMN = 30


def say(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))


def note(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line), err=True)


def say_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, indent=1, default=str, allow_nan=False))


@contextmanager
def binary_stdout() -> Iterator[IO[bytes]]:
    """For a file format. A pipe gets its exact bytes, and a terminal gets control characters as escapes."""
    if not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    yield (buffer := io.BytesIO())
    for line in buffer.getvalue().decode(errors="replace").rstrip("\n").split("\n"):
        click.echo("\t".join(map(printable, line.removesuffix("\r").split("\t"))))


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.01 else f"{value:.2g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))


def wrapped(start: str, text: str) -> list[str]:
    """`text` after `start`, hanging under itself at the width of a terminal. A pipe gets one line."""
    if not sys.stdout.isatty():
        return [(start + text).rstrip()]
    from textwrap import wrap

    room = max(min(shutil.get_terminal_size().columns, 160) - len(start), NARROWEST_COLUMN)
    first, *rest = wrap(text, room) or [""]
    return [(start + first).rstrip(), *(" " * len(start) + line for line in rest)]


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns. The last one wraps."""
    cells = [list(map(printable, columns)), *([shown(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if not widths:
        return
    lines = [
        line
        for *firsts, last in cells
        for line in wrapped(
            "".join(cell.ljust(width + 2) for cell, width in zip(firsts, widths, strict=False)), last
        )
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]), color=sys.stdout.isatty())


def titled_table(
    title: str, columns: str, entries: Sequence[Any], cell: Callable[[Any, str], Any] = dict.get
) -> None:
    """The entries' values under the space-separated keys in `columns`. With no entries, nothing."""
    if entries:
        click.echo(title)
        names = columns.split()
        table(
            [name.replace("_", " ") for name in names],
            ([cell(entry, name) for name in names] for entry in entries),
        )
