"""Find people by the words of their names and ids."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from typing import Any

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.casework.users import Role
from lakb.errors import LakbError
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot

MAX_LENGTH = 200
_APOSTROPHES = str.maketrans("", "", "'`\u00b4\u02b9\u02bb\u02bc\u2018\u2019\u2032\uff07")
_WITH_STROKE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"})
"""Letters that Unicode does not take apart into plain letters and accents."""


def find_people(snapshot: Snapshot, text: str) -> list[str]:
    """The pseudonyms of those whose names and ids hold each word of `text`.

    First comes whoever has it as their id, then those who have each word whole, and current students before others.
    """
    if len(text) > MAX_LENGTH:
        raise LakbError(f"A search may have at most {MAX_LENGTH} characters.")
    if not (words := _words(text)):
        return []
    found, current = _index(snapshot).items(), _current_students(snapshot)
    for word in set(words):
        found = {pseudonym: theirs for pseudonym, theirs in found if word in theirs}.items()
    with_id = {pseudonym_in(person.value) for person in snapshot.people_with_id(text)}
    order = {
        pseudonym: (
            pseudonym not in with_id,
            not set(words) <= set(theirs.split()),
            pseudonym not in current,
            theirs,
        )
        for pseudonym, theirs in found
    }
    return sorted(order, key=order.__getitem__)


def _words(text: str) -> list[str]:
    """Without case, accents or apostrophes."""
    letters = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).casefold()
    if not letters.isascii():
        letters = "".join(char for char in letters if not unicodedata.combining(char)).translate(_WITH_STROKE)
    return re.sub(r"[,\u2010-\u2015-]", " ", letters).split()


@once_per_object
def _index(snapshot: Snapshot) -> dict[str, str]:
    """The words of each person's names and id, by pseudonym."""
    texts: dict[str, dict[str, None]] = {}
    for node, text in chain(_names(snapshot), _values(snapshot, LAKB.personId)):
        texts.setdefault(pseudonym_in(node.value), {})[text.value] = None
    return {pseudonym: " ".join(_words(" ".join(theirs))) for pseudonym, theirs in texts.items()}


@once_per_object
def _current_students(snapshot: Snapshot) -> set[str]:
    return {pseudonym_in(enrolment.value) for enrolment, _ in _values(snapshot, LAKB.rank)}


def _names(snapshot: Snapshot) -> Iterable[Any]:
    """Each name, after the person or the enrolment that has it."""
    if not snapshot.allows(Role.ANALYST):
        return _values(snapshot, LAKB.name)
    # Each term is slow to read from the store, and a name is repeated in each of a person's enrolments.
    # The subqueries make this a hash join, where Oxigraph would look up each enrolment.
    names: Any = snapshot.store.query(
        f"""SELECT DISTINCT ?person ?name {{
            {{ SELECT ?e ?name {{ ?e {LAKB.name} ?name }} }} {{ SELECT ?e ?person {{ ?e {LAKB.person} ?person }} }}
        }}"""
    )
    return names


def _values(snapshot: Snapshot, term: NamedNode) -> Iterable[tuple[Any, Any]]:
    return ((quad.subject, quad.object) for quad in snapshot.store.quads_for_pattern(None, term, None))
