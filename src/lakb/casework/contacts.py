"""The contacts table: each thing that staff did for a student."""

import json
import random
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from lakb.keys import key_of

REACHED, NO_ANSWER = RESULTS = ("reached", "no-answer")
NO_ACTION = "contact"
"""What the log calls an entry that covers no action."""
ID_LETTERS = "bcdfghjkmnpqrstvwxz"
"""No digits or vowels, so that neither a spreadsheet nor a reader takes an id for a number, a date or a word."""
ID_LENGTH = 10
_COLUMNS = "id, run, pseudonym, actions, made_on, as_of, made_by, result, note, listed, inactive_days"


def new_id() -> str:
    return "".join(random.SystemRandom().choices(ID_LETTERS, k=ID_LENGTH))


@dataclass(frozen=True)
class Contact:
    run: str
    pseudonym: str
    actions: Mapping[str, int]
    """The IRI of each kind of action that it covers, with the priority that the action then had."""
    on: date
    as_of: date
    """The same day by the knowledge base's clock, which lags when the build is old or replays the past."""
    by: str | None = None
    result: str | None = None
    note: str | None = None
    listed: bool = False
    """The student was on the worklist, and not yet done."""
    id: str = field(default_factory=new_id)
    inactive_days: int | None = None
    """For how long the student had been inactive on that day, if the records said."""

    def age(self, as_of: date) -> int | None:
        """Days from the contact to a build's date, by whichever clock is nearer. None if it came later by both."""
        return min(((as_of - day).days for day in (self.on, self.as_of) if day <= as_of), default=None)


def add_contacts(database: sqlite3.Connection, contacts: Iterable[Contact]) -> None:
    insert = f"INSERT INTO contacts ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    database.executemany(insert, map(_row, contacts))


def read_contacts(database: sqlite3.Connection, **equal: str | None) -> list[Contact]:
    """The contacts, oldest first. Keywords select by `id`, `run` or `pseudonym`, unless they are None."""
    given = {column: value for column, value in equal.items() if value is not None}
    conditions = " AND ".join(f"{column} = :{column}" for column in given) or "TRUE"
    rows = database.execute(
        f"SELECT {_COLUMNS} FROM contacts WHERE {conditions} ORDER BY made_on, rowid", given
    )
    return list(map(_contact, rows))


def contacts_of(database: sqlite3.Connection, run: str, pseudonyms: Iterable[str]) -> list[Contact]:
    """The contacts with some of a run's students, oldest first."""
    query = f"""SELECT {_COLUMNS} FROM contacts
        WHERE run = ? AND pseudonym IN (SELECT value FROM json_each(?)) ORDER BY made_on, rowid"""
    return list(map(_contact, database.execute(query, [run, json.dumps(list(pseudonyms))])))


def contacts_key(contacts: Iterable[Contact]) -> str:
    """Changes whenever a contact is added or taken back. None is ever edited."""
    return key_of(sorted(contact.id for contact in contacts))


def remove_contact(database: sqlite3.Connection, id_: str) -> None:
    """Its bytes are overwritten, since a note may be taken back for being about the wrong student."""
    database.execute("PRAGMA secure_delete = ON")
    database.execute("DELETE FROM contacts WHERE id = ?", [id_])


def _row(contact: Contact) -> tuple:
    # Undecodable bytes on a command line arrive as lone surrogates, which SQLite refuses.
    by, note = (text and text.encode(errors="replace").decode() for text in (contact.by, contact.note))
    return (
        contact.id,
        contact.run,
        contact.pseudonym,
        json.dumps(contact.actions),
        contact.on.isoformat(),
        contact.as_of.isoformat(),
        by,
        contact.result,
        note,
        contact.listed,
        contact.inactive_days,
    )


def _contact(row: tuple) -> Contact:
    id_, run, pseudonym, actions, on, as_of, by, result, note, listed, inactive = row
    day, as_of_day = date.fromisoformat(on), date.fromisoformat(as_of)
    return Contact(
        run, pseudonym, json.loads(actions), day, as_of_day, by, result, note, bool(listed), id_, inactive
    )
