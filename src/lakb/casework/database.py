"""The file `casework.sqlite`: its schema, connections and transactions."""

import hmac
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lakb.casework.erasure import Erasures, damaged_list
from lakb.errors import LakbError

BUSY_SECONDS = 120
STUDENT_TABLES = ("contacts", "suggestions", "ranked_students", "draws", "access")
"""Those with the columns `run` and `pseudonym`. Erasure and retention cover each."""

MIGRATIONS = [
    """
    CREATE TABLE contacts (
        id TEXT NOT NULL UNIQUE,
        run TEXT NOT NULL,
        pseudonym TEXT NOT NULL,
        actions TEXT NOT NULL,
        made_on TEXT NOT NULL,
        as_of TEXT NOT NULL,
        made_by TEXT,
        result TEXT,
        note TEXT,
        listed INTEGER NOT NULL
    );
    CREATE INDEX contacts_of_student ON contacts (run, pseudonym);
    CREATE TABLE builds (
        build INTEGER PRIMARY KEY,
        as_of TEXT NOT NULL,
        miners TEXT NOT NULL,
        finished INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE suggestions (
        build INTEGER NOT NULL,
        run TEXT NOT NULL,
        pseudonym TEXT NOT NULL,
        rank INTEGER,
        risk REAL,
        recent_events INTEGER,
        rules TEXT NOT NULL,
        actions TEXT NOT NULL,
        priority INTEGER,
        listed INTEGER,
        PRIMARY KEY (build, run, pseudonym)
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE folder (key_check TEXT, erased INTEGER NOT NULL);
    INSERT INTO folder VALUES (NULL, 0);
    """,
    """
    ALTER TABLE suggestions ADD COLUMN tutor TEXT;
    ALTER TABLE contacts ADD COLUMN inactive_days INTEGER;
    CREATE TABLE draws (
        run TEXT NOT NULL,
        pseudonym TEXT NOT NULL,
        build INTEGER NOT NULL,
        drawn_on TEXT NOT NULL,
        pool INTEGER NOT NULL,
        seed INTEGER NOT NULL,
        won INTEGER NOT NULL,
        PRIMARY KEY (run, pseudonym)
    ) WITHOUT ROWID;
    CREATE TABLE users (
        user_key TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        role TEXT NOT NULL,
        runs TEXT NOT NULL,
        token_hash TEXT NOT NULL UNIQUE
    );
    CREATE TABLE sessions (
        secret_hash TEXT PRIMARY KEY,
        user_key TEXT NOT NULL,
        user TEXT NOT NULL,
        expires REAL NOT NULL
    );
    CREATE TABLE used_nonces (nonce TEXT PRIMARY KEY, expires REAL NOT NULL);
    CREATE TABLE access (
        at TEXT NOT NULL,
        user TEXT NOT NULL,
        what TEXT NOT NULL,
        run TEXT,
        pseudonym TEXT
    );
    CREATE INDEX access_to_student ON access (pseudonym);
    """,
    """
    CREATE INDEX listed_students ON suggestions (run, pseudonym, build) WHERE listed;
    """,
    """
    CREATE TABLE removed_users (user_key TEXT PRIMARY KEY);
    """,
    """
    CREATE TABLE ranked_students (
        pseudonym TEXT NOT NULL,
        run TEXT NOT NULL,
        PRIMARY KEY (pseudonym, run)
    ) WITHOUT ROWID;
    INSERT OR IGNORE INTO ranked_students SELECT pseudonym, run FROM suggestions;
    CREATE INDEX builds_by_date ON builds (as_of, build, finished);
    """,
]
"""Each takes the schema to the next version, which SQLite keeps as `user_version`. Never edit a released one."""


@dataclass(frozen=True)
class Casework:
    """The database at `path`. In WAL mode readers never wait, and writers queue for one another."""

    path: Path

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees the database as it was at its first query."""
        with self._connected() as database:
            database.execute("BEGIN")
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction: all of it is kept, or none."""
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.commit()

    def check_key(self, key: bytes) -> None:
        """Refuse any key but the first that was used here."""
        check = hmac.digest(key, b"casework", "sha256").hex()
        with self.writing() as database:
            database.execute("UPDATE folder SET key_check = ? WHERE key_check IS NULL", [check])
            if database.execute("SELECT key_check FROM folder").fetchone() != (check,):
                raise LakbError(
                    f"{self.path.with_name('key')} is not this knowledge base's key. Restore its own: with another, "
                    "the contacts, the history and the erasure list would match nobody."
                )

    def enforce(self, erasures: Erasures) -> None:
        """Delete the rows of anyone who was forgotten since this file, perhaps a restored one, saw the list."""
        with self.reading() as database:
            (seen,) = database.execute("SELECT erased FROM folder").fetchone()
        if seen > len(erasures.tokens):
            raise damaged_list(self.path.parent)
        if seen < len(erasures.tokens):
            self.delete("pseudonym", erasures.covers)
            with self.writing() as database:
                database.execute("UPDATE folder SET erased = max(erased, ?)", [len(erasures.tokens)])

    def delete(self, column: str, is_deleted: Callable[[str], bool]) -> None:
        """Delete rows by their `pseudonym` or `run`, and rewrite the file and its WAL so that no trace stays."""
        with self._connected() as database:
            database.create_function("is_deleted", 1, cache(is_deleted), deterministic=True)
            database.execute("BEGIN IMMEDIATE")
            for table in STUDENT_TABLES:
                database.execute(f"DELETE FROM {table} WHERE {column} IS NOT NULL AND is_deleted({column})")
            database.commit()
            database.execute("VACUUM")
            # SQLite waits for readers and writers, but not for another connection's checkpoint.
            deadline = time.monotonic() + BUSY_SECONDS
            while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() >= deadline:
                    raise LakbError(
                        f"{self.path} holds erased data and is in use. Stop what reads it, and try again."
                    )
                time.sleep(0.05)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # WAL mode needs files beside the database, even to read. Where none can be made, nobody writes.
        archived = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        uri = f"{self.path.as_uri()}?{'immutable=1' if archived else 'mode=rw'}"
        try:
            with closing(sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, uri=True)) as database:
                version = _version(database)
                if version > len(MIGRATIONS):
                    raise LakbError(f"{self.path} was written by a newer lakb. Upgrade lakb.")
                if not version:
                    raise sqlite3.DatabaseError("it is empty")
                if version < len(MIGRATIONS):
                    migrate(database)
                yield database
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
            ):
                raise LakbError(f"{self.path} cannot be used just now, and is unchanged: {error}.") from None
            reason = error if self.path.exists() else "it is missing"
            raise LakbError(
                f"{self.path} cannot be used: {reason}. It holds the contacts, notes and history, so if it is "
                "lost or damaged, restore it from a backup."
            ) from None


def migrate(database: sqlite3.Connection) -> None:
    """Apply, in one transaction, the migrations that the database lacks."""
    database.execute("BEGIN IMMEDIATE")
    for script in MIGRATIONS[_version(database) :]:
        # `executescript` would commit first.
        for statement in script.split(";"):
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    database.commit()


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]
