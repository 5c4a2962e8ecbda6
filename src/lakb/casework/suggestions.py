"""The suggestions table: what each build said of each current student, with an action or without.

A build's rows are saved just before it becomes current. They count once the manifest names them, so a build
that dies in between leaves no history.

A year of nightly builds is too much to scan, and an index by student would be almost as large. So
`ranked_students` has each student's runs once, and their rows are looked up in each build.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from lakb.errors import LakbError

_COLUMNS = "run, pseudonym, rank, risk, recent_events, rules, actions, tutor"
NO_TUTOR = ""
"""Stands for the tutor of the students who have none. They form a caseload of their own."""


@dataclass(frozen=True)
class Suggestion:
    run: str
    pseudonym: str
    rank: int | None
    """The place in the run's ranking, from 1. Builds of format 1 did not keep it."""
    risk: float | None
    recent_events: int | None
    rules: list[str]
    """The names of the rules that called for contact."""
    actions: Mapping[str, int]
    """The IRI of each kind of action that is called for, with its most urgent priority."""
    tutor: str = NO_TUTOR
    """The name of the user whose caseload the student is in."""
    won: bool | None = None
    """The result of the student's draw in the run's lottery, if they have been in one."""


def add_build(database: sqlite3.Connection, as_of: str, miners: Iterable[tuple[str, str]]) -> int:
    """Add an unfinished build, and give its number."""
    summary = [as_of, json.dumps(sorted(miners))]
    return database.execute("INSERT INTO builds (as_of, miners) VALUES (?, ?)", summary).lastrowid or 0


def save_suggestions(
    database: sqlite3.Connection,
    build: int,
    suggestions: Iterable[Suggestion],
    listed: Collection[tuple[str, str]],
) -> None:
    """Replace a build's suggestions. `listed` has the run and pseudonym of those within capacity."""
    database.execute("DELETE FROM suggestions WHERE build = ?", [build])
    rows = (
        (
            build,
            each.run,
            each.pseudonym,
            each.rank,
            each.risk,
            each.recent_events,
            json.dumps(each.rules),
            json.dumps(each.actions),
            each.tutor or None,
            min(each.actions.values(), default=None),
            (each.run, each.pseudonym) in listed,
        )
        for each in suggestions
    )
    columns = f"build, {_COLUMNS}, priority, listed"
    database.executemany(
        f"INSERT INTO suggestions ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
    )
    database.execute(
        "INSERT OR IGNORE INTO ranked_students SELECT pseudonym, run FROM suggestions WHERE build = ?",
        [build],
    )


def finish_build(database: sqlite3.Connection, current: int | None) -> None:
    """Mark the manifest's build as finished, and remove any that died before becoming current."""
    database.execute("UPDATE builds SET finished = 1 WHERE build = ?", [current])
    database.execute(
        """DELETE FROM ranked_students WHERE (pseudonym, run) IN (
            SELECT pseudonym, run FROM builds CROSS JOIN suggestions USING (build) WHERE NOT finished
        ) AND NOT EXISTS (
            SELECT 1 FROM builds CROSS JOIN suggestions USING (build)
            WHERE finished AND run = ranked_students.run AND pseudonym = ranked_students.pseudonym
        )"""
    )
    for table in ("suggestions", "draws"):
        database.execute(f"DELETE FROM {table} WHERE build IN (SELECT build FROM builds WHERE NOT finished)")
    database.execute("DELETE FROM builds WHERE NOT finished")


def has_build(database: sqlite3.Connection, build: int | None) -> bool:
    return bool(database.execute("SELECT 1 FROM builds WHERE build = ?", [build]).fetchone())


def read_suggestions(
    database: sqlite3.Connection, build: int, run: str | None = None, tutor: str | None = None
) -> list[Suggestion]:
    """A build's suggestions in the order of each run's ranking: all, or those of a `run`, a `tutor` or both."""
    if not has_build(database, build):
        raise LakbError("casework.sqlite is older than the current build. Run `lakb build`.")
    of_run = "" if run is None else "AND run = :run"
    of_tutor = "" if tutor is None else "AND tutor IS nullif(:tutor, '')"
    query = f"""SELECT {_COLUMNS}, won FROM suggestions LEFT JOIN draws USING (run, pseudonym)
        WHERE suggestions.build = :build {of_run} {of_tutor} ORDER BY run, rank"""
    return list(map(_suggestion, database.execute(query, {"build": build, "run": run, "tutor": tutor})))


def trend(
    database: sqlite3.Connection, current: int, as_of: str, run: str, pseudonym: str
) -> list[tuple[str, Suggestion]]:
    """A student's suggestion on each date up to `as_of`, from the latest build of that date."""
    rows = database.execute(
        f"""SELECT as_of, {_COLUMNS} FROM (
            SELECT max(build) AS build, as_of FROM builds
            WHERE (finished OR build = ?) AND as_of <= ? GROUP BY as_of
        ) CROSS JOIN suggestions USING (build) WHERE run = ? AND pseudonym = ? ORDER BY as_of""",
        [current, as_of, run, pseudonym],
    )
    return [(row[0], _suggestion(row[1:])) for row in rows]


def situation_on(
    database: sqlite3.Connection, day: date, run: str, pseudonym: str
) -> tuple[dict[str, int], bool] | None:
    """A student's actions, and whether they were listed, in the last build for that day or before, if it kept them."""
    row = database.execute(
        """SELECT actions, listed FROM suggestions WHERE rank IS NOT NULL AND run = ? AND pseudonym = ? AND build = (
            SELECT build FROM builds WHERE finished AND as_of <= ? ORDER BY as_of DESC, build DESC LIMIT 1
        )""",
        [run, pseudonym, day.isoformat()],
    ).fetchone()
    return (json.loads(row[0]), bool(row[1])) if row else None


def suggestions_for(database: sqlite3.Connection, pseudonym: str) -> list[tuple[str, Suggestion]]:
    """Every build's suggestions for one student, each with its date."""
    query = f"""SELECT as_of, {_COLUMNS} FROM ranked_students CROSS JOIN builds
        CROSS JOIN suggestions USING (build, run, pseudonym) WHERE pseudonym = ? ORDER BY build, run"""
    return [(row[0], _suggestion(row[1:])) for row in database.execute(query, [pseudonym])]


def last_days(database: sqlite3.Connection) -> dict[str, date]:
    """For each run, the last day on which a build ranked it or a contact was made in it."""
    rows = database.execute(
        """SELECT run, max(day) FROM (
            SELECT run, (
                SELECT as_of FROM builds
                WHERE EXISTS (SELECT 1 FROM suggestions WHERE build = builds.build AND run = ranked.run)
                ORDER BY as_of DESC LIMIT 1
            ) AS day FROM (SELECT DISTINCT run FROM ranked_students) AS ranked
            UNION ALL SELECT run, as_of FROM contacts
        ) GROUP BY run"""
    )
    return {run: date.fromisoformat(day) for run, day in rows if day}


def _suggestion(row: tuple) -> Suggestion:
    """From `_COLUMNS`, and `won` if that follows them."""
    run, pseudonym, rank, risk, recent_events, rules, actions, tutor, *drawn = row
    won = None if drawn in ([], [None]) else bool(drawn[0])
    return Suggestion(
        run, pseudonym, rank, risk, recent_events, _decoded(rules), _decoded(actions), tutor or NO_TUTOR, won
    )


# Few sets of rules and actions occur, and decoding them would be most of the cost of reading a ranking.
_decoded = lru_cache(4096)(json.loads)
