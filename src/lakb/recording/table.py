"""Log the contacts in a table, such as a tutor's spreadsheet: all of them, or none."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lakb.casework.contacts import Contact, read_contacts
from lakb.errors import LakbError, nearest
from lakb.pipeline.request import request_for
from lakb.queries import KnowledgeBase
from lakb.recording import add_unless_forgotten
from lakb.recording.resolver import ContactRequest, Recorded, Resolver
from lakb.settings import Settings
from lakb.sources.files import SourceFile, find_files
from lakb.sources.reader import Tally
from lakb.sources.table import find_table

MAX_ROWS = 50_000
SHOWN_FAULTS = 10
TEXT_COLUMNS = ("run", "action", "by", "result", "note")
DAY_COLUMNS = ("on", "date")
KNOWN_COLUMNS = {"student", *TEXT_COLUMNS, *DAY_COLUMNS, "id", "name"}
"""`name` is passed over. `id` is that of an entry, as `lakb query log` writes it."""


def record_table(kb: KnowledgeBase, path: Path, defaults: ContactRequest) -> tuple[list[Recorded], int]:
    """Gives the entries that were added, and how many rows were passed over as already in the log.

    Args:
        kb: The knowledge base.
        path: A CSV file or a workbook.
        defaults: The values for empty cells and missing columns.
    """
    resolver, entries = Resolver(kb.now()), []
    with TemporaryDirectory(dir=kb.folder.path, prefix="scratch") as scratch:
        files = find_files([path], Path(scratch))
        if len(files) != 1:
            raise LakbError(f"{path} holds {len(files)} files. Name the one table of contacts.")
        tally = Tally(files[0].name, files[0].digest, "contacts")
        for line, request in _requests(files[0], tally, _settings(kb), defaults):
            try:
                entries.append((request, resolver.resolve(request)))
            except LakbError as error:
                tally.rejected.append((line, str(error)))
            if len(tally.rejected) > SHOWN_FAULTS:
                break
    if tally.rejected:
        faults = [f"{path}, line {line}: {fault}" for line, fault in sorted(tally.rejected)[:SHOWN_FAULTS]]
        raise LakbError("\n".join([*faults, "Nothing was logged."]))
    with kb.casework.writing() as database:
        new = _not_yet_logged(entries, read_contacts(database))
        add_unless_forgotten(database, kb.folder, new)
    return [recorded for _, recorded in new], len(entries) - len(new)


def _settings(kb: KnowledgeBase) -> Settings:
    """The table is read as the next build would read a source, such as in the order of day and month."""
    return request_for(kb.folder, (), None, None, {}).settings


def _requests(
    file: SourceFile, tally: Tally, settings: Settings, defaults: ContactRequest
) -> Iterator[tuple[int, ContactRequest]]:
    table = find_table(file, settings, lambda cells: "student" in cells)
    if table is None:
        raise LakbError(
            f"{file.name} has no column called student. It may also have {', '.join(TEXT_COLUMNS)} and on."
        )
    for at, (name, folded) in enumerate(zip(table.header, table.folded, strict=True)):
        # What a mistyped column holds would be lost.
        if folded not in KNOWN_COLUMNS and (name or any(row[at] for row in table.sample)):
            hint = nearest(name, KNOWN_COLUMNS) or " Put it in the note, or delete it."
            raise LakbError(
                f"{table.where}, line {table.line}: the log has no place for the column {name!r}.{hint}"
            )
    texts, student, day = (
        {name: table.find(name) for name in (*TEXT_COLUMNS, "id")},
        table.find("student"),
        table.find(*DAY_COLUMNS),
    )
    total = 0
    for rows in table.batches(tally, [student, *texts.values()], [day]):
        if (total := total + len(rows)) > MAX_ROWS:
            raise LakbError(f"{file.name} has more than the limit of {MAX_ROWS:,} contacts. Split it.")
        cells = {name: rows.text(position) for name, position in texts.items()}
        kept = rows.kept(
            line=rows.lines, student=rows.text(student, required=True), on=rows.date(day), **cells
        )
        for row in kept.iter_rows(named=True):
            line = row.pop("line")
            yield line, replace(defaults, **{name: value for name, value in row.items() if value is not None})


def _not_yet_logged(
    entries: list[tuple[ContactRequest, Recorded]], logged: list[Contact]
) -> list[tuple[ContactRequest, Recorded]]:
    """Each entry of the log accounts for at most one row, so a table that has grown can be read again."""
    unmatched = defaultdict(list)
    for contact in logged:
        unmatched[_identity(contact)].append(contact)
    new, ids = [], {contact.id for contact in logged}
    for request, recorded in entries:
        if request.id in ids:
            continue
        alike = unmatched[_identity(recorded.contact)]
        # With no action named, a row covers those that are open, which its first reading changed.
        same = (
            each
            for each in alike
            if not request.action or each.actions.keys() == recorded.contact.actions.keys()
        )
        if twin := next(same, None):
            alike.remove(twin)
        else:
            new.append((request, recorded))
    return new


def _identity(contact: Contact) -> tuple:
    return contact.run, contact.pseudonym, contact.on, contact.by, contact.result, contact.note
