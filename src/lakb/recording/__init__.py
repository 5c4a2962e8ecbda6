"""Log contacts, and take them back. Each call is one transaction, and none waits for a build."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace

from lakb.casework.contacts import Contact, add_contacts, read_contacts, remove_contact
from lakb.casework.erasure import Erasures
from lakb.casework.users import Role
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.queries import KnowledgeBase
from lakb.queries.snapshot import Snapshot
from lakb.recording.resolver import ContactRequest, Recorded, Resolver
from lakb.text import user_name, xml_safe


class NotTheirsError(LakbError):
    """A tutor tried to take back a colleague's contact."""


def record(kb: KnowledgeBase, request: ContactRequest) -> Recorded:
    recorded = Resolver(kb.now()).resolve(request)
    with kb.casework.writing() as database:
        add_unless_forgotten(database, kb.folder, [(request, recorded)])
    return recorded


def record_once(snapshot: Snapshot, folder: Folder, request: ContactRequest) -> Contact:
    """As `record`, but a request that says just what the student's latest contact says gives that contact.

    So a second click, or a form that is sent again, adds nothing.
    """
    assert snapshot.casework is not None
    recorded = Resolver(snapshot).resolve(request)
    new = recorded.contact
    with snapshot.casework.writing() as database:
        for latest in read_contacts(database, run=new.run, pseudonym=new.pseudonym)[-1:]:
            # The first click changed whether the student was still to do and, if none were named, the open actions.
            actions = latest.actions if request.kinds is None else new.actions
            if latest == replace(new, id=latest.id, listed=latest.listed, actions=actions):
                return latest
        add_unless_forgotten(database, folder, [(request, recorded)])
    return new


def add_unless_forgotten(
    database: sqlite3.Connection, folder: Folder, entries: Sequence[tuple[ContactRequest, Recorded]]
) -> None:
    """An erasure is listed before it deletes anything, so inside a transaction even one under way is seen."""
    erasures = Erasures.of(folder)
    for request, recorded in entries:
        # The id of someone who was forgotten may now match another student's, in another letter case.
        if erasures.covers(recorded.contact.pseudonym) or erasures.among([request.student]):
            raise LakbError(f"{request.student} has been forgotten, so nothing was logged.")
    add_contacts(database, [recorded.contact for _, recorded in entries])


def undo(kb: KnowledgeBase, entry: str) -> Contact:
    """Delete the log entry with this id, and give what it held."""
    if contact := take_back(kb.now(), entry):
        return contact
    raise LakbError(f"There is no log entry with the id {entry!r}. `lakb query log` shows the ids.")


def take_back(snapshot: Snapshot, entry: str) -> Contact | None:
    """As `undo`, for the reader of a `snapshot`. Gives None if they can see no such `entry`."""
    assert snapshot.casework is not None
    with snapshot.casework.reading() as database:
        found = read_contacts(database, id=xml_safe(entry).strip().lower())
    if not found:
        return None
    if not may_undo(snapshot, found[0].run, found[0].by):
        raise NotTheirsError("Only whoever logged a contact, or the run's lead, can take it back.")
    with snapshot.casework.writing() as database:
        remove_contact(database, found[0].id)
    return found[0]


def may_undo(snapshot: Snapshot, run: str, by: str | None) -> bool:
    """Whether the reader of a `snapshot` may take back a contact in the `run` that was made `by` that name."""
    user = snapshot.user
    if user is None or user_name(user.name) == user_name(by or ""):
        return True
    # Tutors who share a whole class may each see all of it, but none of them leads it.
    return user.role >= Role.LEAD and snapshot.allows(Role.LEAD, run)
