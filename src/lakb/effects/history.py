"""Read from casework the tables that the comparisons need."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

import polars as pl

from lakb.casework.contacts import NO_ANSWER, Contact
from lakb.effects.comparisons import (
    CONTACTS,
    DRAWS,
    LISTINGS,
    OLDEST_RANKING,
    RANKINGS,
    History,
    first_contacts,
)
from lakb.effects.outcomes import STUDENT

_LAST_RANKING = """SELECT as_of, build, :run FROM builds WHERE finished AND as_of BETWEEN :first AND :last
    AND (SELECT rank FROM suggestions WHERE build = builds.build AND run = :run)
    ORDER BY as_of DESC, build DESC LIMIT 1"""
_RANKING = """SELECT run, ?, pseudonym, rank, risk, recent_events, priority, listed,
    (SELECT json_group_array(key) FROM json_each(actions)) FROM suggestions WHERE build = ? AND run = ?"""
_LISTINGS = """SELECT run, pseudonym, min(as_of) FROM suggestions CROSS JOIN builds USING (build)
    WHERE listed AND finished AND as_of <= ? GROUP BY run, pseudonym"""


def read_history(
    database: sqlite3.Connection, contacts: Sequence[Contact], ends: Mapping[str, date | None], as_of: date
) -> History:
    """The history of some runs up to a date.

    Args:
        database: Casework.
        contacts: Those of any runs.
        ends: The last day of each run that is wanted, or None if it is live.
        as_of: The last day that counts.
    """
    wanted = pl.col("run").is_in(list(ends))
    made = contacts_table((each for each in contacts if each.run in ends), ends, as_of)
    draws = database.execute(
        "SELECT run, pseudonym, drawn_on, pool, won FROM draws WHERE drawn_on <= ?", [as_of.isoformat()]
    )
    drawn = _table(draws, DRAWS).filter(wanted)
    listings = _table(database.execute(_LISTINGS, [as_of.isoformat()]), LISTINGS).filter(wanted)
    # Today's lists are stored only once a build is over, so counting them would make a repeated build differ.
    tried = pl.struct(STUDENT).is_in(made.select(pl.struct(STUDENT)).to_series().implode())
    listings = listings.filter((pl.col("listed_on") < as_of) | tried)

    # A ranking is stored every night, so only those that the comparisons use are read.
    days = first_contacts(made).group_by("run", "tried_on").agg(pl.min("seen")).select("run", "seen")
    needed = {
        _last_ranking(database, run, day) for run, day in {*days.rows(), *drawn.select("run", "day").rows()}
    }
    rows = (row for ranking in sorted(filter(None, needed)) for row in database.execute(_RANKING, ranking))
    return History(_table(rows, RANKINGS), made, drawn, listings)


def contacts_table(contacts: Iterable[Contact], ends: Mapping[str, date | None], as_of: date) -> pl.DataFrame:
    """The contacts made by `as_of`. One whose own date is past that, or past its run's end in `ends`, was logged in a
    replay of the past, and is dated by the build that was then current.
    """
    rows = (
        (
            each.run,
            each.pseudonym,
            each.on if each.on <= (ends[each.run] or as_of) else each.as_of,
            each.as_of,
            each.result != NO_ANSWER,
            list(each.actions),
        )
        for each in contacts
    )
    return pl.DataFrame(list(rows), CONTACTS, orient="row").filter(pl.col("day") <= as_of)


def _last_ranking(database: sqlite3.Connection, run: str, day: date) -> tuple[str, int, str] | None:
    """The date and number of the last build that ranked the run by that day, and the run."""
    span = {"first": (day - OLDEST_RANKING).isoformat(), "last": day.isoformat()}
    return database.execute(_LAST_RANKING, {"run": run, **span}).fetchone()


def _table(rows: Iterable[tuple], schema: pl.Schema) -> pl.DataFrame:
    """SQLite gives dates and lists as text, and truth values as numbers."""
    as_stored = {pl.Date: pl.String, pl.List: pl.String, pl.Boolean: pl.Int64}
    stored = {name: as_stored.get(kind.base_type(), kind) for name, kind in schema.items()}
    return (
        pl.DataFrame(list(rows), stored, orient="row")
        .with_columns(
            *(pl.col(name).str.to_date("%Y-%m-%d") for name, kind in schema.items() if kind == pl.Date),
            *(pl.col(name).str.json_decode(kind) for name, kind in schema.items() if kind == pl.List),
        )
        .cast(schema)
    )
