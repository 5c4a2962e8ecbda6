"""The geometry of the charts. The macros in `templates/draw.html` turn it into SVG."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

COLOURS = 7
"""How many distinct colours the stylesheet has, as the classes `c1` and up."""

Row = Mapping[str, Any]


def colour(number: int | None) -> str:
    """The CSS class for the group with this `number`, from 1. Any group without a colour of its own gets `c0`."""
    return f"c{number}" if number and number <= COLOURS else "c0"


@dataclass(frozen=True)
class Scale:
    """Maps the range of its ticks onto the pixels from `start` to `end`."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(self.start + (value - low) / (high - low) * (self.end - self.start), 1)


def scale(values: Iterable[float], start: float, end: float, whole: bool = False) -> Scale:
    """A scale from pixel `start` to `end` that covers `values` and zero. Ticks are round, and integers if `whole`."""
    covered = [0, *values]
    low, high = min(covered), max(covered)
    if low == high:
        high = 1
    rough = (high - low) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = max(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough), whole)
    steps = range(math.floor(round(low / step, 9)), math.ceil(round(high / step, 9)) + 1)
    return Scale([round(number * step, 9) for number in steps], start, end)


def histogram(values: Iterable[float], low: float, high: float, bins: int) -> list[int]:
    """Counts of `values` in `bins` equal bins from `low` to `high`. Outliers count in the first or last bin."""
    places = (math.floor(round((value - low) / (high - low) * bins, 9)) for value in values)
    counts = Counter(min(max(place, 0), bins - 1) for place in places)
    return [counts[place] for place in range(bins)]


def downsample(rows: Sequence[Row], most: int) -> Sequence[Row]:
    """Evenly spaced rows, no more than `most`."""
    return rows[:: max(math.ceil(len(rows) / most), 1)]


@dataclass(frozen=True)
class Grid:
    columns: list[Any]
    cells: dict[Any, dict[Any, float]]
    """By row, then by column."""
    largest: float


def grid(rows: Iterable[Row], down: str, across: str, value: str) -> Grid:
    """Pivot `rows` for a heat map. `down`, `across` and `value` are the keys of the row, column and cell."""
    cells: dict[Any, dict[Any, float]] = {}
    for row in rows:
        cells.setdefault(row[down], {})[row[across]] = row[value]
    columns = sorted({column for line in cells.values() for column in line})
    return Grid(columns, cells, max((abs(v) for line in cells.values() for v in line.values()), default=0))
