"""Moodle's gradebook, forum export and participants list, and the Canvas gradebook."""

from datetime import UTC, date, datetime

import pytest
from exports import catalogue, read
from moodle_downloads import action, log, visit

from lakb.errors import LakbError
from lakb.records import rewind

LATER = date(2030, 1, 1)


def gradebook(items, *marks, downloaded=1758000000):
    rows = [f"Learner,{n},,L{n}@x.example,{cells},{downloaded}\n" for n, cells in enumerate(marks, 11)]
    header = f"First name,Last name,ID number,Email address,{items},Last downloaded from this course\n"
    return header + "".join(rows)


def loaded(tmp_path, text, **options):
    return read(tmp_path, {"grades.csv": text}, **options).load("R", LATER)


@pytest.mark.parametrize(
    ("items", "marks", "scores"),
    [
        ("Quiz: One (Percentage)", ["80.00 %", "-", "0.00 %"], [80, 0]),
        ("Quiz: One (Real),Quiz: One (Percentage),Quiz: One (Feedback)", ["3,25.00 %,Good"], [25]),
        ("Quiz: One (Real)", ["3.00 (25.00 %)"], [25]),
        ("Quiz: One (12)", ["3", "13"], [25, 100]),
        ("Quiz: One /12", ["3"], [25]),
        ("Quiz: One [12]", ["3"], [25]),
        ("Quiz: One (max 12)", ['"1,5"'], [12.5]),
    ],
)
def test_marks_become_scores(tmp_path, items, marks, scores):
    run = loaded(tmp_path, gradebook(items, *marks))
    assert run.assessments["assessment", "kind"].rows() == [("Quiz: One", "computer")]
    assert run.submissions["score"].to_list() == scores
    assert len(run.students) == len(marks)


def test_a_row_of_averages_is_no_student(tmp_path):
    found = read(tmp_path, {"grades.csv": gradebook("Quiz: One (10)", "8", "4") + "Average,,,,6,\n"})
    assert (found.tallies[0].read, found.tallies[0].left_out) == (2, {"not a person": 1})


@pytest.mark.parametrize(
    ("items", "marks"),
    [
        ("Quiz: One (Real)", ["40", "40", "10"]),
        ("Quiz: One (Real)", ["8.00", "8.00", "4.50"]),
        ("Quiz: One (Letter)", ["B", "B", "F"]),
        ("Quiz: One (Real),Course total (Real)", ["Good,3", "Good,3", "Weak,1"]),
    ],
)
def test_marks_with_no_maximum_give_an_order_and_no_score(tmp_path, items, marks):
    run = loaded(tmp_path, gradebook(items, *marks))
    assert run.submissions["score"].count() == run.enrolments["grade"].count() == 0
    assert run.percentiles["percentile"].round().to_list() == [67, 67, 17]


def test_points_with_no_evident_maximum_give_no_score_until_it_is_set(tmp_path):
    files = {"grades.csv": gradebook("Quiz: One (Real)", "33", "12")}
    found = read(tmp_path, files)
    assert found.load("R", LATER).submissions["score"].to_list() == [None, None]
    assert "No scores were taken for Quiz: One" in found.notes[0]
    found = read(tmp_path, files, reading={"maxima": {"quiz*": 40}})
    assert (found.load("R", LATER).submissions["score"].to_list(), found.notes) == ([82.5, 30], [])


def test_the_course_total_is_the_grade_and_subtotals_are_no_assessments(tmp_path):
    items = "Quiz: One (Real),Assignment: Essay (Real),Essays total (Real),Course total (Real)"
    run = loaded(
        tmp_path,
        gradebook(items, "8,80,80,88", "2,20,20,22"),
        reading={"maxima": {"quiz*": 10, "*essay": 100}},
    )
    assert run.assessments["assessment"].to_list() == ["Assignment: Essay", "Quiz: One"]
    assert run.enrolments["grade", "outcome"].rows() == [(80, "pass"), (20, "fail")]


