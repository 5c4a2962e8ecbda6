import json
from datetime import date

import pytest
from json_logs import COURSE, SITE, at, caliper, entity, envelope, load, person, read, read_files, statuses

QUIZ = entity("quiz", "Assessment", name="Quiz 1")
GRADER = entity("grader", "SoftwareApplication")
S1 = person("s1")["id"]


def attempt(thing=QUIZ, count=1):
    return entity(f"attempts/{count}", "Attempt", assignee=S1, assignable=thing, count=count)


def graded(thing, points, actor=GRADER, day=3):
    return caliper("Graded", thing, actor, at(1, day), generated={"scoreGiven": points, "maxScore": 20})


@pytest.mark.parametrize("indent", [None, 2])
def test_an_envelope_s_descriptions_serve_bare_iris(tmp_path, indent):
    described = [person("s1", name="Student 1"), QUIZ, entity(COURSE, "CourseSection", courseNumber="STAT")]
    thin = caliper(
        "Started", QUIZ["id"], S1, group=COURSE, membership=f"{SITE}/roster", target=SITE, generated=SITE
    )
    catalogue = read_files(tmp_path, {"e": json.dumps(envelope(thin, *described), indent=indent)})
    run = load(catalogue)
    assert statuses(catalogue) == {"read": 1, "describes an entity": 3}
    assert (run.id, run.course) == (COURSE, "STAT")
    assert run.enrolments.select("person", "name").rows() == [(S1, "Student 1")]
    assert run.resources.select("title", "activity").rows() == [("Quiz 1", "Assessment")]


def test_bare_iris_that_nothing_describes_are_still_read(tmp_path):
    run = load(read(tmp_path, caliper("Viewed", f"{SITE}/page", S1, group=COURSE)))
    assert (run.id, *run.events.select("person", "resource").row(0)) == (COURSE, S1, f"{SITE}/page")


def test_a_study_group_belongs_to_its_course(tmp_path):
    group = entity("groups/1", "Group", subOrganizationOf=entity(COURSE, "CourseSection"))
    assert read(tmp_path, caliper(group=group)).runs == [COURSE]


@pytest.mark.parametrize(
    ("roles", "role"),
    [
        (["Learner"], "student"),
        (["Instructor"], "staff"),
        ("Instructor#TeachingAssistant", "staff"),
        (["http://purl.imsglobal.org/vocab/lis/v2/membership#Instructor"], "staff"),
        (["Mentor", "Learner"], "student"),
    ],
)
def test_membership_gives_the_role(tmp_path, roles, role):
    assert load(read(tmp_path, caliper(membership={"roles": roles}))).enrolments["role"].to_list() == [role]


def test_a_listed_member_who_never_acts_is_enrolled(tmp_path):
    listed = entity(
        "m/2", "Membership", member=person("s2", name="Student 2"), organization=COURSE, roles=["Learner"]
    )
    assert load(read(tmp_path, envelope(listed, caliper()))).enrolments["name"].to_list() == [
        None,
        "Student 2",
    ]


def test_reply_to_gives_the_thread_where_none_is_named(tmp_path):
    posts = [
        caliper(
            "Posted", entity(f"m{n}", "Message", body="SECRET", name="SECRET", replyTo=parent), time=at(n)
        )
        for n, parent in ((3, f"{SITE}/m2"), (2, entity("m1", "Message")), (1, None))
    ]
    run = load(read(tmp_path, *posts))
    assert run.posts["thread"].to_list() == [f"{SITE}/m1"] * 3
    assert set(run.events["activity"]) == {"Forum"}
    assert run.posts["parent"].to_list() == [None, f"{SITE}/m1", f"{SITE}/m2"]
    assert "SECRET" not in str([frame.rows() for _, frame in run.known])


def test_entities_that_hold_each_other_do_not_hang(tmp_path):
    posts = [
        caliper("Posted", entity(one, "Message", replyTo=f"{SITE}/{other}", isPartOf=f"{SITE}/{other}"))
        for one, other in ("ab", "ba")
    ]
    assert load(read(tmp_path, *posts)).posts["thread"].n_unique() == 1


