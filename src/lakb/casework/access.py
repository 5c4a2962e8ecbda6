"""The access table: each time that someone saw a student's page, or took students' data away."""

import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime

from lakb.casework.erasure import Erasures
from lakb.text import user_name


@dataclass(frozen=True)
class Seen:
    what: str
    """The page, query or command. It never holds the user's own text, which could name a student."""
    run: str | None = None
    """None for every run."""
    pseudonym: str | None = None
    """None for all the students that the user may see in the run."""


@dataclass(frozen=True)
class Access:
    at: str
    """In ISO 8601, in UTC."""
    user: str
    seen: Seen


def add_accesses(database: sqlite3.Connection, user: str, seen: Iterable[Seen], erasures: Erasures) -> None:
    """Note that the `user` has just `seen` these. A student who joined the `erasures` meanwhile is left out."""
    at = datetime.now(UTC).isoformat(timespec="seconds")
    database.executemany(
        "INSERT INTO access VALUES (?, ?, ?, ?, ?)",
        (
            (at, user, each.what, each.run, each.pseudonym)
            for each in seen
            if not (each.pseudonym and erasures.covers(each.pseudonym))
        ),
    )


def read_accesses(
    database: sqlite3.Connection,
    user: str | None = None,
    pseudonym: str | None = None,
    runs: Collection[str] = (),
) -> list[Access]:
    """The trail, oldest first.

    Args:
        database: A connection to casework.
        user: Only this user's, in any letter case.
        pseudonym: Only what was about this student, or about many students and may have included them.
        runs: That student's runs.
    """
    where = "WHERE pseudonym = :student OR pseudonym IS NULL" if pseudonym else ""
    rows = database.execute(f"SELECT * FROM access {where} ORDER BY rowid", {"student": pseudonym})
    accesses = (Access(at, name, Seen(*seen)) for at, name, *seen in rows)
    return [
        access
        for access in accesses
        if (user is None or user_name(access.user) == user_name(user))
        and (pseudonym is None or access.seen.pseudonym or access.seen.run in (None, *runs))
    ]


def last_accesses(database: sqlite3.Connection) -> dict[str, date]:
    """For each run on the trail, the day of its latest entry."""
    rows = database.execute("SELECT run, max(at) FROM access WHERE run IS NOT NULL GROUP BY run")
    return {run: datetime.fromisoformat(at).date() for run, at in rows}