@pytest.mark.parametrize(
    "header",
    [
        "Nombre;Apellido(s);Dirección de correo;Tarea: Uno (Porcentaje);Total del curso (Porcentaje);"
        "Última descarga de este curso",
        "Имя;Фамилия;Адрес почты;Tarea: Uno (Процент);Итоговая оценка за курс (Процент);Последние загрузки",
    ],
)
def test_a_translated_gradebook(tmp_path, header):
    run = loaded(tmp_path, f"{header}\nLearner;11;l11@x.example;62,50 %;70,00 %;1758000000\n")
    assert run.submissions["assessment", "score"].rows() == [("Assignment: Uno", 62.5)]
    assert run.enrolments["name", "grade"].rows() == [("Learner 11", 70)]


def test_marks_are_known_from_the_download_on_and_the_newest_stand(tmp_path):
    items = "Quiz: One (Percentage),Course total (Percentage)"
    files = {
        "log.csv": log(visit(11), visit(12)),
        "first.csv": gradebook(items, "90 %,90 %", "50 %,50 %"),
        "second.csv": gradebook(items, "70 %,70 %", "50 %,50 %", downloaded=1759000000),
    }
    found = read(tmp_path, files)
    scores = [found.load("R", date(2025, 9, day)).submissions["score"].to_list() for day in (15, 16, 28)]
    assert scores == [[], [90, 50], [70, 50]]
    assert found.load("R", LATER).enrolments["grade"].to_list() == [70, 50]


def test_a_rewind_dates_marks_from_their_submission_but_an_earlier_as_of_does_not(tmp_path):
    said = "has submitted the submission with id '1' for the assignment with course module id '3'."
    files = {
        "log.csv": log(action(11, said, "Assignment: Essay"), visit(11), visit(12)),
        "grades.csv": gradebook("Assignment: Essay (Percentage)", "90 %", "50 %", downloaded=1770000000),
    }
    found = read(tmp_path, files)
    run = found.load("R", LATER)
    earlier = [rewind(run, day, found.settings).submissions["score", "attempts"].rows() for day in (13, 14)]
    assert earlier == [[(None, 1)], [(90, 1)]]
    assert found.load("R", date(2025, 12, 1)).submissions["score"].to_list() == [None]


def test_downloading_an_old_courses_gradebook_does_not_make_it_live(tmp_path):
    files = {
        "log.csv": log(visit(11, time="13/09/20, 10:00"), visit(12, time="14/09/20, 10:00")),
        "grades.csv": gradebook("Quiz: One (Percentage),Course total (Percentage)", "9 %,9 %", "60 %,60 %"),
    }
    run = read(tmp_path, files).load("R", date(2025, 9, 17))
    assert (run.live, run.end) == (False, date(2020, 9, 14))
    assert run.enrolments["outcome"].to_list() == ["fail", "pass"]


def test_a_participants_list_gives_roles_and_those_who_never_came(tmp_path):
    people = (
        "First name,Last name,Email address,Roles,Groups\n"
        "Learner,11,a@x.example,Student,A\nLearner,12,b@x.example,Non-editing teacher,\n"
        'Learner,13,c@x.example,Student,B\nLearner,14,d@x.example,"Teacher, Student",B\n'
    )
    run = read(tmp_path, {"log.csv": log(visit(11), visit(12)), "people.csv": people}).load("R", LATER)
    assert run.enrolments["person", "role", "groups"].rows() == [
        ("11", "student", "A"),
        ("12", "staff", None),
        ("c@x.example", "student", "B"),
        ("d@x.example", "student", "B"),
    ]


FORUM = """id,discussion,parent,userid,userfullname,created,modified,subject,message,privatereplyto
90,8,0,11,Learner 11,{0},{0},Help,"<p>Secret,
text</p>",0
91,8,90,12,Learner 12,{0},{0},Re: Help,Secret,0
92,8,90,13,Learner 13,{0},{0},Re: Help,Secret,11
"""


