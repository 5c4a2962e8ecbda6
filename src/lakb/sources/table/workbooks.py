"""Load XLSX, XLS and ODS workbooks as grids of text."""

import io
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
            return _open_document(content)
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                _check_extent(archive, member, name)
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
    grids = {each: book.get_sheet_by_name(each).to_python(skip_empty_area=False) for each in book.sheet_names}
    return {
        each: pl.DataFrame([list(map(as_text, row)) for row in grid], orient="row")
        for each, grid in grids.items()
        if grid
    }


def _check_extent(archive: zipfile.ZipFile, member: str, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell would take all memory."""
    cells = pl.Series([archive.read(member).decode("latin-1")]).str.extract_all(
        r"""\sr\s*=\s*["'][A-Za-z]+\d+"""
    )
    places = (
        cells.explode().drop_nulls().str.extract_groups(r"(?<column>[A-Za-z]+)(?<row>\d+)").struct.unnest()
    )
    column = max(places["column"].unique().str.to_uppercase(), key=lambda each: (len(each), each), default="")
    rows = places.select(pl.col("row").cast(pl.Float64).max()).item() or 0
    extent = rows * sum(26**at * (ord(letter) - 64) for at, letter in enumerate(column[:-8:-1]))
    if extent > (limit := MAX_SPARSE_CELLS if extent > 100 * len(places) else MAX_CELLS):
        raise LakbError(
            f"{name}: a sheet reaches to {column}{rows:.0f}, past the limit of {limit:,} cells. "
            "Delete the stray cells, or save it as CSV."
        )
