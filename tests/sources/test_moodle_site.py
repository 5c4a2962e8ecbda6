"""What Moodle's tables mean: enrolments, deadlines, teams, caseloads, marks and final grades."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from exports import catalogue
from moodle_site import LATER, START, STUDENTS, TEACHER, day, item, logged, mark, site

from lakb.sources.moodle import mirror, totals
from lakb.sources.moodle.site.tables import HISTORY, LOG

ESSAY, QUIZ = "Assignment: Essay", "Quiz: Week 1"
GROUPS = {
    "groups": [{"courseid": 2, "name": "A"}, {"courseid": 2, "name": "B"}],
    "groups_members": [
        {"groupid": group, "userid": user} for group, user in [(1, 11), (1, 12), (2, 12), (2, 13)]
    ],
}


def on(number):
    return START.date() + timedelta(days=number)


def changed(tables, table, where, **values):
    """The tables with new values in the rows that fit."""
    fits = pl.all_horizontal(pl.col(name) == value for name, value in where.items())
    new = {name: pl.when(fits).then(pl.lit(value)).otherwise(name) for name, value in values.items()}
    return tables | {table: tables[table].with_columns(**new).cast(tables[table].schema)}


@pytest.fixture
def load(tmp_path):
    def loaded(tables, as_of=LATER):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        tables = tables | {"module_names": pl.DataFrame({"id": [31, 32], "name": ["Essay", "Week 1"]})}
        for table in (LOG, HISTORY):
            tables.pop(table).write_parquet(mirror.part_path(folder, table, 0))
        mirror.tables_as_one(tables).write_parquet(folder / mirror.TABLES_FILE)
        return catalogue(tmp_path, folder).load("ALG", as_of)

    return loaded


def by_person(rows, column):
    return dict(rows.drop_nulls(column)["person", column].rows())


def test_the_course_and_its_roles_by_archetype(load):
    run = load(site(log=[logged(2, 5), logged(1, 5)]))
    assert (run.course, run.start, run.end, run.pass_mark) == ("Algebra", on(0), on(100), 40)
    assert by_person(run.enrolments, "role") == {"2": "staff", "3": "staff"} | dict.fromkeys(
        map(str, STUDENTS), "student"
    )
    assert run.assessments["assessment", "kind", "due", "weight"].rows() == [
        (ESSAY, "tutor", on(20), 80),
        (QUIZ, "computer", on(25), 20),
    ]


def test_moodles_default_end_and_hidden_work_say_nothing(load):
    tables = changed(site(), "course", {"id": 2}, enddate=day(365))
    run = load(changed(tables, "course_modules", {"id": 31}, visible=0), on(200))
    assert (run.live, run.end, run.assessments["due"].to_list()) == (False, on(2), [None, on(25)])


def test_ways_of_leaving(load):
    tables = site(user_enrolments=[{"enrolid": 1, "userid": 14, "status": 1, "timemodified": day(9)}])
    tables = changed(tables, "user_enrolments", {"userid": 11}, status=1, timemodified=day(10))
    tables = changed(tables, "user_enrolments", {"userid": 12}, timeend=day(30))
    tables = changed(tables, "user", {"id": 13}, suspended=1, timemodified=day(40))
    assert by_person(load(tables).students, "withdrawn") == {"11": on(10), "12": on(30), "13": on(40)}
    assert by_person(load(tables, on(20)).students, "withdrawn") == {"11": on(10)}
    after_the_end = changed(site(), "user", {"id": 13}, suspended=1, timemodified=day(400))
    assert by_person(load(after_the_end).students, "withdrawn") == {}


def test_the_unenrolled_stay_but_last_years_class_does_not(load):
    def unenrolled(user, number):
        return logged(TEACHER, number, r"\core\event\user_enrolment_deleted", relateduserid=user)

    run = load(site(log=[logged(98, -200), unenrolled(98, -30), logged(99, 3), unenrolled(99, 8)]))
    assert by_person(run.students, "withdrawn") == {"99": on(8)}
    assert "98" not in {*run.enrolments["person"], *run.events["person"]}


def test_an_extension_beats_an_override_and_that_beats_a_groups(load):
    tables = site(
        **GROUPS,
        assign_overrides=[
            {"assignid": 1, "groupid": 1, "sortorder": 2, "duedate": day(40)},
            {"assignid": 1, "groupid": 2, "sortorder": 1, "duedate": day(30)},
            {"assignid": 1, "userid": 13, "duedate": day(22)},
            {"assignid": 1, "userid": 14, "duedate": day(50)},
        ],
        assign_user_flags=[{"assignment": 1, "userid": 14, "extensionduedate": day(45)}],
        quiz_overrides=[
            {"quiz": 1, "groupid": 1, "timeclose": day(35)},
            {"quiz": 1, "groupid": 2, "timeclose": day(27)},
            {"quiz": 1, "userid": 13, "timeclose": None},
            {"quiz": 1, "userid": 14, "timeclose": 0},
        ],
        log=[
            logged(
                TEACHER,
                19,
                r"\mod_assign\event\extension_granted",
                relateduserid=14,
                contextlevel=70,
                contextinstanceid=31,
            )
        ],
    )
    due = load(tables).due_dates
    assert due.filter(assessment=ESSAY)["due_day"].to_list() == [40, 30, 22, 45]
    assert due.filter(assessment=QUIZ)["due_day", "excused"].rows() == [
        (35, False),
        (35, False),
        (27, False),
        (25, True),
    ]
    assert load(tables, on(18)).due_dates.filter(assessment=ESSAY, person="14")["due_day"].item() == 20


def test_a_teams_submission_counts_for_its_members_but_is_not_their_activity(load):
    handed_in = {"assignment": 1, "userid": 0, "groupid": 1, "status": "submitted", "timemodified": day(18)}
    event = logged(11, 18, r"\mod_assign\event\assessable_submitted", contextlevel=70, contextinstanceid=31)
    tables = changed(
        site(**GROUPS, assign_submission=[handed_in], log=[event]), "assign", {"id": 1}, teamsubmission=1
    )
    rows = load(tables).submissions.select("person", "day", pl.col("team_submitted").dt.date())
    assert rows.rows() == [("11", 18, on(18)), ("12", None, on(18))]
    assert load(tables, on(17)).submissions.is_empty()


def test_submissions_outlast_the_log_but_drafts_and_previews_are_none(load):
    assignments = [
        {"assignment": 1, "userid": user, "status": status, "timemodified": day(18)}
        for user, status in [(11, "submitted"), (12, "draft")]
    ]
    attempts = [
        {"quiz": 1, "userid": user, "state": state, "preview": preview, "timefinish": day(number)}
        for user, state, preview, number in [
            (11, "finished", 0, 21),
            (11, "finished", 0, 22),
            (12, "inprogress", 0, 21),
            (13, "finished", 1, 21),
        ]
    ]
    run = load(site(assign_submission=assignments, quiz_attempts=attempts))
    assert run.submissions["person", "assessment", "day", "attempts"].rows() == [
        ("11", ESSAY, 18, 1),
        ("11", QUIZ, 21, 2),
    ]


def test_a_groups_teacher_is_its_students_tutor(load):
    teachers = [
        {"groupid": 1, "userid": TEACHER},
        {"groupid": 2, "userid": TEACHER},
        {"groupid": 1, "userid": 99},
    ]
    tables = site(
        groups=GROUPS["groups"],
        groups_members=[*GROUPS["groups_members"], *teachers],
        user_enrolments=[{"enrolid": 1, "userid": 99}],
        role_assignments=[{"roleid": 5, "contextid": 20, "userid": 99}],
    )
    run = load(tables)
    assert by_person(run.enrolments, "tutor") == {"11": "user99", "12": "user99", "13": "user3"}
    assert by_person(run.students, "groups") == {"11": "A", "12": "A, B", "13": "B"}


def test_a_courses_only_teacher_is_everyones_tutor(load):
    assert set(by_person(load(site()).students, "tutor").values()) == {"user3"}
    colleague = site(
        user_enrolments=[{"enrolid": 1, "userid": 99}],
        role_assignments=[{"roleid": 5, "contextid": 20, "userid": 99}],
    )
    assert load(colleague).enrolments["tutor"].count() == 0


def test_someone_who_is_only_in_the_log_is_a_visitor(load):
    run = load(site(log=[logged(2, 3), logged(TEACHER, 3)]))
    assert by_person(run.enrolments.filter(role="staff"), "visitor") == {"2": "yes"}


def test_a_mark_is_known_as_it_stood_on_each_day(load):
    history = [mark(11, 2, 10, 22), mark(11, 2, 30, 28), mark(12, 2, 4, 22)]
    tables = site(grade_grades=[mark(11, 2, 30, 28)], grade_grades_history=history)
    assert [by_person(load(tables, on(day)).submissions, "score") for day in (21, 22, 28)] == [
        {},
        {"11": 25},
        {"11": 75},
    ]


def graded(essay, quiz, total):
    """Marks by student. A total is its points and the maximum of the marked items, as Moodle stores it."""
    return [
        *(mark(user, 2, points) for user, points in essay.items()),
        *(mark(user, 3, points) for user, points in quiz.items()),
        *(mark(user, 1, points, rawgrademax=maximum) for user, (points, maximum) in total.items()),
    ]


MARKS = graded({11: 30, 12: 10}, {11: 10, 12: 5, 13: 9}, {11: (40, 50), 12: (15, 50), 13: (9, 10)})


def test_work_never_done_counts_as_nothing_in_the_final_grade(load):
    run = load(site(grade_grades=MARKS))
    assert run.students["grade", "outcome"].rows() == [(80, "pass"), (30, "fail"), (18, "fail"), (0, "fail")]


def unenrolled_on(number, *users, marks=MARKS):
    """The site after Moodle has unenrolled these students, which moves their grades to the history."""
    theirs = [row for row in marks if row["userid"] in users]
    event = r"\core\event\user_enrolment_deleted"
    tables = site(
        grade_grades=[row for row in marks if row not in theirs],
        grade_grades_history=[*marks, *(row | {"action": 3, "timemodified": day(number)} for row in theirs)],
        log=[logged(TEACHER, number, event, relateduserid=user) for user in users],
    )
    return tables | {
        table: tables[table].filter(~pl.col("userid").is_in(users))
        for table in ("user_enrolments", "role_assignments")
    }


def test_a_student_who_is_unenrolled_after_the_end_keeps_their_final_grade(load):
    def results(tables):
        return load(tables).students["grade", "outcome"].rows()

    passed, failed = (80, "pass"), [(30, "fail"), (18, "fail"), (0, "fail")]
    cleared = unenrolled_on(130, *STUDENTS, marks=[*MARKS, mark(14, 1, None)])
    assert results(cleared) == results(cleared | {LOG: cleared[LOG].clear()}) == [passed, *failed]
    excused = [*MARKS, mark(13, 2, None, excluded=day(21))]
    assert results(unenrolled_on(130, 13, marks=excused))[2] == (90, "pass")
    assert results(unenrolled_on(50, 11))[0] == (None, "withdrawn")
    no_history = unenrolled_on(130, 11)
    assert results(no_history | {HISTORY: no_history[HISTORY].clear()})[0] == (None, None)


def test_excused_optional_dropped_and_overridden_work_does_not(load):
    def grade_of_13(tables):
        return by_person(load(tables).students, "grade")["13"]

    assert grade_of_13(site(grade_grades=[*MARKS, mark(13, 2, None, excluded=day(21))])) == 90
    assert grade_of_13(site(grade_grades=MARKS, grade_items=[item(4, 500, itemname="Never marked")])) == 18
    typed = changed(
        site(grade_grades=MARKS), "grade_grades", {"itemid": 1, "userid": 13}, finalgrade=35, overridden=1
    )
    assert grade_of_13(typed) == 70
    mean = changed(site(grade_grades=MARKS), "grade_grades", {"itemid": 1, "userid": 13}, finalgrade=45)
    assert grade_of_13(changed(mean, "grade_categories", {"id": 1}, aggregation=0)) == 45
    assert grade_of_13(changed(mean, "grade_categories", {"id": 1}, aggregation=0, droplow=1)) == 90
    assert (
        grade_of_13(changed(mean, "grade_categories", {"id": 1}, aggregation=0, aggregateonlygraded=0)) == 90
    )


def test_weights_multiply_down_the_tree_of_categories(load):
    tables = site(
        grade_categories=[{"courseid": 2, "parent": 1, "aggregation": 11}],
        grade_items=[
            item(4, 100, itemtype="category", categoryid=None, iteminstance=2, aggregationcoef=2),
            item(5, 10, categoryid=2, itemname="Oral"),
            item(6, 30, categoryid=2, itemname="Oral"),
            item(7, 30, categoryid=2, itemname="Bonus", aggregationcoef=1),
        ],
    )
    tables = changed(tables, "grade_categories", {"id": 1}, aggregation=10)
    run = load(changed(tables, "grade_items", {"id": 2}, aggregationcoef=3))
    assert dict(run.assessments["assessment", "weight"].rows()) == {
        ESSAY: 60,
        QUIZ: 0,
        "Oral": 10,
        "Oral #2": 30,
        "Bonus": 0,
    }


@pytest.mark.parametrize(("aggregation", "overridden"), [(10, 0), (13, 1)])
def test_missing_work_counts_as_nothing_within_its_own_category(load, aggregation, overridden):
    """The essay is half of the course, and four tests are the other half. 13 and 14 took one of them."""
    half = {"aggregationcoef2": 0.5, "weightoverride": overridden, "aggregationcoef": 1 - overridden}
    essays, tests = {11: 20, 12: 20, 13: 40, 14: 16}, {11: [5] * 4, 12: [5] * 4, 13: [0], 14: [10]}
    totals = {11: (25, 50), 12: (25, 50), 13: (25, 50), 14: (35, 50)}
    tables = site(
        grade_categories=[{"courseid": 2, "parent": 1, "aggregation": 13, "aggregateonlygraded": 1}],
        grade_items=[
            item(4, 40, itemtype="category", categoryid=None, iteminstance=2, **half),
            *(item(id_, 10, categoryid=2, itemname="Test") for id_ in range(5, 9)),
        ],
        grade_grades=[
            *graded(essays, {}, totals),
            *(mark(user, id_, points) for user in tests for id_, points in enumerate(tests[user], 5)),
        ],
    )
    tables = changed(tables, "grade_categories", {"id": 1}, aggregation=aggregation)
    run = load(changed(tables, "grade_items", {"id": 2}, **half))
    assert run.students["grade"].to_list() == [50, 50, 50, 32.5]


@pytest.mark.parametrize("seed", range(6))
def test_shares_are_recovered_from_any_weighted_mean(seed):
    rng, counts_empty = np.random.default_rng(seed), bool(seed % 2)
    shares, scores = rng.dirichlet(np.full(7, 3)), rng.uniform(0, 100, (40, 7))
    scores[:, 1:][rng.random((40, 6)) < 0.25] = np.nan
    percent = (np.nan_to_num(scores) @ shares / ((~np.isnan(scores) | counts_empty) @ shares)).round(2)
    assert totals.solve_shares(scores, percent) == (pytest.approx(shares, abs=0.001), counts_empty)
    assert totals.solve_shares(scores, np.nanmedian(scores, axis=1)) is None


def test_private_and_deleted_posts_are_left_out(load):
    posts = [
        {"discussion": 1, "userid": 11, "parent": 0, "created": day(3)},
        *(
            {"discussion": 1, "userid": 12, "parent": 1, "created": day(4)} | more
            for more in ({}, {"deleted": 1}, {"privatereplyto": 1})
        ),
    ]
    run = load(site(forum_discussions=[{"course": 2}], forum_posts=posts), date(2025, 10, 1))
    assert run.posts["person", "post", "parent"].rows() == [("11", "1", None), ("12", "2", "1")]
