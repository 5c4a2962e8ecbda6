"""Map each kind of tracking event to an `Act`."""

import re
from functools import lru_cache
from typing import Any

from lakb.sources.jsonlog.acts import OUTSIDE, SYSTEM, Act
from lakb.sources.openedx.event import NO_PAYLOAD, Module, Payload
from lakb.sources.openedx.keys import block_in, block_key, course_in, course_of, page_in

LOGGED_TWICE = "also logged by the server"
BACKGROUND = "background request"
UNWANTED = {"problem_graded": LOGGED_TWICE, "page_close": BACKGROUND}

ENROLMENTS = {
    "edx.course.enrollment.activated": "joined",
    "edx.course.enrollment.deactivated": "left",
    "edx.course.enrollment.mode_changed": "listed",
    "edx.grades.course.grade_calculated": "graded",
}
BLOCK_GRADE = "edx.grades.problem.submitted"
REMARKS = {"edx.grades.problem.rescored", "edx.grades.problem.score_overridden"}
RESET = "edx.grades.problem.state_deleted"
ABOUT_ANOTHER = {*ENROLMENTS, *REMARKS, BLOCK_GRADE, RESET}
"""Events whose person is in their payload, since staff or a script may have caused them."""
ATTEMPTS = {
    "problem_check": "computer",
    "save_problem_check": "computer",
    "openassessmentblock.create_submission": "tutor",
}
PLAYING = {"play_video", "edx.video.played"}
ENDING = {"stop_video", "edx.video.stopped"}
HALTING = {*ENDING, "pause_video", "edx.video.paused", "seek_video", "edx.video.position.changed"}
MEASURED = {
    *PLAYING,
    *HALTING,
    *ATTEMPTS,
    *REMARKS,
    BLOCK_GRADE,
    "edx.grades.course.grade_calculated",
    "load_video",
}
POSTS = {f"edx.forum.{kind}.created" for kind in ("thread", "response", "comment")}

AUTOMATIC = re.compile(
    r"edx\.(grades|completion|course\.(grade|index|enrollment)|certificate|cohort|bi|ace|user)\."
)
VIDEO = re.compile(r"edx\.video\.|.*_video$|video_|(show|hide)_transcript")
FAMILIES = {
    "forum": re.compile(r"edx\.forum\."),
    "problem": re.compile(r"problem_|edx\.problem\.|showanswer|(save|reset)_problem"),
    "openassessment": re.compile(r"openassessment"),
    "exam": re.compile(r"edx\.special_exam\."),
    "textbook": re.compile(r"book$|textbook\."),
    "team": re.compile(r"edx\.team\."),
}
TEACHING_EVENT = re.compile(r"edx\.instructor\.|openassessmentblock\.staff_assess")
TEACHING_PATH = re.compile(
    r"/instructor/api/|^/(container|xblock/(outline|container)|settings/(details|advanced|grading))/"
)
"""Calls that only a loaded staff page makes. A student who merely tries `/instructor` is logged too."""
TABS = {
    "": "course", "info": "course", "home": "course", "course": "course", "courseware": "course",
    "outline": "course", "progress": "progress", "dates": "dates", "updates": "updates",
    "wiki": "wiki", "course_wiki": "wiki",
    "discussion": "forum", "pdfbook": "textbook", "book": "textbook", "teams": "team",
}  # fmt: skip
STUDENT_ROLES = {"Student", "Community TA", "Group Moderator", "Group Community TA", "beta_testers"}


