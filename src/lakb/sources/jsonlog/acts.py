"""Who acted and what they did, in terms that hold for every format."""

from typing import Literal

import msgspec

OUTSIDE = "outside any course"
SYSTEM = "done by the system"
ANONYMOUS = "anonymous"
GROUP = "done by a group"
DESCRIPTION = "describes an entity"
UNNAMED_COURSE = ""
"""The `container` of an act that is known to be in a course, but not in which."""


class Actor(msgspec.Struct, frozen=True, gc=False):
    """A person, or the reason why a record has none."""

    person: str | None = None
    name: str | None = None
    left_out: str | None = None
    rejected: str | None = None


class Act(msgspec.Struct, frozen=True, gc=False):
    """What a record says, apart from who, when and how much."""

    verb: str | None = None
    run: str | None = None
    course: str | None = None
    container: str | None = None
    """Something that holds the resource and may be its course, though nothing says so."""
    subject: str | None = None
    """The person whom the record is about, where that is not its actor."""
    subject_name: str | None = None
    staff: bool = False
    """Whether it shows that its person teaches the run."""
    teacher: str | None = None
    """Someone else who it shows to teach the run."""

    event: bool = False
    """Whether the person was there. A mark or an enrolment can happen in their absence."""
    resource: str | None = None
    title: str | None = None
    activity: str | None = None
    page: str | None = None

    attempt: Literal["submitted", "if scored", "marked", "reset"] | None = None
    """What it does to the resource as an assessment."""
    kind: Literal["tutor", "computer"] | None = None
    due: str | None = None

    thread: str | None = None
    post: str | None = None
    parent: str | None = None

    enrolment: Literal["joined", "left", "listed", "graded"] | None = None
    membership: str | None = None
    """Which of the person's enrolments in the run is joined or left, where they may have one for each section."""
    outcome: Literal["pass", "fail", "withdrawn"] | None = None

    voids: str | None = None
    """The id of a record that it cancels."""
    left_out: str | None = None
    rejected: str | None = None
