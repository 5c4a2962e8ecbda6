"""The action log: what staff did. It is the user's own data, and names students by pseudonym only."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import date

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.ontology.terms import LAKB, RDF, XSD
from lakb.text import xml_safe

FILE = "log.jsonl"


@dataclass(frozen=True)
class Entry:
    pseudonym: str
    run: str
    action: str
    """The IRI of the kind of action."""
    on: str
    as_of: str
    """The knowledge base's date when the entry was made."""
    note: str | None
    priority: int
    """How urgent the action was when it was taken."""


def read_log(folder: Folder) -> list[Entry]:
    entries = []
    for number, line in enumerate(folder.lines(FILE), 1):
        try:
            entries += [Entry(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError):
            raise LakbError(
                f"{folder.path / FILE}, line {number} is damaged. Mend or delete that line."
            ) from None
    return entries


def write_log(folder: Folder, entries: Iterable[Entry]) -> None:
    folder.write(FILE, "".join(json.dumps(asdict(entry)) + "\n" for entry in entries))


def describe_log(
    entries: Iterable[Entry], names: Names, as_of: date
) -> Iterator[tuple[NamedNode, NamedNode, NamedNode | Literal]]:
    for number, entry in enumerate(entries, 1):
        enrolment = names.enrolment(entry.run, entry.pseudonym)
        node = NamedNode(f"{enrolment}/log/{number}")
        yield node, RDF.type, LAKB.LogEntry
        yield node, LAKB.loggedFor, NamedNode(enrolment)
        yield node, LAKB.actionTaken, NamedNode(entry.action)
        yield node, LAKB.takenOn, Literal(entry.on, datatype=XSD.date)
        yield node, LAKB.priorityWhenTaken, Literal(entry.priority)
        if entry.note:
            yield node, LAKB.staffNote, Literal(xml_safe(entry.note))
        # A knowledge base that replays the past has its own clock, so an entry ages by whichever is nearer.
        ages = [(as_of - date.fromisoformat(day)).days for day in (entry.on, entry.as_of)]
        if past := [age for age in ages if age >= 0]:
            yield node, LAKB.daysSinceTaken, Literal(min(past))