def test_a_grade_belongs_to_whoever_made_the_attempt(tmp_path):
    submitted = caliper("Submitted", QUIZ, generated=attempt())
    catalogue = read(tmp_path, graded(attempt()["id"], 15, person("t1"), day=9), submitted)
    run = load(catalogue)
    assert run.submissions.select("person", "assessment", "score").rows() == [(S1, QUIZ["id"], 75)]
    assert (len(run.events), run.assessments["kind"].to_list()) == (1, ["tutor"])
    assert load(catalogue, date(2025, 3, 8)).submissions["score"].to_list() == [None]


def test_grades_alone_give_first_and_last_score(tmp_path):
    run = load(read(tmp_path, graded(attempt(count=2), 10, day=4), graded(attempt(), 15)))
    assert run.submissions.select("first_score", "score", "attempts").rows() == [(75, 50, 2)]


def test_what_is_left_out_or_rejected(tmp_path):
    item = attempt(entity("quiz/1", "AssessmentItem", isPartOf=QUIZ))
    events = [
        caliper("Pondered"),
        graded(item, 1),
        graded(f"{SITE}/unknown", 1),
        caliper("TimedOut", actor=GRADER),
        caliper("LoggedIn", entity(SITE, "SoftwareApplication"), group=None),
        caliper(actor=None),
        caliper(None),
    ]
    assert statuses(read(tmp_path, *events)) == {
        "read": 1,
        "grade of one question": 1,
        "grade of an attempt that is not described": 1,
        "done by the system": 1,
        "outside any course": 1,
        "rejected": 2,
    }


def test_a_resent_event_counts_once(tmp_path):
    event = caliper(id="urn:uuid:1")
    assert statuses(read(tmp_path, envelope(event), envelope(event))) == {
        "read": 1,
        "repeats another record": 1,
    }


def test_the_context_is_never_consulted(tmp_path):
    (tmp_path / "context.json").write_text(json.dumps({"@context": {"actor": None}}), encoding="utf-8")
    event = caliper()
    event["@context"] = [event["@context"], (tmp_path / "context.json").as_uri()]
    assert load(read(tmp_path, event)).events["person"].to_list() == [S1]


def essay(day, title="Essay"):
    return entity("essay", "AssignableDigitalResource", name=title, dateToSubmit=at(0, day))


@pytest.mark.parametrize("actor", ["t1", GRADER])
def test_the_deadline_and_title_are_those_last_stated_by_the_as_of_date(tmp_path, actor):
    catalogue = read(
        tmp_path,
        caliper("Created", essay(20), "t1", at(0, 1)),
        caliper("Viewed", essay(20)["id"], time=at(0, 3)),
        caliper("Modified", essay(10, "Coursework"), actor, at(0, 5)),
        caliper("Viewed", essay(20)["id"], time=at(0, 6)),
        caliper("Modified", essay(20), actor, at(0, 8)),
    )
    stood = [load(catalogue, date(2025, 3, day)).assessments["title", "due"].row(0) for day in (4, 7, 9)]
    assert [(title, due.day) for title, due in stood] == [("Essay", 20), ("Coursework", 10), ("Essay", 20)]
    assert load(catalogue).students["person"].to_list() == [S1]


def test_a_description_holds_from_its_modification(tmp_path):
    described = [essay(10), essay(20) | {"dateModified": at(0, 8)}]
    catalogue = read(tmp_path, envelope(*described, caliper("Viewed", essay(1)["id"])))
    assert [load(catalogue, date(2025, 3, day)).assessments["due"].item().day for day in (7, 8)] == [10, 20]


def test_an_inactive_member_has_withdrawn(tmp_path):
    membership = entity("m/1", "Membership", member=S1, organization=COURSE, status="Inactive")
    run = load(read(tmp_path, caliper(), caliper("Modified", membership, "t1", at(0, 5))))
    assert run.enrolments["person", "withdrawn"].rows() == [(S1, date(2025, 3, 5))]


def test_an_inactive_member_may_become_active_again(tmp_path):
    statuses = {2: "Active", 4: "Inactive", 8: "Active"}
    catalogue = read(
        tmp_path, *(caliper(time=at(0, day), membership={"status": each}) for day, each in statuses.items())
    )
    withdrawn = [load(catalogue, date(2025, 3, day)).enrolments["withdrawn"].item() for day in (3, 5, 9)]
    assert withdrawn == [None, date(2025, 3, 4), None]
