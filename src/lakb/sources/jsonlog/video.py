"""The share of a video that someone has watched, from the positions that its player reports."""

from collections.abc import Iterator

import numpy as np
import polars as pl

STEPS_A_SECOND = 10
LONGEST_SECONDS = 12 * 3600
SLICE_ROWS = 500_000


def progress(rows: pl.DataFrame) -> pl.Series:
    """The share of its `item` that a row's `person` had played by then, unless the row states it.

    Skipped parts do not count, and repeated parts count once. No later row bears on a row.
    """
    shares = rows["progress"].clip(0, 1).to_numpy(writable=True)
    timed = pl.all_horizontal(pl.col("item", "time", "resumes").is_not_null())
    lengths = _lengths(rows.lazy())
    slices = len(rows) // SLICE_ROWS + 1
    for number in range(slices):
        positions = rows.lazy().with_row_index().filter(timed, pl.col("person") % slices == number)
        played = _stretches(positions, lengths).collect()
        steps = np.fromiter(_union(*(played[name].to_list() for name in ("first", "start", "end"))), float)
        played = played.with_columns(share=(pl.lit(steps / STEPS_A_SECOND) / pl.col("duration")).clip(0, 1))
        played = played.filter(pl.col("progress").is_null())
        shares[played["index"].to_numpy()] = played["share"].to_numpy()
    return pl.Series("progress", shares, nan_to_null=True)


def _lengths(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each item's greatest stated length so far. Older players state one only when a video ends."""
    stated = rows.filter(pl.col("duration") > 0).group_by("item", "duration").agg(pl.min("time")).drop_nulls()
    rising = stated.sort("time", "duration")
    return rising.select("item", "time", length=pl.col("duration").cum_max().over("item")).collect().lazy()


def _stretches(positions: pl.LazyFrame, lengths: pl.LazyFrame) -> pl.LazyFrame:
    """The steps that were played between each row and the one before it."""

    def step(seconds: pl.Expr) -> pl.Expr:
        return (seconds.clip(0, LONGEST_SECONDS) * STEPS_A_SECOND).round().cast(pl.Int32).fill_null(0)

    first = pl.any_horizontal(pl.col("person", "item").ne_missing(pl.col("person", "item").shift()))
    return (
        positions.sort("time")
        .join_asof(lengths, on="time", by="item", check_sortedness=False)
        .sort("person", "item", "time", "reached", "resumes", nulls_last=True)
        .select(
            "index",
            "progress",
            first=first,
            start=step(pl.when(~first).then(pl.col("resumes").shift())),
            end=step(pl.col("reached")),
            duration=pl.when(pl.col("duration") > 0).then("duration").otherwise("length"),
        )
    )


def _union(firsts: list[bool], starts: list[int], ends: list[int]) -> Iterator[int]:
    """The size of a running union of intervals. It has no vectorised form, so is kept as one bit a step."""
    seen = count = 0
    for first, start, end in zip(firsts, starts, ends, strict=True):
        if first:
            seen = count = 0
        if end > start:
            seen |= (1 << end) - (1 << start)
            count = seen.bit_count()
        yield count
