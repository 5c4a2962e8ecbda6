"""Canvas's gradebook as `lib/gradebook_exporter.rb` writes it, and its events as Data Services documents them."""

from datetime import date

import pytest
from exports import read
from json_logs import at, caliper, lines, load

READ_ONLY = "(read only)"


def gradebook(columns, *students):
    """`columns` gives each header's Points Possible."""
    rows = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *columns],
        ["    Points Possible", "", "", "", "", *columns.values()],
        *([f"Learner {n}", n, f"S{n}", f"u{n}", "A", *marks] for n, marks in enumerate(students, 11)),
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def loaded(tmp_path, *arguments):
    return load(read(tmp_path, {"grades.csv": gradebook(*arguments)}))


@pytest.mark.parametrize("title", ["Final Exam", "Final Grade", "Current Events", "Draft and Final Score"])
def test_an_assignment_may_be_called_anything(tmp_path, title):
    columns = {f"{title} (7)": "20.00", "Final Score (2025)": READ_ONLY}
    run = loaded(tmp_path, columns, ["5.00", "25.00"])
    assert run.assessments["title"].to_list() == [title]
    assert (run.submissions["score"].item(), run.enrolments["grade"].item()) == (25, 25)


@pytest.mark.parametrize("period", ["", " (Autumn 2025)"])
def test_marks_that_are_not_yet_posted_count(tmp_path, period):
    totals = ["Exams Unposted Final Score", "Final Score", "Unposted Final Score"]
    columns = {"Exam (2)": "60.00"} | {total + period: READ_ONLY for total in totals}
    assert loaded(tmp_path, columns, ["54.00", 10, 0, 90]).enrolments["grade", "outcome"].row(0) == (
        90,
        "pass",
    )


def test_letters_give_an_order_of_students(tmp_path):
    run = loaded(tmp_path, {"Essay (1)": "20.00"}, ["B+"], ["C"])
    assert run.percentiles.sort("person")["percentile"].to_list() == [75, 25]


def test_excused_and_unassigned_work_is_not_owed(tmp_path):
    run = loaded(tmp_path, {"Essay (1)": "10.00"}, ["EX"], ["N/A"], [""], ["8.00"])
    assert run.due_dates["excused"].to_list() == [True, True, False, False]


@pytest.mark.parametrize(
    ("possible", "marks", "scores"),
    [
        ("100.00", ["3.7"], [None]),
        ("100.00", ["3.70"], [3.7]),
        ("100", ["3.7", "4", "2.3"], [None] * 3),
        ("4.00", ["3"], [75]),
        ("10.00", ["B+", "HD"], [None] * 2),
    ],
)
def test_a_gpa_scale_gives_no_score(tmp_path, possible, marks, scores):
    found = read(tmp_path, {"g.csv": gradebook({"Essay (1)": possible}, *([mark] for mark in marks))})
    assert load(found).submissions["score"].to_list() == scores
    assert bool(found.notes) == (None in scores)


def test_the_later_download_stands(tmp_path):
    columns = {"Essay (1)": "10.00", "Final Score": READ_ONLY}
    files = {
        f"2025-03-{day}T1000_Grades-A.csv": gradebook(columns, [mark, 10 * mark])
        for day, mark in ((10, 9), (20, 4))
    }
    run = load(read(tmp_path, files))
    assert (run.submissions["score"].item(), run.enrolments["grade"].item()) == (40, 40)


def urn(kind, number):
    return f"urn:instructure:canvas:{kind}:{2107 * 10**13 + number}"


def thing(kind, number, type_, extension=None, **fields):
    return {
        "id": urn(kind, number),
        "type": type_,
        "extensions": {"com.instructure.canvas": extension},
        **fields,
    }


def user(number):
    return thing("user", number, "Person", {"user_sis_id": f"S{number}"})


def event(action, target, who=11, day=3, course=565, **fields):
    return caliper(
        action,
        target,
        user(who),
        at(0, day),
        **{"group": thing("course", course, "CourseOffering"), **fields},
    )


def submission(number, work, who=11):
    return thing("submission", number, "Attempt", assignee=user(who), assignable=work)


ESSAY = thing("assignment", 355, "AssignableDigitalResource")


