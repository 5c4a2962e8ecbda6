"""Split delimited text into cells, keeping each row's line and setting malformed rows aside."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import polars as pl

SEPARATORS = ",;\t|:"
SAMPLE_LINES, SAMPLE_CHARS = 40, 4096
BLOCK_BYTES = 32 << 20

csv.field_size_limit(max(csv.field_size_limit(), 4 * BLOCK_BYTES))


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


def top_rows(text: str, limit: int) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and the first rows, each with the line on which it ends."""
    import clevercsv  # The standard library's `csv.Sniffer` fails at a title above the header.

    sample = "".join(islice(io.StringIO(text), SAMPLE_LINES))[:SAMPLE_CHARS].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return separator, [(reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, limit)]


def read_cells(
    blocks: Iterable[bytes], separator: str, header: Sequence[str], after: int, wanted: list[int]
) -> Iterator[Cells]:
    """The `wanted` columns of the rows below line `after`, from `blocks` of whole rows."""
    line = 1
    for block in blocks:
        start, block = 0, block if block.endswith(b"\n") else block + b"\n"
        while line <= after and start < len(block):
            start, line = block.index(b"\n", start) + 1, line + 1
        if block := block[start:]:
            count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            cells = _well_formed(block, separator, len(header), line, count)
            cells = cells or _row_by_row(block.decode(), separator, header, line)
            # With fewer rows than lines, a quoted cell may start or end with a line break.
            spaced = b" " in block or b"\t" in block or len(cells.frame) < count or not block.isascii()
            yield cells.only(wanted, trim=spaced)
            line += count


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return frame.with_columns(text.str.strip_chars()).with_columns(pl.when(text != "").then(text))


def _well_formed(block: bytes, separator: str, width: int, line: int, count: int) -> Cells | None:
    """The usual case, by Polars; None if some row is short, long or wrongly quoted."""
    if b" " in block and b'"' in block and f'{separator} "'.encode() in block:
        return None
    schema = {str(position): pl.String for position in range(width)}
    try:
        # The header tells Polars the width, and stops it from taking the first bytes for a compression mark.
        source = separator.join(schema).encode() + b"\n" + block
        frame = pl.read_csv(source, separator=separator, schema=schema, null_values=[""])
    except pl.exceptions.PolarsError:
        return None

    def inside_cells(mark: str) -> pl.Series:
        return frame.select(pl.sum_horizontal(pl.all().str.count_matches(mark, literal=True))).to_series()

    lines = pl.int_range(line, line + len(frame), eager=True)
    if len(frame) != count:
        breaks = inside_cells("\n")
        if len(frame) + breaks.sum() != count or not _quotes_enclose_cells(block, separator):
            return None
        lines += breaks.cum_sum() - breaks
    # Polars pads short rows.
    padded = frame[:, -1].has_nulls() and (
        block.count(separator.encode()) - inside_cells(separator).sum() != len(frame) * (width - 1)
    )
    return None if padded else Cells(frame, lines)


def _quotes_enclose_cells(block: bytes, separator: str) -> bool:
    """Otherwise two stray quotation marks could make one cell of all the rows between them."""
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}"\n'.encode())).all())


def _row_by_row(text: str, separator: str, header: Sequence[str], first: int) -> Cells:
    """By the `csv` module. A malformed row costs only its first line: reading goes on from the next."""
    lines, width = [*io.StringIO(text, newline="\n"), "\n"], len(header)
    named = max(position for position, name in enumerate(header, 1) if name)
    rows, numbers, malformed, at = [], [], [], 0
    while at < len(lines) - 1:
        rest = map(lines.__getitem__, range(at, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        cells, span, fault = next(reader), reader.line_num, None
        if span > 1 and not _is_strict_csv(lines[at : at + span], separator):
            fault = "a quotation mark is not closed."
        elif len(cells) >= named and not "".join(cells[width:]).strip():
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
            numbers.append(first + at)
        elif "".join(cells).strip():
            fault = f"the row has {len(cells)} cells and the header {width}."
        malformed += [(first + at, fault)] if fault else []
        at += 1 if fault else span
    frame = pl.DataFrame(rows, {str(position): pl.String for position in range(width)}, orient="row")
    return Cells(frame, pl.Series(numbers, dtype=pl.Int64), malformed)


def _is_strict_csv(lines: list[str], separator: str) -> bool:
    with suppress(csv.Error):
        return bool(list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)))
    return False
