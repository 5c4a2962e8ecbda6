"""Read the access trail, and put on it what the command line shows."""

import getpass
import os
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

from pyoxigraph import NamedNode

from lakb.casework.access import Seen, add_accesses, read_accesses
from lakb.casework.erasure import Erasures
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries import KnowledgeBase

COLUMNS = ("at", "user", "run", "student", "what")


def audit(
    kb: KnowledgeBase, student: str | None = None, user: str | None = None
) -> list[dict[str, str | None]]:
    """Who saw what, oldest first, in the courses' time zone. A row about many students has no `student`.

    Args:
        kb: The knowledge base.
        student: Only rows about the person with this id, and those about many that may have included them.
        user: Only this user's rows.
    """
    graph, zone = kb.now(), ZoneInfo(kb.now().manifest["timezone"])
    pseudonym, runs = (None, []) if student is None else _whereabouts(kb, student)
    with kb.casework.reading() as database:
        accesses = read_accesses(database, user, pseudonym, runs)

    @cache
    def id_of(pseudonym: str) -> str:
        """Someone who is no longer in the sources is known only by their pseudonym."""
        return graph.text(NamedNode(graph.iris.person(pseudonym)), LAKB.personId) or student or pseudonym

    return [
        {
            "at": datetime.fromisoformat(access.at).astimezone(zone).isoformat(),
            "user": access.user,
            "run": access.seen.run,
            "student": access.seen.pseudonym and id_of(access.seen.pseudonym),
            "what": access.seen.what,
        }
        for access in accesses
    ]


def note_command(kb: KnowledgeBase, seen: Sequence[Seen]) -> None:
    """Put what a command has `seen` on the trail of `kb`, under the system's user name. An archive is left as it is."""
    if seen and os.access(kb.folder.path, os.W_OK):
        with kb.casework.writing() as database:
            add_accesses(database, f"{_system_user()} (command line)", seen, Erasures.of(kb.folder))


def _whereabouts(kb: KnowledgeBase, student: str) -> tuple[str, list[str]]:
    """A person's pseudonym and runs. One who has left the sources may still be on the trail."""
    graph = kb.now()
    if not graph.people_with_id(student):
        pseudonym = kb.names.pseudonym(student)
        with kb.casework.reading() as database:
            rows = database.execute(
                "SELECT DISTINCT run FROM access WHERE pseudonym = ?", [pseudonym]
            ).fetchall()
        if rows:
            return pseudonym, [run for (run,) in rows]
    person = graph.person(student)
    return pseudonym_in(person.value), list(graph.enrolments(person))


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        return "unknown"
