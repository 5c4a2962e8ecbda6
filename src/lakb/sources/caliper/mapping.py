"""Map a Caliper event to an `Act`, given all that the log says about its entities."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from lakb.sources.caliper import canvas
from lakb.sources.caliper.entity import Entity, Membership, Roles
from lakb.sources.jsonlog.acts import DESCRIPTION, GROUP, SYSTEM, Act, Actor
from lakb.sources.jsonlog.iris import shared_iri, shared_title
from lakb.sources.jsonlog.stream import UNDECODABLE

COURSES = {"CourseSection", "CourseOffering"}
PAGES = {"WebPage", "Page", "Chapter", "DigitalResourceCollection"}
ASSESSMENTS = {"Assessment": "computer", "AssignableDigitalResource": "tutor"}
ENROLMENTS = {
    "Created": "joined",
    "Added": "joined",
    "Activated": "joined",
    "Deleted": "left",
    "Removed": "left",
    "Deactivated": "left",
}
PERSONAL = re.compile(
    r"Person|Group|Attempt|Session|LtiSession|Message|Thread|Comment|Rating|Score|Result|Query|SurveyInvitation|\w*(Annotation|Response)"
)
"""Things that belong to a person, or that a student titles. What they are part of stands for them."""
STAFF = re.compile(
    r"(?:^|#|/)(?:Instructor|TeachingAssistant|ContentDeveloper|Administrator|Manager|Mentor|Observer)(?:$|#)"
)
AUTHORING = {"Created", "Modified", "Deleted", "Published", "Unpublished"}
MAX_CHAIN = 8
UNREADABLE = Entity(type="unreadable")
_ENTITY = msgspec.json.Decoder(Entity | str | None)


class Event(NamedTuple):
    """An event without its actor and time; or, with no action, the description of `object`."""

    action: str | None
    object: Entity | None
    group: Entity | None
    membership: Membership
    grader: Entity | None


@lru_cache(1 << 16)
def entity(text: bytes) -> Entity | None:
    try:
        found = _ENTITY.decode(text)
    except UNDECODABLE:
        return UNREADABLE
    return Entity(found) if isinstance(found, str) else found and canvas.standard(found)


class Directory:
    """Entities by IRI, so that one record's description completes another's.

    What can change is never carried from one record to another, since that could be backwards in time: a
    deadline, a status, and a name of which there are several.
    """

    def __init__(self, attempts: Sequence[Entity]) -> None:
        self._known = {attempt.id: attempt for attempt in reversed(attempts)}
        self._renamed: set[str] = set()
        self._openings: dict[str | None, Entity] = {}
        self._completed: dict[Entity, Entity] = {}
        self.other_ids: dict[str, set[str]] = defaultdict(set)

    def learn(self, found: Entity | str | None) -> None:
        """Add an entity and those inside it. The order of differing descriptions does not matter."""
        if not isinstance(found, Entity) or not (found.id and found.type):
            return
        if (earlier := self._known.get(found.id)) == found:
            return
        fields = msgspec.structs.astuple(found)
        for inner in fields:
            if type(inner) is Entity:
                self.learn(inner)
        if found.extensions and found.type == "Person":
            own = canvas.fields_of(found)
            for id_ in filter(None, (own.user_sis_id, own.sis_id, own.user_login)):
                self.other_ids[found.id].add(str(id_))
        if earlier and found.name and earlier.name not in (None, found.name):
            self._renamed.add(found.id)
        known = Entity(*map(_fuller, fields, msgspec.structs.astuple(earlier))) if earlier else found
        name = None if found.id in self._renamed else known.name
        self._known[found.id] = msgspec.structs.replace(known, name=name, date_to_submit=None, status=None)

    def get(self, found: Entity | str | None) -> Entity | None:
        """An entity as its own record describes it, and for the rest as the others do."""
        if isinstance(found, str):
            return self._known.get(found) or (Entity(found) if found else None)
        if not (found and found.id):
            return None
        if (known := self._known.get(found.id, found)) == found:
            return found
        if found not in self._completed:
            pairs = zip(msgspec.structs.astuple(found), msgspec.structs.astuple(known), strict=True)
            self._completed[found] = Entity(*(other if own is None else own for own, other in pairs))
        return self._completed[found]

    def chain(self, found: Entity | str | None) -> Iterator[Entity]:
        """An entity, then all that it is an attempt at or a part of."""
        for _ in range(MAX_CHAIN):
            if not (found := self.get(found)):
                return
            yield found
            found = found.assignable or found.is_part_of or found.sub_organization_of

    def actor(self, found: Entity | None) -> Actor:
        if not (found := self.get(found)):
            return Actor(rejected="The event has no actor.")
        if found.type in (None, "Person", "Agent"):
            return Actor(found.id, found.name)
        return Actor(left_out=SYSTEM if found.type == "SoftwareApplication" else GROUP)

    def act(self, event: Event) -> Act:
        action, thing, group, membership, grader = event
        chain = list(self.chain(thing))
        if not chain or group == UNREADABLE:
            return Act(rejected="The record's object or group is missing or malformed.")
        if action == "Posted" and not chain[0].type:
            chain[0] = msgspec.structs.replace(chain[0], type="Message")
        thing = chain[0]
        if thing.type == "Membership" and (member := self.get(thing.member)):
            return self._enrolment(action, thing, member, group)
        if thing.type == "Membership" and action:
            return Act(left_out="membership that is not described")
        if not action and (thing.type or "Event").endswith("Event"):
            return Act(rejected="The event has no action.")
        facts = self._run(group, chain) | _resource(chain)
        if not action:
            return Act(**facts, left_out=DESCRIPTION)
        if action == "Graded":
            return self._grade(chain, facts, self.get(grader))
        if action == "Submitted" and facts.get("kind") and not _is_item(chain):
            facts["attempt"] = "submitted"
        if _is_inactive(membership.status):
            facts["enrolment"] = "left"
        if action == "Posted" and thing.type == "Message":
            thread = next((each for each in chain[1:2] if each.type in ("Thread", None)), None)
            parent = self.get(thing.reply_to)
            facts |= {
                "thread": (thread or self._opening(thing)).id,
                "post": thing.id,
                "parent": parent and parent.id,
            }
        authors = action in AUTHORING and thing.type in {*COURSES, *ASSESSMENTS} and not membership.roles
        return Act(action, **facts, event=True, staff=authors or _teaches(membership.roles))

    def _enrolment(self, action: str | None, membership: Entity, member: Entity, group: Entity | None) -> Act:
        change: Any = ENROLMENTS.get(action or "", "joined" if action and membership.status else "listed")
        if action and _is_inactive(membership.status):
            change = "left"
        by_section = change != "listed" and (membership.id or "").startswith(canvas.URN)
        return Act(
            action,
            **self._run(membership.organization or group, []),
            subject=member.id,
            subject_name=member.name,
            staff=_teaches(membership.roles),
            enrolment=change,
            membership=membership.id if by_section else None,
            outcome="withdrawn" if not action and _is_inactive(membership.status) else None,
        )

    def _grade(self, chain: list[Entity], facts: dict[str, Any], grader: Entity | None) -> Act:
        """A grade belongs to whoever made the attempt, not to whoever marked it."""
        if not (student := self.get(chain[0].assignee)):
            return Act(left_out="grade of an attempt that is not described")
        if _is_item(chain):
            return Act(left_out="grade of one question")
        # Canvas names the student as the grader of a quiz that marks itself.
        by_person = grader and grader.type == "Person" and grader.id != student.id
        facts["kind"] = "tutor" if by_person else "computer"
        return Act("Graded", **facts, subject=student.id, subject_name=student.name, attempt="marked")

    def _run(self, group: Entity | str | None, chain: list[Entity]) -> dict[str, Any]:
        groups = list(self.chain(group))
        courses = [each for each in (*groups, *chain) if each.type in COURSES]
        if not (course := next(iter(courses or groups[-1:]), None)):
            return {}
        numbers = [each.course_number for each in self.chain(course) if each.course_number]
        return {"run": shared_iri(course.id, of_course=True), "course": numbers[-1] if numbers else None}

    def _opening(self, message: Entity) -> Entity:
        """The first message of a conversation that names no thread."""
        path = {message.id}
        while (
            message.id not in self._openings
            and (earlier := self.get(message.reply_to))
            and earlier.id not in path
        ):
            message = earlier
            path.add(message.id)
        opening = self._openings.get(message.id, message)
        self._openings |= dict.fromkeys(path, opening)
        return opening


def iri(found: Any) -> Any:
    return found.id if isinstance(found, Entity) else found


def _fuller(one: Any, other: Any) -> Any:
    return one if other is None else other if one is None else max(iri(one), iri(other), key=str)


def _resource(chain: list[Entity]) -> dict[str, Any]:
    """The first thing in the chain that everyone shares stands for the object."""
    thing = chain[0]
    shared = [each for each in chain if not PERSONAL.fullmatch(each.type or "") and shared_iri(each.id)]
    if _is_item(chain):
        shared = [each for each in shared if each.type != "AssessmentItem"]
    if not shared or _is_no_resource(shared[0], chain):
        # Caliper's messages are forum posts, where the everyday word means e-mail.
        return {"activity": "Forum" if thing.type == "Message" else thing.type}
    shown = shared[0]
    page = next((each for each in shared[1:] if each.type in PAGES), None)
    # Whatever is attempted is an assessment, even as a bare IRI.
    may_be_attempted = shown.type in (None, "AssessmentItem") or thing.assignable
    kind = ASSESSMENTS.get(shown.type or "", "computer" if may_be_attempted else None)
    return {
        "resource": shared_iri(shown.id),
        "title": shared_title(shown.id, shown.name),
        "activity": shown.type,
        "page": page and shared_iri(page.id),
        "kind": kind,
        "due": shown.date_to_submit if kind else None,
    }


def _is_no_resource(holder: Entity, chain: list[Entity]) -> bool:
    """Whether what holds the object is only its course, or a thread given as a bare IRI."""
    if holder is chain[0]:
        return False
    return holder.type in COURSES or (chain[0].type == "Message" and not holder.type and holder is chain[1])


def _is_item(chain: list[Entity]) -> bool:
    """Whether it is about one question of a larger assessment."""
    return any(each.type == "AssessmentItem" for each in chain[:-1])


def _is_inactive(status: str | None) -> bool:
    return (status or "").endswith("Inactive")


def _teaches(roles: Roles) -> bool:
    """Someone who is a learner here stays one, whatever they are elsewhere."""
    roles = (roles,) if isinstance(roles, str) else roles or ()
    return any(map(STAFF.search, roles)) and not any("Learner" in role for role in roles)
