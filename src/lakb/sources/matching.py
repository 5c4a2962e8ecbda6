"""Which people in a run's several exports are the same person."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

KINDS = ("events", "posts", "submissions", "enrolments")
"""An export's kind is the first of these that it holds. The earliest kind gives a person's id."""
MIN_TO_EXPECT_OVERLAP = 10
"""A file with fewer people than this may share none with another file just by chance."""


class Person(NamedTuple):
    """One person as one export knows them."""

    id: str
    name: str | None = None
    keys: Sequence[str] = ()
    """Their other ids, such as an e-mail address."""
    staff: bool = False
    groups: Sequence[str] = ()
    """The names or ids of their groups in the course."""
    borrowed: bool = False
    """The export has no ids of its own, so `id` is one of `keys` or the name."""
    same_as: str | None = None
    """Whom the alias file makes of one of their `keys`."""


@dataclass(frozen=True)
class Export:
    """The people whom one group of files has in one run."""

    index: int
    file: str
    format: str
    kind: str
    people: Sequence[Person]


@dataclass
class Match:
    """How one export's people were found among those of the exports before it."""

    run: str
    file: str
    people: int
    by_id: int = 0
    by_name: int = 0
    collisions: list[str] = field(default_factory=list)
    """The ids of those who were set aside because their name is not theirs alone."""
    nameless: int = 0
    """How many were set aside because the other files have no names to match them by."""

    @property
    def unmatched(self) -> int:
        return self.people - self.by_id - self.by_name - len(self.collisions) - self.nameless


@dataclass
class Joined:
    """One run's people, matched."""

    ids: dict[int, dict[str, str | None]] = field(default_factory=dict)
    """By export, the new id of each person who gets one; None for those set aside."""
    matches: list[Match] = field(default_factory=list)
    ungraded: tuple[int, int] = (0, 0)
    """How many students are in no gradebook, and how many there are, in a run that has one."""
    apart: tuple[Export, Export] | None = None
    """Two exports that should have people in common, and are joined by nobody."""


@lru_cache(4096)
def name_key(name: str) -> str:
    """A name without case, accents, punctuation or the order of its parts."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(sorted(re.findall(r"\w+", bare)))


def id_key(id_: str) -> str:
    return id_.casefold().removeprefix("mailto:") if "@" in id_ else id_


def join_people(run: str, exports: Sequence[Export]) -> Joined:
    """Match each export's people with those before: by id, then by another id, and only then by name."""
    joined = Joined()
    known: dict[str, list[Person]] = defaultdict(list)
    members: dict[int, set[str]] = {}
    exports = sorted(exports, key=lambda one: (any(p.borrowed for p in one.people), _rank(one), one.file))
    for number, export in enumerate(exports):
        match = Match(run, export.file, len(export.people))
        # Two files of one format and kind share their ids, and so do any two in which most ids agree.
        alike = any((export.format, export.kind) == (other.format, other.kind) for other in exports[:number])
        ids = _matched(export.people, known, match, alike) if known else {}
        members[export.index] = set()
        for person in export.people:
            if (id_ := ids.get(person.id, person.id)) is not None:
                known[id_].append(person)
                members[export.index].add(id_)
        joined.ids[export.index] = {old: new for old, new in ids.items() if old != new}
        if number:
            joined.matches.append(match)
    staff = {id_ for id_, people in known.items() if any(person.staff for person in people)}
    joined.apart = _apart(exports, {index: ids - staff for index, ids in members.items()})
    if gradebooks := [members[export.index] for export in exports if export.format.endswith("gradebook")]:
        students = known.keys() - staff
        joined.ungraded = len(students.difference(*gradebooks)), len(students)
    return joined


def _rank(export: Export) -> int:
    """A plain list of enrolments has the institution's own ids, so it comes before a gradebook."""
    return 2 * KINDS.index(export.kind) - 3 * (export.kind == "enrolments")


