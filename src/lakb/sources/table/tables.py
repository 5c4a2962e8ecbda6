"""A header and the rows below it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.reader import Tally
from lakb.sources.table.rows import Rows
from lakb.sources.table.sheets import Sheet, fold, sheets
from lakb.sources.table.text import ADVICE
from lakb.sources.table.times import Calendar

MAX_REJECTED_ROWS = 100_000
"""Past this, the share of rejected rows is checked at once, and not only at the end of the file."""


@dataclass(frozen=True)
class Table:
    """A sheet whose header is known. Columns are asked for by position."""

    file: SourceFile
    sheet: Sheet
    line: int
    header: Sequence[str]
    settings: Settings

    @property
    def where(self) -> str:
        several = len(sheets(self.file, self.settings)) > 1
        return f"{self.file.name}, sheet {self.sheet.name!r}" if several else self.file.name

    @cached_property
    def folded(self) -> list[str]:
        return [fold(name) for name in self.header]

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows below the header, each as wide as it."""
        width = len(self.header)
        return [(row + [""] * width)[:width] for line, row in self.sheet.top if line > self.line and any(row)]

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that the table has."""
        for name in names:
            found = [at for at, folded in enumerate(self.folded) if folded == fold(name) and self.header[at]]
            exact = [at for at in found if self.header[at] == name]
            if len(exact or found) > 1:
                fault = f"two columns are called {name!r}. Rename one."
                raise LakbError(f"{self.where}, line {self.line}: {fault}")
            if found:
                return (exact or found)[0]
        return None

    def column(self, name: str, advice: str = "") -> int:
        """The position of a column that must be there."""
        position = self.find(name)
        if position is None:
            listed = f" Its columns are {', '.join(filter(None, self.header[:12]))}."
            hint = nearest(name, self.header) or listed
            raise LakbError(f"{self.where}, line {self.line}: there is no column {name!r}.{hint}{advice}")
        return position

    def batches(
        self,
        tally: Tally,
        columns: Iterable[int | None],
        dates: Iterable[int | None] = (),
        date_format: str | None = None,
    ) -> Iterator[Rows]:
        """The rows, with these columns. Those that the reader neither rejects nor leaves out count as read.

        The order of day and month is decided from all of the `dates` columns together, unless there
        is a `date_format`, in the notation of `strptime`.
        """
        dated = sorted({position for position in dates if position is not None})
        wanted = sorted({position for position in columns if position is not None}.union(dated))

        def every_date() -> Iterator[pl.Series]:
            for cells in self.sheet.read(self.header, self.line, dated):
                yield from cells.frame.select(pl.col(pl.String))

        calendar = Calendar(self.where, self.settings, every_date, date_format)
        if not self.sheet.encoding.lower().startswith("utf") and len(self.settings.reading.encodings) > 3:
            tally.note(f"It was taken to be in {self.sheet.encoding}. Do names look wrong? {ADVICE}")
        for cells in self.sheet.read(self.header, self.line, wanted):
            tally.rejected += cells.malformed
            rows = Rows(cells.frame, cells.lines, self.header, tally, calendar)
            if len(rows):
                yield rows
                tally.read += int(rows.alive.sum())
            if len(tally.rejected) > MAX_REJECTED_ROWS:
                tally.refuse_if_mostly_bad(self.settings.reading.max_rejected)


def is_called(name: str, pattern: str) -> bool:
    """Whether a column's name is the `pattern` of a setting, in which `*` stands for any text."""
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())


def header_words(translations: Mapping[str, str]) -> Callable[[set[str]], set[str]]:
    """A function that says which columns a folded header has, given each one's comma-separated names."""
    folded = {key: set(map(fold, names.split(", "))) for key, names in translations.items()}
    return lambda cells: {key for key, names in folded.items() if not cells.isdisjoint(names)}


def find_table(file: SourceFile, settings: Settings, is_header: Callable[[set[str]], object]) -> Table | None:
    """The table under the first row whose folded cells pass the test."""
    for sheet in sheets(file, settings):
        for line, row, cells in sheet.headers:
            if is_header(cells):
                return Table(file, sheet, line, row, settings)
    return None


def widest_table(file: SourceFile, sheet: Sheet, settings: Settings, names: Iterable[str] = ()) -> Table:
    """The table under the row with most of these column names; failing that, under the first wide row."""
    known = {fold(name) for name in names}
    # A header may leave a few cells blank, such as the one above an index, and a title leaves most.
    width = max((sum(map(bool, row)) for _, row, _ in sheet.headers), default=0)
    line, row, _ = max(
        sheet.headers,
        key=lambda item: (len(known & item[2]), 2 * sum(map(bool, item[1])) > width),
        default=(1, [], set()),
    )
    return Table(file, sheet, line, row, settings)
