"""Load XLSX, XLS and ODS workbooks as grids of text."""

import io
import re
import zipfile

import polars as pl

from lakb.errors import LakbError

MAX_CELLS = 100_000_000
MAX_SPARSE_CELLS = 5_000_000
"""The limit for a sheet in which fewer than one cell in a hundred is filled."""


def worksheets(content: bytes, name: str) -> dict[str, pl.DataFrame]:
    """Each sheet that has any cells, by its name. `name` is the file's, for messages."""
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if "content.xml" in archive.namelist():
            _check_extent(name, *_ods_extent(archive.read("content.xml")))
            return _open_document(content)
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                _check_extent(name, *_xlsx_extent(archive.read(member)))
    import fastexcel

    book = fastexcel.read_excel(content)
    loaded = (
        book.load_sheet(each, header_row=None, skip_rows=0, dtypes="string") for each in book.sheet_names
    )
    return {sheet.name: sheet.to_polars() for sheet in loaded if sheet.width}


def _open_document(content: bytes) -> dict[str, pl.DataFrame]:
    """fastexcel is twice as fast, but refuses the line breaks that Moodle writes between cells."""
    from python_calamine import CalamineWorkbook

    def as_text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    grids = {
        each: book.get_sheet_by_name(each, load_merged_cells=False).to_python(skip_empty_area=False)
        for each in book.sheet_names
    }
    return {
        each: pl.DataFrame([list(map(as_text, row)) for row in grid], orient="row")
        for each, grid in grids.items()
        if grid
    }


def _check_extent(name: str, rows: float, columns: int, cells: int) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell would take all memory."""
    limit = MAX_SPARSE_CELLS if rows * columns > 100 * cells else MAX_CELLS
    if rows * columns > limit:
        raise LakbError(
            f"{name}: a sheet reaches to row {rows:,.0f} and column {columns:,}, past the limit of {limit:,} "
            "cells. Delete the stray cells, or save it as CSV."
        )


def _xlsx_extent(xml: bytes) -> tuple[float, int, int]:
    """The last row, the last column, and the number of cells. A sheet's stated `dimension` may be wrong."""
    cells = pl.Series([xml.decode("latin-1")]).str.extract_all(r"""\sr\s*=\s*["'][A-Za-z]+\d+""").explode()
    letters = cells.str.extract(r"([A-Za-z]+)\d").drop_nulls().unique().str.to_uppercase()
    columns = (sum(26**at * (ord(letter) - 64) for at, letter in enumerate(each[:-8:-1])) for each in letters)
    rows = cells.str.extract(r"(\d+)").cast(pl.Float64).to_frame().max().item()
    return rows or 0, max(columns, default=0), len(cells)


def _ods_extent(xml: bytes) -> tuple[int, int, int]:
    """The same for all sheets of an ODS file, in which a row or a cell may stand for many."""
    row = column = rows = columns = cells = 0
    for tag, attributes in re.findall(
        rb"<table:(table|table-row|(?:covered-)?table-cell)([\s/][^>]*)?>", xml
    ):
        repeated = re.search(rb"-repeated\D+(\d+)", attributes)
        count = int(repeated[1]) if repeated else 1
        if tag.endswith(b"cell"):
            column += count
            if b"value" in attributes:
                rows, columns, cells = max(rows, row), max(columns, column), cells + 1
        else:
            row, column = row + count if tag == b"table-row" else 0, 0
    return rows, columns, cells
