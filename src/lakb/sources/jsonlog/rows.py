"""Turn decoded records into narrow rows of numbers."""

import math
from collections.abc import Callable, Hashable
from functools import reduce
from operator import iadd
from typing import Any, Generic, TypeVar

import msgspec
import polars as pl

from lakb.sources.table.times import parse_iso

CACHE_SIZE = 1 << 17
FIRST_YEAR = 1990
"""An earlier time comes from a clock that was never set."""

Number = float | str | bool | None
"""A field that should be a number. Exporters also write it as text, and `false` for none."""
UNSCALED = math.nan
"""A score that is no number, or whose maximum is not stated."""
NULL = msgspec.Raw(b"null")

Measures = tuple[float | None, Number, Number, Number, Number, Number]
MEASURES = {
    "score": pl.Float64,
    "attempts": pl.Int16,
    "progress": pl.Float32,
    "reached": pl.Float32,
    "resumes": pl.Float32,
    "duration": pl.Float32,
}
"""A video played up to second `reached`, and goes on from second `resumes`."""
Row = tuple[str | None, str | None, int, int, Measures | None]
"""A record's id and time as written, the codes of its actor and its act, and its measures if it has any."""

Value = TypeVar("Value", bound=Hashable)


class Codes(dict[tuple[Any, ...], int], Generic[Value]):
    """Dictionary encoding: `codes[fields]` is the number of `interpret(*fields)`, which is memoised."""

    def __init__(self, interpret: Callable[..., Value]) -> None:
        self._interpret = interpret
        self._numbers: dict[Value, int] = {}

    def __missing__(self, fields: tuple[Any, ...]) -> int:
        if len(self) >= CACHE_SIZE:
            self.clear()
        code = self[fields] = self._numbers.setdefault(self._interpret(*fields), len(self._numbers))
        return code

    @property
    def distinct(self) -> list[Value]:
        """The values, in the order of their codes."""
        return list(self._numbers)


def frame_of(files: list[int], lines: list[int], cells: list[Any], zone: str) -> pl.DataFrame:
    """`cells` holds one `Row` after another."""
    ids, times, actors, acts, measures = (cells[offset::5] for offset in range(5))
    codes = {"file": files, "line": lines, "actor": actors, "act": acts}
    written = pl.Series(times, dtype=pl.String)
    time = pl.lit(parse_iso(written, zone))
    plausible = (time.dt.year() >= FIRST_YEAR).fill_null(False)
    frame = pl.DataFrame(codes, schema=dict.fromkeys(codes, pl.UInt32)).with_columns(
        time=pl.when(plausible).then(time),
        bad_time=~plausible & (written != "").fill_null(False),
        id=identifiers(pl.Series(ids, dtype=pl.String)),
    )
    present = pl.Series(list(map(bool, measures)), dtype=pl.Boolean)
    position = pl.select(pl.when(present).then(present.cum_sum() - 1)).to_series()
    flat: list[Number] = reduce(iadd, filter(None, measures), [])
    values = pl.Series(flat, dtype=pl.Float64, strict=False)
    for offset, (name, dtype) in enumerate(MEASURES.items()):
        column = values.gather_every(len(MEASURES), offset)
        if name != "score":
            column = pl.select(pl.when(column.is_between(0, 1e9)).then(column)).to_series()
        frame = frame.with_columns(column.cast(dtype, strict=False).gather(position).alias(name))
    return frame


def percent(points: Number, most: Number, least: Number = 0) -> float | None:
    """A score from 0 to 100; `UNSCALED` with no maximum; None where there is nothing to score."""
    try:
        above = float(points) - float(least or 0)  # type: ignore[arg-type]
        share = UNSCALED if most is None else above / (float(most) - float(least or 0))
    except ValueError:
        return UNSCALED if points else None
    except (TypeError, ZeroDivisionError):
        return None
    return share if math.isnan(share) else round(100 * min(max(share, 0.0), 1.0), 6)


def identifiers(ids: pl.Series) -> pl.Series:
    """Records' ids as numbers. UUIDs are equal whatever their letter case."""
    return pl.select(pl.when(ids != "").then(ids.str.to_lowercase().hash())).to_series()
