"""Map a verb, an object and its context to an `Act`. Profiles differ in their IRIs but share the last word."""

import re
from typing import Any

from lakb.sources.jsonlog.acts import UNNAMED_COURSE, Act
from lakb.sources.jsonlog.iris import shared_iri, shared_title
from lakb.sources.openedx.keys import course_of
from lakb.sources.xapi.activities import COURSE_IRI, QUESTIONS, Index, Parsed, Thing

JOINING = {"registered", "enrolled", "enroll"}
LEAVING = {"unregistered", "unenrolled", "withdrew", "leave"}
OUTCOMES = {"passed": "pass", "failed": "fail", "satisfied": "pass"}
SUBMITTING = {"submit", "submitted"}
MARKING = {"scored", "graded", "assessed"}
POSTING = {"create", "created", "posted", "replied", "commented", "asked"}
PASSIVE = {
    "receive", "received", "locked", "unlocked", "exceeded", "forfeited", "assign", "achieved", "earned",
    "abandoned", "waived", "satisfied",
}  # fmt: skip
"""What the platform records about someone in their absence. The last three are cmi5's."""
AUTHORING = {"create", "created", "edited", "update", "updated"}

SECTIONS = {"section", "unit", "block"}
THREADS = {"discussion", "thread", "forum-topic"}
POSTS = {"forum-reply", "reply", "post"}
TUTOR_MARKED = {"assignment", "school-assignment", "essay", "workshop"}
UNASSESSED = {"survey", "feedback", "questionnaire", "video", "audio"}
PERSONAL = THREADS | POSTS | {
    "attempt", "submission", "review", "review#slot", "lesson-session", "scorm-content-object", "profile",
    "user-profile", "person", "message", "chat-message", "email", "note", "comment", "annotation", "journal",
    "blog", "certificate", "report", "calendar-event", "calendar-subscription", "group", "wiki-page",
    "glossary-entry", "search-engine",
}  # fmt: skip
"""Things that belong to a person, or that a student titles. The activity above them stands for them."""


def act_of(statement: Parsed, index: Index) -> Act:
    """What a statement says, given the `index` of all that the log says about its activities."""
    if statement.rejected:
        return Act(rejected=statement.rejected)
    verb, chain = statement.verb, index.typed(statement.chain)
    if verb == "voided":
        return Act(voids=chain[0].iri, left_out="voids another statement" if chain[0].iri else "voided")
    # A package of content may call itself a course, inside the platform's own.
    courses = [each for each in chain if each.is_course]
    course = next((each for each in courses if COURSE_IRI.search(each.iri)), courses[0] if courses else None)
    if course is chain[0]:
        return Act(verb, **_run(course), **_of_course(verb, course, statement.success))

    facts = _of_content(verb, [chain[0], *(each for each in chain[1:] if not each.is_course)])
    is_essay = facts.get("kind") == "tutor" or (verb == "assessed" and chain[0].type in QUESTIONS)
    if verb in MARKING and (statement.instructor or is_essay):
        facts |= {"attempt": facts.get("attempt") and "marked", "event": False}
    if statement.instructor and verb in ("join", "leave") and chain[0].type == "group":
        facts["event"] = False
    untyped = [shared_iri(each.iri, of_course=True) for each in chain[1:] if not each.type]
    container = untyped[-1] if untyped else None
    if not course and index.is_cmi5(chain):
        course, container = index.cmi5_course(chain), UNNAMED_COURSE
    return Act(verb, **_run(course), **facts, container=container)


def _is_personal(thing: Thing) -> bool:
    return thing.type in PERSONAL or thing.iri.endswith("#feedback") or not shared_iri(thing.iri)


def _run(course: Thing | None) -> dict[str, Any]:
    if not course:
        return {}
    # An Open edX course keeps its own key, so that its statements join its tracking logs.
    if key := re.search(r"(?:course|ccx)-v1:[^/?#]+", course.iri):
        return {"run": key[0], "course": course_of(key[0])}
    return {"run": shared_iri(course.iri, of_course=True), "course": course.title}


def _of_course(verb: str, course: Thing, success: bool | None) -> dict[str, Any]:
    if verb in JOINING or verb in LEAVING:
        return {"enrolment": "joined" if verb in JOINING else "left"}
    # Moodle suspends and resumes enrolments, but a SCORM player says the same of a sitting.
    if verb in ("suspended", "resumed") and "/course/view.php" in course.iri:
        return {"enrolment": "joined" if verb == "resumed" else "left"}
    if verb in OUTCOMES or verb in MARKING or verb in ("completed", "earned"):
        stated = None if success is None else "pass" if success else "fail"
        return {"enrolment": "graded", "outcome": OUTCOMES.get(verb, stated)}
    return {
        "event": verb not in PASSIVE,
        "resource": shared_iri(course.iri, of_course=True),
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
        if each.type and each.type not in SECTIONS | {"lms"} and not _is_personal(each)
    ]
    is_question = thing.type in QUESTIONS and bool(holders)
    in_forum = any(each.type in {"forum", *THREADS} for each in chain[1:])
    shown = next(iter(holders), None) if _is_personal(thing) or is_question or in_forum else thing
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
    threads = [each for each in chain if each.type in THREADS]
    # Open edX gives a reply the type of the thread that holds it.
    thread = next((each.iri for each in reversed(threads) if each.type == threads[0].type), None)
    if thread == thing.iri:
        return {"thread": thread, "post": None if verb in ("replied", "commented") else thread}
    parent = next((each.iri for each in chain[1:] if each.type in POSTS), None)
    return {"thread": thread, "post": thing.iri, "parent": parent}
