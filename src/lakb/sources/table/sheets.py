"""The grids of cells in a file, whichever format it has."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from unicodedata import normalize

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.files import HEAD_BYTES, SourceFile
from lakb.sources.table import delimited
from lakb.sources.table.delimited import Cells, read_cells, top_rows
from lakb.sources.table.text import encoding_of, text_blocks
from lakb.sources.table.workbooks import worksheets

TOP_ROWS, HEADER_ROWS = 100, 30
BATCH_ROWS = 1_000_000
MAX_JSON_BYTES = 512 << 20
MAX_COLUMNS = 4096


@dataclass(frozen=True)
class Sheet:
    """A grid in which a header has yet to be found."""

    name: str
    """A workbook's name for it; otherwise empty."""
    top: list[tuple[int, list[str]]]
    """The first rows, each with its last line."""
    read: Callable[[Sequence[str], int, list[int]], Iterator[Cells]]
    """Given the header, its line and some columns' positions, the cells below it."""
    encoding: str = "utf-8"

    @cached_property
    def headers(self) -> list[tuple[int, list[str], set[str]]]:
        """The rows that may be the header, each with its line and its folded cells."""
        return [(line, row, set(map(fold, row))) for line, row in self.top[:HEADER_ROWS]]


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A column's name without what people vary: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def sheets(file: SourceFile, settings: Settings) -> list[Sheet]:
    """A file's sheets; none if it holds no table."""
    if "sheets" not in file.learned:
        found = _sheets(file, settings.reading.encodings)
        if any(len(row) > MAX_COLUMNS for sheet in found for _, row in sheet.top):
            raise LakbError(f"{file.name}: the table has more than the limit of {MAX_COLUMNS:,} columns.")
        file.learned["sheets"] = found
    return file.learned["sheets"]


def _sheets(file: SourceFile, encodings: tuple[str, ...]) -> list[Sheet]:
    if file.head.startswith(b"PAR1"):
        with _reporting(file, "Parquet"):
            return [_keyed(file, pl.scan_parquet(file.path, glob=False))]
    if file.is_workbook:
        grids = _workbook(file).items()
        return [Sheet(name, _top(grid), partial(_cells, file, name)) for name, grid in grids]
    encoding = encoding_of(file, encodings)
    if not encoding or re.match(r"\s*[{<]", start := file.head.decode(encoding, "ignore")):
        return []
    if re.match(r'\s*\[\s*(\[\s*[\[{"]|\{)', start):
        rows = _json_rows(file, encoding)
        return [_keyed(file, rows.lazy())] if rows.width else []
    separator, top = top_rows(next(text_blocks(file, encoding, HEAD_BYTES), b"").decode(), TOP_ROWS)

    def read(header: Sequence[str], after: int, wanted: list[int]) -> Iterator[Cells]:
        blocks = _prefetched(text_blocks(file, encoding, delimited.BLOCK_BYTES))
        return read_cells(blocks, separator, header, after, wanted)

    return [Sheet("", top, read, encoding)]


def _prefetched(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpack the next chunk while this one is parsed."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


@contextmanager
def _reporting(file: SourceFile, kind: str) -> Iterator[None]:
    try:
        yield
    except LakbError:
        raise
    # Parsers raise whatever a damaged file leads them to.
    except (Exception, pl.exceptions.PanicException) as error:
        detail = str(error).partition("\n")[0][:200]
        raise LakbError(f"{file.name}: not a readable {kind} file ({detail}). Export it again.") from None


@lru_cache(maxsize=1)
def _workbook(file: SourceFile) -> dict[str, pl.DataFrame]:
    with _reporting(file, "spreadsheet"), file.open() as stream:
        grids = worksheets(stream.read(), file.name).items()
    return {name: grid.select(pl.nth(at).alias(str(at)) for at in range(grid.width)) for name, grid in grids}


def _cells(file: SourceFile, name: str, _: Sequence[str], after: int, wanted: list[int]) -> Iterator[Cells]:
    frame = _workbook(file)[name][after:]
    yield Cells(frame, pl.int_range(after + 1, after + 1 + len(frame), eager=True)).only(wanted)


def _json_rows(file: SourceFile, encoding: str) -> pl.DataFrame:
    """An array of objects or of arrays. Moodle wraps it in one more array."""
    with _reporting(file, "JSON"), file.open() as stream:
        content = stream.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise LakbError(f"{file.name}: a JSON table may have {MAX_JSON_BYTES >> 20} MB. Save it as CSV.")
        rows = json.loads(normalize("NFC", content.decode(encoding)), parse_int=str, parse_float=str)
        if isinstance(rows[0], list) and isinstance(rows[0][0], list | dict):
            rows = [row for sheet in rows for row in sheet]
        try:
            return pl.DataFrame(rows, orient="row", infer_schema_length=None, strict=False)
        except (TypeError, pl.exceptions.PolarsError):
            return pl.DataFrame()


def _keyed(file: SourceFile, rows: pl.LazyFrame) -> Sheet:
    """A sheet from a format that keeps its column names apart from its rows, which count from 1."""
    schema = rows.collect_schema()
    rows = rows.select(
        (pl.repeat(None, pl.len(), dtype=pl.String) if dtype.is_nested() else pl.nth(at)).alias(str(at))
        for at, dtype in enumerate(schema.dtypes())
    ).with_columns(pl.col(pl.Categorical, pl.Enum, pl.Binary, pl.Null).cast(pl.String))

    def read(header: Sequence[str], after: int, wanted: list[int]) -> Iterator[Cells]:
        line = after + 1
        with _reporting(file, "Parquet"):
            for frame in rows.slice(after).collect_batches(chunk_size=BATCH_ROWS):
                yield Cells(frame, pl.int_range(line, line + len(frame), eager=True)).only(wanted)
                line += len(frame)

    return Sheet("", [(0, [name.strip() for name in schema]), *_top(rows.head(TOP_ROWS).collect())], read)


def _top(frame: pl.DataFrame) -> list[tuple[int, list[str]]]:
    rows = enumerate(frame.head(TOP_ROWS).iter_rows(), 1)
    return [(line, ["" if cell is None else str(cell).strip() for cell in row]) for line, row in rows]
