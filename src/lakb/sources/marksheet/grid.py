"""A sheet's cells, with its students' rows told from its rows of maxima and averages."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from operator import le

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marksheet.headers import LABEL, MAXIMA, STATED_MAXIMA, STATISTIC, heading, person_kind
from lakb.sources.table import Sheet, Table, fold, widest_table
from lakb.sources.table.numbers import parse_numbers

MAX_ROWS = 20_000
LABEL_COLUMNS = 6


@dataclass(frozen=True)
class Grid:
    """A table that is small enough to look at whole. Columns are named by their positions."""

    table: Table
    cells: pl.DataFrame
    lines: pl.Series

    @cached_property
    def kinds(self) -> dict[int, str]:
        """The columns whose headers say that they identify a student, each with its kind."""
        kinds = {at: kind for at, name in enumerate(self.table.header) if (kind := person_kind(name))}
        if "name" in kinds.values() and len(parts := {"first", "last"} & set(kinds.values())) == 1:
            # Beside "Prénom", "Nom" is the last name, and beside "Apellidos", "Nombre" is the first.
            other = "last" if "first" in parts else "first"
            kinds = {at: other if kind == "name" else kind for at, kind in kinds.items()}
        return kinds

    @cached_property
    def is_student(self) -> pl.Series:
        """Whether each row is a student's: it identifies somebody, and has no label such as Average."""
        first = next((at for at, column in enumerate(self.cells) if 2 * column.count() > len(column)), 0)
        who = self.cells.select(map(str, self.kinds or [first]))

        filled = self.cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
        after_gap = (self.lines.diff() > 1).fill_null(False)

        def is_student(ids: tuple[str | None, ...], cells: int, set_apart: bool) -> bool:
            # A student may be called Max, but then has a last name or an id too.
            named = not all(is_label(cell) for cell in ids if cell)
            is_remark = cells == 1 and (set_apart or len(ids) > 1)
            return named and not is_remark

        return pl.Series(map(is_student, who.rows(), filled, after_gap), dtype=pl.Boolean)

    @cached_property
    def is_unnamed(self) -> pl.Series:
        """Whether each row has no label and several cells, as would that of a student whose name is missing."""
        rows = ([cell for cell in row if cell] for row in self.cells.rows())
        unlabelled = (len(row) > 1 and not any(map(is_label, row[:LABEL_COLUMNS])) for row in rows)
        return pl.Series(unlabelled, dtype=pl.Boolean) & ~self.is_student

    @cached_property
    def students(self) -> pl.DataFrame:
        return self.cells.filter(self.is_student)

    def column(self, at: int) -> pl.Series:
        """The students' cells in one column."""
        return self.students[str(at)]

    @cached_property
    def maxima(self) -> list[float | None]:
        """Each column's highest possible mark, from a row of them above or below the students."""
        first = min(self.lines.filter(self.is_student), default=0)
        others = ~self.is_student
        rows = [(line, row) for line, row in self.table.sheet.top if line < self.table.line]
        rows += zip(self.lines.filter(others), self.cells.filter(others).fill_null("").rows(), strict=True)  # type: ignore[arg-type]
        for line, row in rows:
            labels = [fold(cell) for cell in row[:LABEL_COLUMNS]]
            bare = pl.Series([re.sub(r"(?i)^(/|out of)\s*", "", cell) for cell in row], dtype=pl.String)
            numbers = [each if each and 0 < each < 1e6 else None for each in parse_numbers(bare, False)[0]]
            is_above = line < first and (
                any(map(MAXIMA.fullmatch, labels)) or (line > self.table.line and self._bounds(bare, numbers))
            )
            if is_above or any(map(STATED_MAXIMA.fullmatch, labels)):
                return numbers + [None] * len(self.table.header)
        return [None] * len(self.table.header)

    def _bounds(self, cells: pl.Series, numbers: list[float | None]) -> bool:
        """Whether a row has only numbers that no mark exceeds. Some would exceed an average, and `40%` is a weight."""
        if cells.str.contains("%").any():
            return False
        given = {at: number for at, number in enumerate(numbers) if number}
        tops = (max(parse_numbers(self.column(at), False)[0].drop_nulls(), default=0) for at in given)
        return 0 < len(given) == (cells != "").sum() and all(map(le, tops, given.values()))


def is_label(cell: str) -> bool:
    """Whether a cell labels its row as a heading or a footer."""
    is_account = "@" in cell or "_" in cell
    return bool(LABEL.fullmatch(fold(cell)) or (STATISTIC.search(cell) and not is_account))


def grid_of(file: SourceFile, sheet: Sheet, settings: Settings) -> Grid | None:
    """The sheet's grid; None if it is too long to be one class's marks, or has no rows."""
    named = (
        (line, row)
        for line, row, _ in sheet.headers
        if sum(map(bool, row)) > 1 and any(map(person_kind, row))
    )
    table = widest_table(file, sheet, settings)
    line, header = max(named, key=lambda found: sum(map(bool, found[1])), default=(table.line, table.header))
    if sum(map(bool, header)) < 2:
        return None
    table = _with_subheadings(Table(file, sheet, line, header, settings))
    if {"totalscore", "maxpoints", "status", "submissionid"} <= set(table.folded):
        # Gradescope's file of one assignment. The row of a student who handed in nothing ends at the status.
        last = table.folded.index("status")
        table = replace(table, header=[name if at <= last else "" for at, name in enumerate(header)])
    cells = next(sheet.read(table.header, table.line, list(range(len(header)))), None)
    if cells is None or not 0 < len(cells.frame) <= MAX_ROWS:
        return None
    # Parquet may have durations, which Polars cannot cast to text.
    return Grid(table, cells.frame.cast({pl.Duration: pl.Int64}).cast(pl.String), cells.lines)


def _with_subheadings(table: Table) -> Table:
    """The table with a header of two rows made one, as where `Coursework` spans `Essay` and `Lab`."""
    below = table.sample[0] if table.sample else []
    people = [at for at, name in enumerate(table.header) if person_kind(name)]
    spanned = any(cell and not name for name, cell in zip(table.header, below, strict=False))
    are_titles = all(re.search(r"[^\W\d_]", heading(cell).title) for cell in below if cell)
    if not (people and spanned and are_titles) or any(below[at] for at in people):
        return table
    spans = pl.Series([name or None for name in table.header]).forward_fill().fill_null("")
    header = [
        f"{heading(span).title} {cell}".strip() if cell else name
        for name, span, cell in zip(table.header, spans, below, strict=True)
    ]
    line = next(line for line, row in table.sheet.top if line > table.line and any(row))
    return replace(table, header=header, line=line)
