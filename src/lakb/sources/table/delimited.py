"""Split delimited text into cells, keeping each row's line and setting malformed rows aside."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import polars as pl

from lakb.errors import LakbError
from lakb.sources.files import SourceFile

SEPARATORS = ",;\t|"
BLOCK_BYTES = 32 << 20
MAX_ROW_BYTES = 16 << 20
_QUOTED = r'"[^"]*(?:""[^"]*)*'

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Cells:
    """Some rows of a sheet. Columns are named by their position, and empty cells are null."""

    frame: pl.DataFrame
    lines: pl.Series
    malformed: list[tuple[int, str]] = field(default_factory=list)

    def only(self, wanted: list[int], trim: bool = True) -> "Cells":
        """These columns of the rows that are not blank, without spaces around text."""
        frame, lines = self.frame.select(map(str, wanted)), self.lines
        frame = _trimmed(frame) if trim else frame
        if all(column.has_nulls() for column in frame):
            filled = _trimmed(self.frame).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            frame, lines = frame.filter(filled), lines.filter(filled)
        return Cells(frame, lines, self.malformed)


def blocks(file: SourceFile) -> Iterator[bytes]:
    with file.open() as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")


def top_rows(text: str, limit: int) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and the first rows, each with the line on which it ends."""

    def split(separator: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return [(reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, limit)]

    def cells_in_step(separator: str) -> int:
        widths = [len(row) for _, row in tried[separator]]
        # A row is only as good as the one above it: decimal commas split the data, but not the header.
        steps = zip([*widths[:1], *widths], widths, strict=False)
        return sum(width - 1 for above, width in steps if above == width > 1) + max(widths[:1], default=0)

    tried = {separator: split(separator) for separator in SEPARATORS if separator in text or separator == ","}
    separator = max(tried, key=cells_in_step)
    return separator, tried[separator]


def read_cells(
    chunks: Iterable[bytes], name: str, separator: str, header: Sequence[str], after: int, wanted: list[int]
) -> Iterator[Cells]:
    """The `wanted` columns of the rows below line `after`."""
    line, rest = 1, b""
    for chunk, following in _with_next(chunks):
        block = rest + chunk + (b"\n" if following is None and not chunk.endswith(b"\n") else b"")
        start, end = 0, block.rfind(b"\n") + 1
        while line <= after and start < end:
            start, line = block.index(b"\n", start) + 1, line + 1
        block, rest = block[start:end], block[end:]
        if block:
            count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            cells = _clean(block, separator, len(header), line, count)
            if cells is None:
                cells, unfinished = _untidy(block, separator, header, line, following is None)
                rest, count = unfinished + rest, count - unfinished.count(b"\n")
            yield cells.only(wanted, trim=any(mark in block for mark in b' \t"') or not block.isascii())
            line += count
        if len(rest) > MAX_ROW_BYTES:
            raise LakbError(
                f"{name}, line {line}: the row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. "
                "Look for a quote that is never closed."
            )


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return frame.with_columns(text.str.strip_chars()).with_columns(pl.when(text != "").then(text))


def _with_next(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes | None]]:
    previous = None
    for chunk in chain(chunks, [None]):
        if previous is not None:
            yield previous, chunk
        previous = chunk


def _parse(block: bytes, separator: str, width: int) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(width)}
    # The header tells Polars the width, and stops it from taking the first bytes for a compression mark.
    source = separator.join(schema).encode() + b"\n" + block
    return pl.read_csv(source, separator=separator, schema=schema, null_values=[""])


def _clean(block: bytes, separator: str, width: int, line: int, count: int) -> Cells | None:
    """The usual case, in one call: each line is one row of the right width."""
    if b" " in block and b'"' in block and f'{separator} "'.encode() in block:
        return None
    try:
        frame = _parse(block, separator, width)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != count:
        return None
    if frame[:, -1].has_nulls():  # Polars pads short rows.
        inside = frame.select(pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum()))
        if block.count(separator.encode()) - inside.item() != count * (width - 1):
            return None
    return Cells(frame, pl.int_range(line, line + count, eager=True))


def _untidy(
    block: bytes, separator: str, header: Sequence[str], line: int, last: bool
) -> tuple[Cells, bytes]:
    """Rows that span lines, are empty, or are malformed; and a last row whose quote is still open."""
    width, gap = len(header), f"[{separator}]"
    strict = rf'(?:{_QUOTED}"|[^"{separator}\n]*)'
    loose = rf'(?: *{_QUOTED}" *| *(?:[^ "{separator}\n][^{separator}\n]*)?)'
    unclosed = rf"(?:{loose}{gap})* *{_QUOTED}\z"
    # A row that is not well formed is cut at its line end, so that a stray quote costs one row only.
    shapes = [rf"{loose}(?:{gap}{loose})*\n", *([] if last else [unclosed]), r"[^\n]*\n"]
    texts = pl.Series([block.replace(b"\r\n", b"\n").decode()]).str.extract_all("|".join(shapes)).explode()
    unfinished = b""
    if not last and texts[-1:].str.contains(rf"\A{unclosed}").item():
        texts, unfinished = texts[:-1], texts[-1].encode()
    spans = texts.str.count_matches("\n", literal=True).cast(pl.Int64)
    rows = pl.DataFrame({"text": texts, "line": spans.cum_sum() - spans + line})
    regular = texts.str.contains(rf"\A{strict}(?:{gap}{strict}){{{width - 1}}}\n\z")
    good = rows.filter(regular)
    frame = _parse(good["text"].str.join("").cast(pl.Binary).item(), separator, width)
    frame = frame.with_columns(good["line"])

    odd = rows.filter(~regular, pl.col("text").str.contains(rf'[^\s"{separator}]'))
    odd = odd.with_columns(closed=pl.col("text").str.contains(rf"\A{shapes[0]}\z"))
    named = max(position for position, name in enumerate(header, 1) if name)
    mended, malformed = [], []
    for text, number, closed in odd.iter_rows():
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if closed else []
        if len(cells) >= named and not "".join(cells[width:]).strip():
            mended.append([*(cell or None for cell in (cells + [""] * width)[:width]), number])
        else:
            fault = (
                f"the row has {len(cells)} cells and the header {width}."
                if closed
                else "a quotation mark is not closed."
            )
            malformed += [(number + extra, fault) for extra in range(text.count("\n"))]
    if mended:
        frame = pl.concat([frame, pl.DataFrame(mended, frame.schema, orient="row")]).sort("line")
    return Cells(frame.drop("line"), frame["line"], malformed), unfinished
