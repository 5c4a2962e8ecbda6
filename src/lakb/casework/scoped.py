"""Casework as one user may see and change it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lakb.casework.database import STUDENT_TABLES, Casework
from lakb.errors import LakbError

_REFUSAL = "That is not a contact with one of your students."


@dataclass(frozen=True)
class ScopedCasework(Casework):
    """A reader finds only the rows of the user's students, and a writer can log and undo only their contacts."""

    runs: tuple[str, ...]
    covers: Callable[[str, str], bool]
    """Whether the student with a run and a pseudonym is one of theirs."""

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with super().reading() as database:
            database.create_function("covers", 2, self.covers)
            # A view takes no parameters. Naming the runs in it lets SQLite use its indexes.
            runs = ", ".join(database.execute("SELECT quote(?)", [run]).fetchone()[0] for run in self.runs)
            for table in STUDENT_TABLES:
                # A temporary view hides the table of the same name, and has no rowid unless it is given one.
                columns = "*, rowid AS rowid" if table == "contacts" else "*"
                database.execute(
                    f"""CREATE TEMP VIEW {table} AS SELECT {columns} FROM main.{table}
                    WHERE run IN ({runs}) AND covers(run, pseudonym)"""
                )
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with super().writing() as database:
            database.create_function("covers", 2, self.covers)
            for event, row in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD")):
                database.execute(
                    f"""CREATE TEMP TRIGGER own_{event} BEFORE {event} ON main.contacts
                    WHEN NOT covers({row}.run, {row}.pseudonym) BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"""
                )
            try:
                yield database
            except sqlite3.IntegrityError as error:
                if str(error) != _REFUSAL:
                    raise
                raise LakbError(_REFUSAL) from None
