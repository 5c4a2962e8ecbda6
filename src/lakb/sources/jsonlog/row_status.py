"""Decide whether each row is read, left out or rejected, and enter it in its file's tally."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.sources.jsonlog.acts import OUTSIDE
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.rows import identifiers
from lakb.sources.reader import Tally

BAD_TIME = "The time is not an ISO 8601 date and time between 1990 and 2200."
UNDATED = "no time"
VOIDED = "voided"
REPEATED = "repeats another record"


def tally_rows(log: Log, rows: pl.DataFrame, tallies: Sequence[Tally]) -> pl.Series:
    """Why each of `rows`, which are the log's with their `person`, is not read; null for those that are."""
    acts, actors = log.act_table, log.actor_table
    rejections = {BAD_TIME, *acts["rejected"].drop_nulls(), *actors["rejected"].drop_nulls()}
    omissions = {OUTSIDE, UNDATED, VOIDED, REPEATED, *acts["left_out"], *actors["left_out"]} - {None}
    statuses = pl.Enum(sorted(rejections | omissions))

    def status(reason: str, condition: pl.Expr) -> pl.Expr:
        return pl.when(condition).then(pl.lit(reason, statuses))

    nobody = pl.col("person").is_null()
    is_listing = pl.col("enrolment").is_not_null() & pl.col("enrolment").ne_missing("left")
    needs_time = ~(log.act(pl.col("thread").is_not_null() | is_listing) | log.is_attempt)
    rows = rows.with_columns(
        status=pl.coalesce(
            log.act("rejected", statuses),
            log.act("left_out", statuses),
            pl.when(nobody).then(log.actor("rejected", statuses)),
            status(BAD_TIME, pl.col("bad_time")),
            status(VOIDED, pl.col("id").is_in(identifiers(acts["voids"]).drop_nulls().implode())),
            pl.when(nobody).then(log.actor("left_out", statuses)),
            status(OUTSIDE, log.act(pl.col("run").is_null())),
            status(UNDATED, pl.col("time").is_null() & needs_time),
        )
    )
    rows = rows.with_columns(rows["status"].scatter(_repeats(log, rows), REPEATED))
    _count(rows.lazy(), rejections, tallies)
    return rows["status"]


def _repeats(log: Log, rows: pl.DataFrame) -> pl.Series:
    """The positions of records that repeat an earlier one.

    With an id, any copy is a repeat. With none, equal records in one file are real, and only another file's
    copies of them are repeats.
    """
    which = pl.coalesce("id", pl.col("time").cast(pl.UInt64))
    what = log.act(pl.struct("verb", "run", "resource", "post").hash())
    key = pl.when(pl.col("status").is_null(), which.is_not_null()).then(
        which.hash(1) ^ pl.col("person").hash(2) ^ what
    )
    keys = rows.select(key).to_series()
    ordered = np.sort(keys.drop_nulls().to_numpy())
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    alike = rows.select("id", "time", "file", "score", key=keys).with_row_index()
    alike = alike.filter(pl.col("key").is_in(twice.implode())).sort(
        "key", "time", "file", "score", nulls_last=True
    )
    # A record's copies are now neighbours, so the nth in its file is a repeat if an earlier file had n.
    position = pl.int_range(pl.len())
    starts_key = pl.col("key").ne_missing(pl.col("key").shift())
    starts_file = starts_key | pl.col("file").ne_missing(pl.col("file").shift())
    nth = pl.when(pl.col("id").is_null()).then(position - (position * starts_file).cum_max()).otherwise(0)
    rising = starts_key.cum_sum().cast(pl.Int64) * len(rows) + nth
    return alike.filter(rising <= rising.cum_max().shift())["index"]


def _count(rows: pl.LazyFrame, rejections: set[str], tallies: Sequence[Tally]) -> None:
    rejected = pl.col("status").is_in(rejections).fill_null(False)
    for file, line, reason in rows.filter(rejected).select("file", "line", "status").collect().iter_rows():
        tallies[file].rejected.append((line, reason))
    counts = rows.filter(~rejected).group_by("file", "status").agg(pl.len(), pl.col("score").is_nan().sum())
    for file, reason, count, unscaled in counts.sort("file", "status").collect().iter_rows():
        if reason:
            tallies[file].leave_out(reason, count)
            continue
        tallies[file].read += count
        if unscaled:
            tallies[file].notes.append(
                f"Scores that state no maximum, or are no number, count as unmarked: {unscaled:,}."
            )
    for tally in tallies:
        tally.rejected.sort()