def interpret(
    name: str | None,
    course: str | None,
    source: str | None = None,
    path: str | None = None,
    page: str | None = None,
    module: Module | None = None,
    block: str | int | None = None,
    details: Payload | None = None,
) -> Act:
    """`page` is the URL that the person had open. `details` are given for forums and course grades."""
    if not name:
        return Act(rejected="The event has no name or event_type.")
    if name in UNWANTED:
        return Act(left_out=UNWANTED[name])
    is_request, details = name.startswith("/"), details or NO_PAYLOAD
    run = course or course_in(name if is_request else path) or course_in(page)
    if not run:
        return Act(left_out=OUTSIDE)
    common: dict[str, Any] = {"verb": name, "run": run, "course": course_of(run)}
    if is_request:
        return _request(name, run, common)
    if name in ENROLMENTS:
        outcome = None if details.letter_grade is None else "pass" if details.letter_grade else "fail"
        return Act(**common, enrolment=ENROLMENTS[name], outcome=outcome)  # type: ignore[arg-type]
    if TEACHING_EVENT.match(name):
        return Act(**common, enrolment="listed", staff=True)
    if name == "problem_check" and source == "browser":
        return Act(left_out=LOGGED_TWICE)
    if name not in ABOUT_ANOTHER and (source == "task" or AUTOMATIC.match(name)):
        return Act(left_out=SYSTEM)

    family = _family(name)
    if family == "forum":
        roles = (*(details.user_forums_roles or ()), *(details.user_course_roles or ()))
        post = (
            _post(details) if name in POSTS and not (details.anonymous or details.anonymous_to_peers) else {}
        )
        staff = not STUDENT_ROLES.issuperset(roles)
        return Act(**common, event=True, resource="forum", activity="forum", staff=staff, **post)

    named = [str(each) for each in (block, module and module.usage_key) if each]
    resource, kind = next(filter(None, map(block_in, (*named, path))), (None, family))
    if family == "video" and named and not resource:
        resource = block_key(run, "video", re.sub("^i4x-.*?-video-", "", named[0]))
    title = module.display_name if module and module.usage_key in (None, resource) else None
    common |= {"resource": resource, "title": title, "activity": kind or "course", "page": page_in(page, run)}
    if name in REMARKS or name == RESET:
        return Act(**common, attempt="reset" if name == RESET else "marked")
    if name == BLOCK_GRADE:
        if kind == "problem":
            return Act(left_out=LOGGED_TWICE)
        tutor = kind in ("openassessment", "edx_sga", "staffgradedxblock")
        return Act(
            **common, attempt="marked" if tutor else "if scored", kind="tutor" if tutor else "computer"
        )
    if name in ATTEMPTS:
        return Act(**common, event=True, attempt="submitted", kind=ATTEMPTS[name])  # type: ignore[arg-type]
    return Act(**common, event=True)


@lru_cache(1 << 10)
def _family(name: str) -> str | None:
    if VIDEO.match(name):
        return "video"
    return next((family for family, names in FAMILIES.items() if names.match(name)), None)


def _post(details: Payload) -> dict[str, Any]:
    """A thread holds responses, and a response holds comments."""
    post = None if details.id is None else str(details.id)
    if not details.discussion:
        return {"thread": post, "post": post}
    return {
        "thread": details.discussion.id,
        "post": post,
        "parent": (details.response or details.discussion).id,
    }


def _request(path: str, run: str, common: dict[str, Any]) -> Act:
    """The server logs every request. Only page views count, under a name that holds nothing of the path."""
    if TEACHING_PATH.search(path):
        return Act(**common, enrolment="listed", staff=True)
    inside = re.match(r"/courses/(?:[^/]+[+%][^/]+|[^/]+/[^/]+/[^/]+)/?([^/]*)(.*)", path)
    # The learning front end shows a tab by calling the API.
    inside = inside or re.match(r"/api/course_home/(?:v\d/)?(outline|progress|dates)(/.*)", path)
    tab, rest = inside.groups() if inside else (None, "")
    if tab == "about":
        return Act(left_out=OUTSIDE)
    if (tab == "courseware" or re.fullmatch("/xblock/[^/]+/?", path)) and (page := page_in(path, run)):
        return Act(**common, event=True, resource=page, activity="courseware", page=page)
    if tab not in TABS or (
        tab == "discussion" and not re.fullmatch(r"(/forum(/[^/]+/threads/\w+)?)?/?", rest)
    ):
        return Act(left_out=BACKGROUND)
    return Act(**common, event=True, resource=TABS[tab], activity=TABS[tab])
