"""Map a verb, an object and its context to an `Act`. Profiles differ in their IRIs but share the last word."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from lakb.sources.jsonlog.acts import Act
from lakb.sources.jsonlog.iris import shared_iri, shared_title
from lakb.sources.jsonlog.stream import UNDECODABLE
from lakb.sources.openedx.keys import course_of
from lakb.sources.xapi.agents import Identity, identify
from lakb.sources.xapi.statement import Activities, Activity, Definition, Empty

JOINING = {"registered", "enrolled", "enroll"}
LEAVING = {"unregistered", "unenrolled", "withdrew", "leave"}
OUTCOMES = {"passed": "pass", "failed": "fail"}
SUBMITTING = {"submit", "submitted"}
MARKING = {"scored", "graded", "assessed"}
POSTING = {"create", "created", "posted", "replied", "commented", "asked"}
PASSIVE = {
    "receive",
    "received",
    "locked",
    "unlocked",
    "exceeded",
    "forfeited",
    "assign",
    "achieved",
    "earned",
}
AUTHORING = {"create", "created", "edited", "update", "updated"}

SECTIONS = {"section", "unit", "block"}
THREADS = {"discussion", "thread", "forum-topic"}
POSTS = {"forum-reply", "reply", "post"}
QUESTIONS = {"cmi.interaction", "question", "review#slot"}
TUTOR_MARKED = {"assignment", "school-assignment", "essay", "workshop"}
UNASSESSED = {"survey", "feedback", "questionnaire", "video", "audio"}
PERSONAL = THREADS | POSTS | {
    "attempt", "submission", "review", "review#slot", "lesson-session", "scorm-content-object", "profile",
    "user-profile", "person", "message", "chat-message", "email", "note", "comment", "annotation", "journal",
    "blog", "certificate", "report", "calendar-event", "calendar-subscription", "group", "wiki-page",
    "glossary-entry", "search-engine",
}  # fmt: skip
"""Things that belong to a person, or that a student titles. The activity above them stands for them."""

COURSE_IRI = re.compile(r"(?:^|/)(?:course|ccx)-v1:[^/]+/?$|/course/view\.php\?id=\d+$|/courses?/[^/?#]+/?$")
_OBJECT, _ACTIVITIES = msgspec.json.Decoder(Activity), msgspec.json.Decoder(Activities | Empty)


class Mapped(NamedTuple):
    """An act and its instructor: only the whole log can settle who that is."""

    act: Act
    instructor: Identity | None = None


@dataclass(frozen=True, slots=True)
class Thing:
    iri: str
    type: str | None
    title: str | None

    @property
    def is_course(self) -> bool:
        return self.type == "course" or (not self.type and bool(COURSE_IRI.search(self.iri)))

    @property
    def is_personal(self) -> bool:
        return self.type in PERSONAL or self.iri.endswith("#feedback") or not shared_iri(self.iri)


def interpret(verb_iri: str | None, target: bytes, activities: bytes, instructor: bytes) -> Mapped:
    try:
        activity, above = _OBJECT.decode(target), _context(activities)
    except UNDECODABLE:
        return Mapped(Act(rejected="The object or the context's activities are missing or malformed."))
    verb = _word(verb_iri)
    if not verb:
        return Mapped(Act(rejected="The statement has no verb."))
    if verb == "voided":
        return Mapped(Act(voids=activity.id, left_out="voids another statement"))
    if activity.kind in (None, "Activity"):
        if not activity.id:
            return Mapped(Act(rejected="The object has no id."))
        thing = _thing(activity)
    else:
        thing = Thing(activity.id or "", "person" if activity.kind in ("Agent", "Group") else "note", None)

    chain = (thing, *above)
    course = next((each for each in chain if each.is_course), None)
    facts = (
        _of_course(verb, thing)
        if thing is course
        else _of_content(verb, [each for each in chain if not each.is_course])
    )
    teacher = named if (named := identify(instructor)).actor.person else None
    if facts.get("attempt") and verb in MARKING and (teacher or facts["kind"] == "tutor"):
        facts |= {"attempt": "marked", "event": False}
    untyped = [shared_iri(each.iri) for each in above if not each.type]
    return Mapped(Act(verb, **_run(course), **facts, container=untyped[-1] if untyped else None), teacher)


def _run(course: Thing | None) -> dict[str, Any]:
    if not course:
        return {}
    # An Open edX course keeps its own key, so that its statements join its tracking logs.
    if key := re.search(r"(?:course|ccx)-v1:[^/?#]+", course.iri):
        return {"run": key[0], "course": course_of(key[0])}
    return {"run": shared_iri(course.iri), "course": course.title}


def _of_course(verb: str, course: Thing) -> dict[str, Any]:
    if verb in JOINING or verb in LEAVING:
        return {"enrolment": "joined" if verb in JOINING else "left"}
    # Moodle suspends and resumes enrolments, but a SCORM player says the same of a sitting.
    if verb in ("suspended", "resumed") and "/course/view.php" in course.iri:
        return {"enrolment": "joined" if verb == "resumed" else "left"}
    if verb in OUTCOMES or verb in MARKING or verb in ("completed", "earned"):
        return {"enrolment": "graded", "outcome": OUTCOMES.get(verb)}
    return {
        "event": True,
        "resource": shared_iri(course.iri),
        "title": course.title,
        "activity": "course",
        "staff": verb in AUTHORING,
    }


def _of_content(verb: str, chain: list[Thing]) -> dict[str, Any]:
    """`chain` is the object, then the activities that hold it."""
    thing = chain[0]
    section = next((each for each in chain[1:] if each.type in SECTIONS), None)
    holders = [
        each
        for each in chain[1:]
        if each.type and each.type not in SECTIONS | {"lms"} and not each.is_personal
    ]
    is_question = thing.type in QUESTIONS and bool(holders)
    in_forum = any(each.type in {"forum", *THREADS} for each in chain[1:])
    shown = next(iter(holders), None) if thing.is_personal or is_question or in_forum else thing
    kind = "tutor" if (shown or thing).type in TUTOR_MARKED else "computer"
    facts: dict[str, Any] = {
        "event": verb not in PASSIVE,
        "activity": (shown or thing).type,
        "staff": verb in AUTHORING and thing.type in SECTIONS,
    }
    if shown:
        facts |= {
            "resource": shared_iri(shown.iri),
            "title": shared_title(shown.iri, shown.title),
            "page": section and shared_iri(section.iri),
        }
        if not is_question and shown.type not in UNASSESSED:
            facts |= {"attempt": "submitted" if verb in SUBMITTING else "if scored", "kind": kind}
    if not facts["event"] and facts.get("attempt"):
        facts["attempt"] = "marked"
    if verb in POSTING and thing.type in THREADS | POSTS and (shown or thing).type != "wiki":
        facts |= _post(verb, chain)
    return facts


def _post(verb: str, chain: list[Thing]) -> dict[str, Any]:
    thing = chain[0]
    thread = next((each.iri for each in chain if each.type in THREADS), None)
    if thread == thing.iri:
        return {"thread": thread, "post": None if verb in ("replied", "commented") else thread}
    parent = next((each.iri for each in chain[1:] if each.type in POSTS), None)
    return {"thread": thread, "post": thing.iri, "parent": parent}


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
    return Thing(activity.id or "", _word(definition.type), str(name) if name else None)


def _word(iri: str | None) -> str | None:
    return (iri or "").rstrip("/").rpartition("/")[2].lower() or None
