"""A batch of rows whose columns are checked as they are typed. A row with a bad cell is rejected."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from lakb.errors import nearest
from lakb.sources.reader import Tally
from lakb.sources.table.numbers import parse_numbers
from lakb.sources.table.times import Calendar, each_distinct

NOTHING = ("-", "–", "—", "na", "n/a", "nan", "nat", "null", "none")
"""Ways of writing that a number, a date or a choice is missing."""
NULLS = ("#N/A", "\\N", "NULL", "?")
"""What spreadsheets, databases and data sets write for any missing value, an id included."""


class Rows:
    """Each method gives a column for all rows; `kept` then drops those rejected or left out.

    A column is asked for by its position. One that the table lacks, at position None, is all null.
    """

    def __init__(
        self, cells: pl.DataFrame, lines: pl.Series, header: Sequence[str], tally: Tally, calendar: Calendar
    ) -> None:
        self.cells, self.lines, self.header, self.tally, self.calendar = cells, lines, header, tally, calendar
        self.alive = pl.repeat(True, len(cells), eager=True)

    def __len__(self) -> int:
        return len(self.cells)

    def kept(self, **columns: pl.Series | pl.Expr) -> pl.DataFrame:
        """A frame of these columns, for the rows that are still to be read."""
        frame = pl.DataFrame(height=len(self)).with_columns(**columns)
        return frame if self.alive.all() else frame.filter(self.alive)

    def add(self, name: str, value: str) -> int:
        """Add a column with one value throughout, and give its position."""
        self.header = [*self.header, name]
        self.cells = self.cells.with_columns(pl.lit(value).alias(str(len(self.header) - 1)))
        return len(self.header) - 1

    def translate(self, at: int, words: Mapping[str, str], blank: str | None = None) -> None:
        """Replace a column's `words`, in lower case, by their meanings, and empty the cells that match `blank`."""
        if words or (blank and self._cells(at).dtype == pl.String):
            texts = self._cells(at).cast(pl.String)
            texts = texts.str.to_lowercase().replace_strict(words, default=texts, return_dtype=pl.String)
            empty = texts.str.contains(f"^$|(?i){blank or '^$'}").fill_null(False)
            self.cells = self.cells.with_columns(texts.set(empty, None).alias(str(at)))

    def leave_out(self, which: pl.Series, reason: str) -> None:
        self.tally.leave_out(reason, int(self._drop(which).sum()))

    def reject(self, which: pl.Series, at: int | None, fault: str) -> None:
        """Reject rows for the `fault` of their cell in a column."""
        if (dropped := self._drop(which)).any():
            column = "" if at is None else f"column {self.header[at]!r}: "
            values = self.text(at).filter(dropped).str.head(60)
            self.tally.rejected += [
                (line, f"{column}{'the cell' if value is None else repr(value)} {fault}")
                for line, value in zip(self.lines.filter(dropped), values, strict=True)
            ]

    def text(self, at: int | None, required: bool = False) -> pl.Series:
        values = self._cells(at)
        if values.dtype.is_float():  # pandas stores whole ids as floats once one is missing.
            values = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        values = values.cast(pl.String)
        if (nulls := values.is_in(NULLS)).any():
            values = values.set(nulls, None)
        if required:
            self.reject(values.is_null(), at, "is empty.")
        return values

    def id(self, at: int | None, required: bool = False) -> pl.Series:
        """A platform's numeric ids, as text. A file that has been through pandas may write 12 as 12.0."""
        return self.text(at, required).str.strip_suffix(".0")

    def choice(self, at: int | None, words: Mapping[str, str]) -> pl.Series:
        """What `words`, in lower case, make of each cell."""
        texts = self.text(at)
        values = each_distinct(
            texts,
            lambda distinct: pl.Series([words.get(word.casefold()) for word in distinct], dtype=pl.String),
        )
        unknown = self._unread(at, values)
        if unknown.any():
            hint = nearest(texts.filter(unknown)[0], words) if texts.filter(unknown).n_unique() == 1 else ""
            self.reject(unknown, at, f"is not one of {', '.join(dict.fromkeys(words.values()))}.{hint}")
        return values

    def number(
        self, at: int | None, low: float = -math.inf, high: float = math.inf, required: bool = False
    ) -> pl.Series:
        """Numbers from `low` to `high`. A percentage is that share of `high`, if there is one."""
        cells = self._cells(at)
        if cells.dtype.is_numeric():
            values = cells.cast(pl.Float64).fill_nan(None)
        else:
            texts = cells.cast(pl.String)
            values, unclear = parse_numbers(texts, small=high < 1000)
            self.reject(
                unclear, at, "may have a decimal mark or a thousands mark. Write it without the latter."
            )
            values = values.fill_nan(None)
            if high not in (100, math.inf):
                values = (values * high / 100).zip_with(texts.str.contains("%").fill_null(False), values)
        self.reject(self._unread(at, values, required), at, "is not a number.")
        limits = f"from {low:g} to {high:g}" if high < math.inf else f"{low:g} or more"
        self.reject(~(values.is_between(low, high) & values.is_finite()), at, f"is not {limits}.")
        return values

    def whole(self, at: int | None, low: int = 0, high: int = 10**9, required: bool = False) -> pl.Series:
        """Whole numbers from `low` to `high`."""
        cells = self._cells(at)
        if cells.dtype == pl.String and not (required and cells.has_nulls()):
            values = cells.cast(pl.Int64, strict=False)
            if values.null_count() == cells.null_count() and values.is_between(low, high).all():
                return values
        values = self.number(at, low, high, required)
        self.reject(values != values.round(), at, "is not a whole number.")
        return values.cast(pl.Int64, strict=False)

    def time(self, at: int | None, required: bool = False) -> pl.Series:
        """Times in UTC. One with no offset is in the courses' time zone."""

        def place(text: str) -> str:
            line = self.lines.filter(self.text(at).str.starts_with(text))[0]
            return f"line {line}, column {self.header[at or 0]!r}"

        values = self.calendar.parse(self._cells(at), place)
        self.reject(self._unread(at, values, required), at, "is not a date.")
        return values

    def date(self, at: int | None) -> pl.Series:
        return self.time(at).dt.convert_time_zone(self.calendar.settings.timezone).dt.date()

    def _cells(self, at: int | None) -> pl.Series:
        return pl.Series(dtype=pl.String).clear(len(self)) if at is None else self.cells[str(at)]

    def _unread(self, at: int | None, values: pl.Series, required: bool = False) -> pl.Series:
        """Which cells gave no value although they hold something, or must."""
        if required or values.null_count() == self._cells(at).null_count():
            return values.is_null() & required
        return values.is_null() & ~self.text(at).str.to_lowercase().is_in(NOTHING).fill_null(True)

    def _drop(self, which: pl.Series) -> pl.Series:
        dropped = which.fill_null(False) & self.alive
        self.alive &= ~dropped
        return dropped