def _matched(
    people: Sequence[Person], known: dict[str, list[Person]], match: Match, alike: bool
) -> dict[str, str | None]:
    ids: dict[str, str | None] = {
        person.id: person.id
        for person in people
        if person.id in known
        and (not person.borrowed or not person.id.isdecimal() or _names_agree(person, known[person.id]))
    }
    ids = {person.id: person.same_as for person in people if person.same_as in known} | ids
    half = min(len(people), len(known)) / 2
    own_ids = not any(person.borrowed for person in people)
    shared = own_ids and (alike or len(ids) > half)
    if not shared and len(ids) < len(people):
        ids |= _by_key([person for person in people if person.id not in ids], known, set(ids.values()), half)
    match.by_id = len(ids)
    if not shared and len(ids) < len(people):
        taken = set(ids.values())
        ours = _index({person.id: [person] for person in people if person.id not in ids}, _names)
        theirs = _index({id_: same for id_, same in known.items() if id_ not in taken}, _names)
        common = sorted(ours.keys() & theirs.keys())
        unique = [name for name in common if len(ours[name]) == len(theirs[name]) == 1]
        ids |= {min(ours[name]): min(theirs[name]) for name in unique}
        match.by_name = len(unique)
        for name in sorted(set(common).difference(unique)):
            told_apart = _by_group(ours[name], theirs[name], people, known, ids)
            ids |= dict.fromkeys(ours[name]) | told_apart
            match.by_name += len(told_apart)
            match.collisions += sorted(ours[name] - told_apart.keys())
        # Most of a class cannot be strangers. They are the people whom a dump knows only by number.
        strangers = [person.id for person in people if person.id not in ids]
        unnamed = sum(
            id_ not in taken and not any(p.name or p.keys for p in same) for id_, same in known.items()
        )
        if ids and not own_ids and min(len(strangers), unnamed) > len(people) / 2:
            ids |= dict.fromkeys(strangers)
            match.nameless = len(strangers)
    # A student number may happen to be someone else's id on the platform.
    return {p.id: f"{p.id} (ID number)" for p in people if p.id in known and p.id not in ids} | ids


def _by_group(
    ours: set[str],
    theirs: set[str],
    people: Sequence[Person],
    known: dict[str, list[Person]],
    matched: dict[str, str | None],
) -> dict[str, str]:
    """Tell namesakes apart by their groups. Those already `matched` show what the other files call each group."""

    def groups_of(id_: str) -> set[str]:
        return {group for person in known[id_] for group in person.groups}

    def fits(person: Person, other: str) -> bool:
        alike = (
            id_ for mate in people if set(mate.groups) == set(person.groups) and (id_ := matched.get(mate.id))
        )
        shared = list(map(groups_of, alike))
        return bool(person.groups and shared) and set() < set.intersection(*shared) <= groups_of(other)

    pairs = [
        (person.id, other)
        for person in people
        if person.id in ours
        for other in theirs
        if fits(person, other)
    ]
    return {
        one: other
        for one, other in pairs
        if sum(one == first or other == second for first, second in pairs) == 1
    }


def _by_key(
    people: Sequence[Person], known: dict[str, list[Person]], taken: set[str | None], half: float
) -> dict[str, str]:
    """Two systems' numbers can be equal by chance, so they count only if half of the people match."""
    theirs = _index({id_: same for id_, same in known.items() if id_ not in taken}, _keys)
    sure: dict[str, str] = {}
    numbered: dict[str, str] = {}
    for key, ours in _index({person.id: [person] for person in people}, _keys).items():
        if len(ours) == len(theirs.get(key, ())) == 1:
            (numbered if key.isdecimal() else sure)[min(ours)] = min(theirs[key])
    by_id = {person.id: person for person in people}
    numbered = {id_: other for id_, other in numbered.items() if _names_agree(by_id[id_], known[other])}
    return (numbered if len(numbered.keys() | sure.keys()) + len(taken) >= half else {}) | sure


def _index(people: dict[str, list[Person]], keys: Callable[[Person], set[str]]) -> dict[str, set[str]]:
    index = defaultdict(set)
    for id_, same in people.items():
        for key in set().union(*map(keys, same)):
            index[key].add(id_)
    return index


def _keys(person: Person) -> set[str]:
    return {id_key(key) for key in (person.id, *person.keys) if key != person.name}


def _names(person: Person) -> set[str]:
    return {name_key(person.name or "")} - {""}


def _names_agree(person: Person, others: list[Person]) -> bool:
    theirs = set().union(*map(_names, others))
    return not theirs or not person.name or name_key(person.name) in theirs


def _apart(exports: Sequence[Export], members: dict[int, set[str]]) -> tuple[Export, Export] | None:
    """Follow shared students from the first kind of export to the others, and find one not reached."""
    kinds = {
        kind: set().union(*(members[one.index] for one in exports if one.kind == kind)) for kind in KINDS
    }
    left = [kind for kind in KINDS if len(kinds[kind]) > 1]
    if not left:
        return None
    first = left.pop(0)
    reached = set(kinds[first])
    while linked := next((kind for kind in left if reached & kinds[kind]), None):
        reached |= kinds[linked]
        left.remove(linked)
    by_kind = {export.kind: export for export in reversed(exports)}
    return (by_kind[first], by_kind[left[0]]) if left else None