@pytest.mark.parametrize("created", ["1729167180", '"Thursday, 17 October 2024, 12:13 PM"'])
def test_a_forum_export_gives_posts_without_text_or_private_replies(tmp_path, created):
    found = read(tmp_path, {"discussion.csv": FORUM.format(created)})
    time = datetime(2024, 10, 17, 12, 13, tzinfo=UTC)
    assert found.records("R").posts.drop("run").rows() == [
        ("8", "11", "90", None, time),
        ("8", "12", "91", "90", time),
    ]
    assert found.tallies[0].left_out == {"private": 1}
    assert "Secret" not in str([frame.rows() for _, frame in found.records("R")])


def test_the_log_adds_no_post_that_the_forum_export_has_or_withholds(tmp_path):
    def reply(user, post, thread):
        said = f"has created the post with id '{post}' in the discussion with id '{thread}' in the forum."
        return action(user, said, "Forum: Help", time="17/10/24, 12:13")

    files = {
        "log.csv": log(reply(12, 91, 8), reply(13, 92, 8), reply(11, 99, 9)),
        "discussion.csv": FORUM.format(1729167180),
    }
    assert read(tmp_path, files).load("R", LATER).posts["post"].to_list() == ["90", "91", "99"]


CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Essay (101),Project (102),Quiz (103),\
Assignments Current Score,Current Score,Final Score
,,,,,Manual Posting,,,,,
    Points Possible,,,,,20.00,"2,000.00",10.00,(read only),(read only),(read only)
"One, Learner",11,S1,l1,A,15.50,"1,500.00",B+,75.03,75.03,75.03
"Two, Learner",12,S2,l2,A,EX,N/A,4.00,40.00,40.00,20.00
"Student, Test",99,,5f4dcc3b5aa765d61d8327deb882cf995f4dcc3b,A,1.00,,,5.00,5.00,1.00
"""
GERMAN = """\
LastName;FirstName;ID;SIS User ID;SIS Login ID;Section;Essay (101);Project (102);Quiz (103);\
Current Score;Final Score
    Points Possible;;;;;;20,00;2.000,00;10,00;(read only);(read only)
One;Learner;11;S1;l1;A;15,50;1.500,00;B+;75,03;75,03
Two;Learner;12;S2;l2;A;EX;N/A;4,00;40,00;20,00
Testteilnehmer;;99;;5f4dcc3b5aa765d61d8327deb882cf995f4dcc3b;A;1,00;;;5,00;1,00
"""


@pytest.mark.parametrize(("text", "headings"), [(CANVAS, 2), (GERMAN, 1)])
def test_a_canvas_gradebook(tmp_path, text, headings):
    found = read(tmp_path, {"grades.csv": text})
    run, (tally,) = found.load("R", LATER), found.tallies
    assert (tally.read, tally.left_out) == (2, {"heading": headings, "test student": 1})
    assert run.submissions["person", "assessment", "score"].rows() == [
        ("11", "101", 77.5),
        ("11", "102", 75),
        ("11", "103", None),
        ("12", "103", 40),
    ]
    assert run.assessments["title"].to_list() == ["Essay", "Project", "Quiz"]
    assert run.enrolments["name", "grade"].rows() == [("Learner One", 75.03), ("Learner Two", 20)]
    assert not run.dated


def test_canvas_work_that_nobody_has_a_mark_for_does_not_count_as_nought(tmp_path):
    run = loaded(tmp_path, CANVAS.replace('"1,500.00"', ""))
    assert run.enrolments["grade"].to_list() == [75.03, 40]


def test_a_lone_canvas_gradebook_is_named_after_its_course(tmp_path):
    path = tmp_path / "2025-09-13T1000_Grades-ALG_101.csv"
    path.write_text(CANVAS)
    assert catalogue(tmp_path, path).runs == ["ALG_101"]


def test_a_canvas_gradebook_needs_its_maxima(tmp_path):
    with pytest.raises(LakbError, match="no 'Points Possible' row"):
        loaded(tmp_path, "\n".join(line for line in CANVAS.splitlines() if "Possible" not in line))
