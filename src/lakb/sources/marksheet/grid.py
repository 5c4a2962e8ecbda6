"""A sheet's cells, with its students' rows told from its rows of maxima and averages."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marksheet.headers import LABEL, MAXIMA, STATED_MAXIMA, person_kind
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

        def is_student(ids: tuple[str | None, ...]) -> bool:
            # A student may be called Max, but then has a last name or an id too.
            filled = [cell for cell in ids if cell]
            return bool(filled) and not all(map(is_label, filled))

        return pl.Series(map(is_student, who.rows()), dtype=pl.Boolean)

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
            labels, cells = [fold(cell) for cell in row[:LABEL_COLUMNS]], pl.Series(row, dtype=pl.String)
            # With no label, only "/20" says that it is a maximum and not a weight.
            unlabelled = cells.str.contains(r"(?i)^(/|out of)\s*\d").any()
            if any(map(STATED_MAXIMA.fullmatch, labels)) or (
                line < first and (unlabelled or any(map(MAXIMA.fullmatch, labels)))
            ):
                numbers = parse_numbers(cells.str.replace(r"(?i)^(/|out of)\s*", ""), small=False)[0]
                usable = [number if number and 0 < number < 1e6 else None for number in numbers]
                return usable + [None] * len(self.table.header)
        return [None] * len(self.table.header)


def is_label(cell: str) -> bool:
    """Whether a cell labels its row as a heading or a footer."""
    return bool(LABEL.fullmatch(fold(cell)))


def grid_of(file: SourceFile, sheet: Sheet, settings: Settings) -> Grid | None:
    """The sheet's grid; None if it is too long to be one class's marks, or has no rows."""
    named = (
        (line, row)
        for line, row, _ in sheet.headers
        if sum(map(bool, row)) > 1 and any(map(person_kind, row))
    )
    table = widest_table(file, sheet, settings)
    line, header = max(named, key=lambda found: sum(map(bool, found[1])), default=(table.line, table.header))
    table = Table(file, sheet, line, header, settings)
    if sum(map(bool, header)) < 2:
        return None
    cells = next(sheet.read(header, line, list(range(len(header)))), None)
    if cells is None or not 0 < len(cells.frame) <= MAX_ROWS:
        return None
    # Parquet may have durations, which Polars cannot cast to text.
    return Grid(table, cells.frame.cast({pl.Duration: pl.Int64}).cast(pl.String), cells.lines)
