"""A statement's object and context, completed from what the rest of the log says about the same activities."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from lakb.sources.jsonlog.stream import UNDECODABLE
from lakb.sources.xapi.agents import Identity, identify, instructor_in
from lakb.sources.xapi.statement import Activities, Activity, Definition, Empty

QUESTIONS = {"cmi.interaction", "question", "review#slot"}
CMI5 = b"cmi5/context/categories"
COURSE_IRI = re.compile(r"(?:^|/)(?:course|ccx)-v1:[^/]+/?$|/course/view\.php\?id=\d+$|/courses?/[^/?#]+/?$")
H5P_PART = re.compile(r"[?&]subContentId=[^&#]*")
_OBJECT, _ACTIVITIES = msgspec.json.Decoder(Activity), msgspec.json.Decoder(Activities | Empty)


class Thing(NamedTuple):
    """An activity. Its type is the last word of the type's IRI."""

    iri: str
    type: str | None = None
    title: str | None = None

    @property
    def is_course(self) -> bool:
        return self.type == "course" or (not self.type and bool(COURSE_IRI.search(self.iri)))


class Parsed(NamedTuple):
    """A statement without its actor, time and numbers."""

    verb: str = ""
    chain: tuple[Thing, ...] = ()
    """The object, then its parents, then its groupings."""
    instructor: Identity | None = None
    success: bool | None = None
    is_cmi5: bool = False
    rejected: str | None = None


def parse(
    verb_iri: str | None,
    target: bytes,
    activities: bytes,
    instructor: bytes = b"null",
    agents: bytes = b"null",
    success: bool | str | None = None,
) -> Parsed:
    """A statement's parts, from the JSON of its object and of its context's activities and agents."""
    try:
        activity, above = _OBJECT.decode(target), _context(activities)
    except UNDECODABLE:
        return Parsed(rejected="The object or the context's activities are missing or malformed.")
    if not (verb := _word(verb_iri)):
        return Parsed(rejected="The statement has no verb.")
    # Open edX calls a problem of several parts a GroupActivity.
    if activity.kind in (None, "Activity", "GroupActivity"):
        if not activity.id and verb != "voided":
            return Parsed(rejected="The object has no id.")
        thing = _thing(activity)
    else:
        thing = Thing(activity.id or "", "person" if activity.kind in ("Agent", "Group") else "note")
    if (whole := H5P_PART.sub("", thing.iri)) != thing.iri:
        outer = (each for each in above if each.iri != whole and not H5P_PART.search(each.iri))
        thing, above = Thing(thing.iri, "question"), (Thing(whole), *outer)
    teacher = instructor_in(instructor, agents)
    passed = {"true": True, "false": False}.get(str(success).lower())
    return Parsed(verb, (thing, *above), identify(teacher) if teacher else None, passed, CMI5 in activities)


def registered(registration: str, verb_iri: str | None, target: bytes) -> tuple[str, tuple[Thing, ...]]:
    """A cmi5 registration, which is one person's enrolment in one course, and an object within it."""
    return registration, parse(verb_iri, target, b"null").chain


class Index:
    """What all the statements together say about each activity."""

    def __init__(
        self, statements: Sequence[Parsed], registrations: Iterable[tuple[str, Sequence[Thing]]]
    ) -> None:
        chains = {each.chain for each in statements if each.chain}
        self._types = dict(
            sorted({(thing.iri, thing.type) for chain in chains for thing in chain if thing.type})
        )
        objects = {chain[0].iri for chain in chains}
        for thing, holder in {chain[:2] for chain in chains if len(chain) > 1}:
            is_quiz = thing.type in QUESTIONS and (holder.iri in objects or H5P_PART.search(thing.iri))
            if is_quiz and not holder.is_course:
                self._types.setdefault(holder.iri, "interaction")

        cmi5 = {self.typed(each.chain) for each in statements if each.is_cmi5 and each.chain}
        self._units = {thing.iri for chain in cmi5 for thing in chain if not thing.is_course}
        self._courses = {thing.iri for chain in chains for thing in self.typed(chain) if thing.is_course}
        self._publishers = {each.iri: chain[0].iri for chain in cmi5 if chain[0].is_course for each in chain}
        within: dict[str, set[str]] = defaultdict(set)
        for registration, chain in registrations:
            within[registration].update(thing.iri for thing in chain)
        self._homes: dict[str, set[str]] = defaultdict(set)
        for iris in within.values():
            for iri in iris:
                self._homes[iri] |= iris & self._courses

    def typed(self, chain: Sequence[Thing]) -> tuple[Thing, ...]:
        """The activities, each with the type that any statement gives it."""
        return tuple(each if each.type else each._replace(type=self._types.get(each.iri)) for each in chain)

    def is_cmi5(self, chain: Sequence[Thing]) -> bool:
        """Whether it concerns a cmi5 assignable unit, whose grouping is the unit's other id and no course."""
        return any(each.iri in self._units for each in chain)

    def cmi5_course(self, chain: Sequence[Thing]) -> Thing | None:
        """A unit's course, which cmi5 names only once somebody has satisfied it."""
        known = [self._homes[each.iri] for each in chain if each.iri in self._homes]
        by_prefix = {
            course
            for prefix, course in self._publishers.items()
            if any(each.iri.startswith(prefix.rstrip("/") + "/") for each in chain)
        }
        courses = set().union(*known) or by_prefix or (set() if known else self._courses)
        return Thing(min(courses), "course") if len(courses) == 1 else None


@lru_cache(1 << 12)
def _context(text: bytes) -> tuple[Thing, ...]:
    """Parents, then groupings."""
    found = _ACTIVITIES.decode(text)
    lists = (found.parent, found.grouping) if isinstance(found, Activities) else ()
    listed = (each for some in lists if some for each in (some if isinstance(some, list) else [some]))
    return tuple(_thing(each) for each in listed if each.id)


def _thing(activity: Activity) -> Thing:
    definition = activity.definition if isinstance(activity.definition, Definition) else Definition()
    name: Any = definition.name
    if isinstance(name, dict):
        name = name[min(name, key=lambda tag: (not tag.startswith("en"), tag))] if name else None
    iri, kind = activity.id or "", _word(definition.type)
    # Moodle's plugin gives the type of a course to an IMS package within one.
    return Thing(iri, "module" if kind == "course" and "/mod/" in iri else kind, str(name) if name else None)


def _word(iri: str | None) -> str | None:
    return (iri or "").rstrip("/").rpartition("/")[2].lower() or None
