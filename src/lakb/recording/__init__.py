"""Log contacts, and take them back. Each call is one transaction, and none waits for a build."""

import sqlite3
from collections.abc import Sequence

from lakb.casework.contacts import Contact, add_contacts, read_contacts, remove_contact
from lakb.casework.erasure import Erasures
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.queries import KnowledgeBase
from lakb.recording.resolver import ContactRequest, Recorded, Resolver
from lakb.text import xml_safe


def record(kb: KnowledgeBase, request: ContactRequest) -> Recorded:
    recorded = Resolver(kb.now()).resolve(request)
    with kb.casework.writing() as database:
        add_unless_forgotten(database, kb.folder, [(request, recorded)])
    return recorded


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
    with kb.casework.writing() as database:
        found = read_contacts(database, id=xml_safe(entry).strip().lower())
        if not found:
            raise LakbError(f"There is no log entry with the id {entry!r}. `lakb query log` shows the ids.")
        remove_contact(database, found[0].id)
    return found[0]