@pytest.mark.parametrize("reading", [{}, {"runs": {urn("course", 565): "R"}}])
@pytest.mark.parametrize(
    "first", [event("Submitted", submission(1, ESSAY)), event("NavigatedTo", thing("wikiPage", 1, "Page"))]
)
def test_a_gradebook_and_its_course_s_events_are_one_run(tmp_path, reading, first):
    elsewhere = event("Submitted", submission(2, thing("assignment", 9, ESSAY["type"])), course=566)
    files = {
        "g.csv": gradebook({"Essay (355)": "10.00"}, ["7.00"], [""]),
        "events": lines([first, elsewhere]),
    }
    found = read(tmp_path, files, reading=reading)
    run = found.load("R", date(2026, 1, 1))
    assert found.runs == ["R", urn("course", 566)]
    assert (run.students["person"].to_list(), run.events["person"].to_list()) == (["11", "12"], ["11"])
    assert run.submissions["person", "assessment", "score"].rows() == [("11", "355", 70)]


def test_someone_forgotten_under_the_events_id_leaves_the_gradebook_too(tmp_path):
    files = {
        "g.csv": gradebook({"Essay (355)": "10.00"}, ["7.00"], ["1.00"]),
        "e": lines([event("Submitted", submission(1, ESSAY))]),
    }
    run = load(read(tmp_path, files, erased=lambda ids: {urn("user", 11)} & set(ids)))
    assert run.students["person"].to_list() == ["12"]


def test_a_gradebook_takes_the_name_of_the_only_run_beside_it(tmp_path):
    files = {"g.csv": gradebook({"Essay (1)": "10.00"}, ["7.00"]), "runs.csv": "run,start\nALG,2025-03-01\n"}
    assert read(tmp_path, files).runs == ["ALG"]


def test_enrolments_and_a_move_to_another_section(tmp_path):
    def enrolment(number, who, state, day, role="StudentEnrollment"):
        fields = {"user_id": urn("user", who), "type": role, "workflow_state": state}
        section = {"id": f"{urn('course', 565)}:section:{number}", "type": "CourseSection"}
        return event("Modified", thing("enrollment", number, "Entity", fields), 1, day, group=section)

    log = [enrolment(who, who, "active", 1) for who in (11, 12)] + [
        enrolment(13, 13, "active", 1, "TaEnrollment")
    ]
    log += [enrolment(21, 11, "active", 4), enrolment(11, 11, "deleted", 5), enrolment(12, 12, "inactive", 5)]
    run = load(read(tmp_path, {"e": lines([*log, event("Viewed", ESSAY)])}))
    assert run.enrolments["role", "withdrawn"].rows() == [
        ("student", None),
        ("student", date(2025, 3, 5)),
        ("staff", None),
    ]


def test_files_and_tabs_are_resources_of_their_own_and_a_classmate_s_page_is_none(tmp_path):
    seen = [
        thing(
            "attachment", 1, "Entity", {"asset_name": "Slides", "asset_type": "attachment"}, name="attachment"
        ),
        thing(
            "course",
            565,
            "Entity",
            {"asset_name": "Algebra", "asset_type": "course", "asset_subtype": "grades"},
        ),
        thing(
            "course",
            565,
            "Entity",
            {"asset_name": "Algebra", "asset_type": "course", "asset_subtype": "home"},
        ),
        thing("enrollment", 7, "Entity", {"asset_name": "Learner Twelve", "asset_type": "enrollment"}),
    ]
    run = load(read(tmp_path, {"e": lines(event("NavigatedTo", each) for each in seen)}))
    assert run.resources["title", "activity"].rows() == [
        ("Slides", "Document"),
        ("grades",) * 2,
        ("home",) * 2,
    ]


def test_a_classic_quiz_and_its_assignment_are_one_assessment(tmp_path):
    log = [
        event("Submitted", submission(at, work))
        for at, work in enumerate([thing("quiz", 7, "Assessment"), ESSAY])
    ]
    log.append(event("Graded", submission(1, ESSAY), generated={"scoreGiven": 4, "maxScore": 5}))
    run = load(read(tmp_path, {"e": lines(log)}))
    assert run.submissions["assessment", "score", "attempts"].rows() == [(ESSAY["id"], 80, 1)]
    assert len(run.assessments) == 1
