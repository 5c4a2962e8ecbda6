"""Casework as one user may see and change it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from lakb.casework.database import STUDENT_TABLES, Casework
from lakb.errors import LakbError

_REFUSAL = "That is not a contact with one of your students."


@dataclass(frozen=True)
class ScopedCasework(Casework):
    """A reader finds only the rows of the user's students, and a writer can log and undo only their contacts."""

    whole_runs: frozenset[str]
    caseloads: Mapping[str, frozenset[str]]
    """For each of their other runs, the pseudonyms of their students."""

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with super().reading() as database:
            for table in STUDENT_TABLES:
                # A temporary view hides the table of the same name, and has no rowid unless it is given one.
                columns = "*, rowid AS rowid" if table == "contacts" else "*"
                database.execute(
                    f"CREATE TEMP VIEW {table} AS SELECT {columns} FROM main.{table} WHERE {self._covered('')}"
                )
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with super().writing() as database:
            for event, row in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD")):
                database.execute(
                    f"""CREATE TEMP TRIGGER own_{event} BEFORE {event} ON main.contacts
                    WHEN NOT ({self._covered(f"{row}.")}) BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"""
                )
            try:
                yield database
            except sqlite3.IntegrityError as error:
                if str(error) != _REFUSAL:
                    raise
                raise LakbError(_REFUSAL) from None

    def _covered(self, prefix: str) -> str:
        """The condition that a row, whose columns have this `prefix`, is of one of the user's students."""
        run, pseudonym = f"{prefix}run", f"{prefix}pseudonym"
        cases = "".join(
            f"WHEN {_literals([id_])} THEN {pseudonym} IN ({_literals(theirs)}) "
            for id_, theirs in self.caseloads.items()
        )
        # Naming all the runs first lets SQLite use its indexes.
        in_runs = f"{run} IN ({_literals([*self.whole_runs, *self.caseloads])})"
        return f"{in_runs} AND CASE {run} {cases} ELSE TRUE END" if cases else in_runs


def _literals(texts: Iterable[str]) -> str:
    """The `texts` as SQL, since a view and a trigger take no parameters."""
    return ", ".join("'" + text.replace("'", "''") + "'" for text in texts)
