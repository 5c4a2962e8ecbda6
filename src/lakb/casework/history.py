"""Choose the builds between which changes are shown."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

PLANTED = (("", "planted"),)
"""In place of the miners of a build that never ran: one of the demo's past worklists. No change is shown since one."""


@dataclass(frozen=True)
class PastBuild:
    number: int
    as_of: str
    miners: frozenset[tuple[str, str]]
    """Each live run, with each miner that ran on it."""


def read_build(database: sqlite3.Connection, number: int) -> PastBuild:
    as_of, miners = database.execute("SELECT as_of, miners FROM builds WHERE build = ?", [number]).fetchone()
    return PastBuild(number, as_of, _miners(miners))


def earlier_build(database: sqlite3.Connection, current: PastBuild, since: date | None) -> PastBuild | None:
    """The build to compare the `current` one with, if there is any.

    It is the one before or, with `since`, the last for that date or an earlier one. If the history starts
    after that date, it is the last for the history's first date.
    """
    # Each build's list of miners is long, so the search stops at the first that will do.
    builds = "SELECT build FROM builds WHERE finished AND miners != :planted"
    query = f"SELECT ({builds} AND build < :current ORDER BY build DESC LIMIT 1)"
    if since is not None:
        if since.isoformat() >= current.as_of:
            return current
        query = f"""SELECT coalesce(
            ({builds} AND as_of <= :since ORDER BY as_of DESC, build DESC LIMIT 1),
            ({builds} AND as_of < :as_of ORDER BY as_of, build DESC LIMIT 1)
        )"""
    values = {"current": current.number, "as_of": current.as_of, "since": since and since.isoformat()}
    (number,) = database.execute(query, values | {"planted": json.dumps(PLANTED)}).fetchone()
    return None if number is None else read_build(database, number)


@lru_cache(2)
def _miners(text: str) -> frozenset[tuple[str, str]]:
    """Every user's page compares the same two builds, each of which may have thousands of runs."""
    return frozenset(map(tuple, json.loads(text)))


@lru_cache(1)
def runs_lacking_miners(before: PastBuild, after: PastBuild) -> set[str]:
    """The runs on which a miner ran `before`, and not `after`."""
    return {run for run, _ in before.miners - after.miners}
