"""What a teacher's downloads say together, in any language."""

from datetime import date

import numpy as np
import pytest
from exports import read, write
from moodle_downloads import LOG_HEADER, action, log, view, visit

from lakb.errors import LakbError

LATER = date(2030, 1, 1)
SUBMITTED = "has submitted the submission with id '1' for the assignment with course module id '3'."
CLASS = [visit(user, time="14/09/25, 10:00") for user in range(11, 21)]


def gradebook(
    items, marks, names="First name,Last name,Email address", downloaded="Last downloaded from this course"
):
    rows = "".join(f"Learner,{user},u{user}@x.example,{cells},1759000000\n" for user, cells in marks.items())
    return f"{names},{items},{downloaded}\n{rows}"


def done_to(user, said, time="13/09/25, 10:00", name=None, **cells):
    """A teacher's action on a user, whom `said` names as USER."""
    row = action(3, said.replace("USER", f"the user with id '{user}'"), time=time, **cells)
    return [*row[:2], name or f"Learner {user}", *row[3:]]


def loaded(tmp_path, as_of=LATER, **files):
    return read(tmp_path, {f"{name}.csv": text for name, text in files.items()}).load("R", as_of)


def test_someone_who_never_came_is_one_student_with_a_name(tmp_path):
    rows = log(*CLASS, done_to(46, "enrolled USER using the enrolment method 'manual'."))
    run = loaded(
        tmp_path,
        log=rows,
        grades=gradebook("Quiz: One (Percentage)", dict.fromkeys([*range(11, 21), 46], "-")),
    )
    assert run.students["person", "name", "email"].rows()[10:] == [("46", "Learner 46", "u46@x.example")]


def test_a_late_student_is_not_in_the_run_before_the_log_enrols_them(tmp_path):
    rows = log(done_to(46, "enrolled USER using the enrolment method 'manual'.", "25/09/25, 10:00"), *CLASS)
    grades = gradebook("Quiz: One (Percentage)", dict.fromkeys([*range(11, 21), 46], "-"))
    people = "First name,Last name,Email address\nLearner,46,u46@x.example\n"
    runs = [loaded(tmp_path, date(2025, 9, day), log=rows, grades=grades, people=people) for day in (24, 25)]
    assert [run.students["email"].count() for run in runs] == [len(run.students) for run in runs] == [10, 11]


def test_namesakes_are_told_apart_by_their_groups(tmp_path):
    groups = {11: (7, "A"), 12: (8, "B"), 58: (8, "B"), 59: (7, "A")}
    names = {11: "Learner 11", 12: "Learner 12", 58: "Same Name", 59: "Same Name"}
    rows = [
        action(3, "updated the course with id '5'."),
        *(visit(user, name=name) for user, name in names.items()),
    ]
    rows += [done_to(user, f"added USER to the group with id '{id_}'.") for user, (id_, _) in groups.items()]
    people = "".join(
        f"{names[user].replace(' ', ',')},u{user}@x.example,{name}\n" for user, (_, name) in groups.items()
    )
    run = loaded(tmp_path, log=log(*rows), people=f"First name,Last name,Email address,Groups\n{people}")
    assert run.students["person", "email"].rows() == [(str(user), f"u{user}@x.example") for user in names]


@pytest.mark.parametrize(
    ("seen_later", "listed", "withdrawn"),
    [(False, False, date(2025, 9, 20)), (True, False, None), (False, True, None)],
)
def test_a_suspension_is_an_edited_enrolment_then_silence_and_no_row_in_the_gradebook(
    tmp_path, seen_later, listed, withdrawn
):
    rows = [
        done_to(20, "updated the enrolment for USER using the method 'manual'.", "20/09/25, 10:00"),
        *CLASS,
    ]
    rows += [visit(20, time="22/09/25, 10:00")] * seen_later
    grades = gradebook("Quiz: One (Percentage)", dict.fromkeys(range(11, 20 + listed), "-"))
    assert loaded(tmp_path, log=log(*rows), grades=grades).students["withdrawn"].to_list() == [None] * 9 + [
        withdrawn
    ]


def test_a_gradebook_may_say_who_is_suspended(tmp_path):
    run = loaded(
        tmp_path, grades=gradebook("Suspended,Quiz: One (Percentage)", {11: ",50 %", 12: "Yes,50 %"})
    )
    assert run.students["withdrawn"].to_list() == [None, date(2025, 9, 27)]


@pytest.mark.parametrize(("end", "suspended"), [("2025-09-20", [11]), ("2025-12-20", range(11, 20))])
def test_a_suspension_after_the_end_or_of_most_of_the_class_is_no_withdrawal(tmp_path, end, suspended):
    marks = {user: f"{'Yes' * (user in suspended)},70 %,70 %" for user in range(11, 21)}
    grades = gradebook("Suspended,Quiz: One (Percentage),Course total (Percentage)", marks)
    run = loaded(tmp_path, grades=grades, runs=f"run,start,end\nR,2025-09-01,{end}\n")
    assert run.students["outcome"].to_list() == ["pass"] * 10


@pytest.mark.parametrize("files", [{"log": log(*CLASS)}, {}], ids=["log", "no log"])
def test_a_participant_who_is_in_neither_the_log_nor_the_gradebook_is_no_student(tmp_path, files):
    people = (
        "First name,Last name,Email address,Groups\nLearner,11,u11@x.example,A\nNot,Listed,t@x.example,A\n"
    )
    grades = gradebook("Quiz: One (Percentage)", dict.fromkeys(range(11, 21), "50 %"))
    students = loaded(tmp_path, people=people, grades=grades, **files).students
    assert (len(students), students["tutor"].count()) == (10, 0)


def test_letters_are_not_blamed_on_a_missing_maximum(tmp_path):
    grades = gradebook("Quiz: One (Letter),Course total (Letter)", {11: "A,A", 12: "F,F", 13: "-,-"})
    notes = read(tmp_path, {"g.csv": grades}).notes
    assert ["letters" in note and "backup" not in note for note in notes] == [True, True]


def test_work_that_was_removed_is_not_handed_in_from_then_on(tmp_path):
    removal = "removed the submission with id '1' in the assignment with course module id '3'."
    rows = log(
        action(11, removal, "Assignment: Essay", "15/09/25, 10:00"),
        action(11, SUBMITTED, "Assignment: Essay"),
    )
    assert [len(loaded(tmp_path, date(2025, 9, day), log=rows).submissions) for day in (14, 15)] == [1, 0]


def test_an_extension_of_unknown_length_excuses_the_work(tmp_path):
    granted = done_to(
        11,
        "has granted an extension for USER for the assignment with course module id '3'.",
        context="Assignment: Essay",
    )
    assert loaded(tmp_path, log=log(granted, *CLASS)).deadlines.rows() == [
        ("11", "Assignment: Essay", None, True)
    ]


@pytest.mark.parametrize(
    ("context", "label", "names"),
    [
        ("Tarea: Essay", "Tarea:Essay (Porcentaje)", "Nombre,Apellido(s),Dirección de correo"),
        ("Devoir\u00a0: Essay", "Devoir Essay (Pourcentage)", "Prénom,Nom de famille,Adresse de courriel"),
        ("Ödev: Essay", "Ödev:Essay (Yüzde)", "Adı,Soyadı,E-posta adresi"),
    ],
)
def test_an_assessment_has_one_id_in_any_language(tmp_path, context, label, names):
    grades = gradebook(label, {11: "50 %", 12: "-"}, names, downloaded="?")
    run = loaded(tmp_path, log=log(action(11, SUBMITTED, context), visit(12)), grades=grades)
    assert run.submissions["assessment", "day", "score"].rows() == [("Assignment: Essay", 0, 50)]
    assert run.assessments["title"].to_list() == ["Assignment: Essay"]


@pytest.mark.parametrize(
    ("items", "names", "downloaded"),
    [
        (
            "Quiz: A (Percentage),Tests total (Percentage),Unit total (Percentage)",
            "First name,Last name,Email address",
            "Last downloaded from this unit",
        ),
        (
            "小テスト:A (パーセンテージ),テスト 合計 (パーセンテージ),コース合計 (パーセンテージ)",
            "名,姓,メールアドレス",
            "日時",
        ),
        (
            "Тест:A (Процент),Итого в категории (Процент),Итоговая оценка за курс (Процент)",
            "Имя,Фамилия,Почта",
            "Дата",
        ),
    ],
)
def test_totals_under_other_names(tmp_path, items, names, downloaded):
    run = loaded(tmp_path, grades=gradebook(items, {11: "20 %,20 %,30 %"}, names, downloaded))
    assert (run.assessments["assessment"].to_list(), run.students["grade"].item()) == (["Quiz: A"], 30)


def test_a_total_that_may_leave_out_work_is_no_pass_when_the_weights_are_unknown(tmp_path):
    items = "Quiz: A (Percentage),Quiz: B (Percentage),Course total (Percentage)"
    found = read(
        tmp_path, {"g.csv": gradebook(items, {11: "80 %,60 %,70 %", 12: "90 %,-,90 %", 13: "20 %,30 %,25 %"})}
    )
    assert found.load("R", LATER).students["outcome"].to_list() == ["pass", None, "fail"]
    assert "1 of the students have no final grade" in found.notes[0]


def test_solved_weights_give_no_pass_to_a_student_whose_total_they_do_not_explain(tmp_path):
    """The two quizzes are a category that weighs as much as the essay."""
    rng = np.random.default_rng(0)
    marks = {user: (*row, row @ [0.5, 0.25, 0.25]) for user, row in enumerate(rng.uniform(40, 90, (99, 3)))}
    rows = {user: ",".join(f"{mark:.2f} %" for mark in row) for user, row in marks.items()}
    rows[99] = "70 %,40 %,-,55 %"
    items = ("Assignment: Essay", "Quiz: One", "Quiz: Two", "Course total")
    found = read(tmp_path, {"g.csv": gradebook(",".join(f"{item} (Percentage)" for item in items), rows)})
    students = found.load("R", LATER).students
    assert students.filter(students["grade"].is_null())["name"].to_list() == ["Learner 99"]
    assert "1 of the students have no final grade" in found.notes[0]


@pytest.mark.parametrize("order", [range(9), range(8, -1, -1), (7, 0, 1, 2, 4, 5)])
def test_a_quiz_report_has_a_row_for_each_attempt(tmp_path, order):
    rows = [
        "Last name,First name,Email address,Status,Started,Completed,Duration,Grade/20.00,Q. 1 /5.00",
        *(
            f"11,Learner,u11@x.example,Finished,{day} May 2025  1:00 PM,{day} May 2025  1:10 PM,10 mins,{points},5"
            for day, points in [(4, 8), (5, 16), (6, 12)]
        ),
        "12,Learner,u12@x.example,In progress,4 May 2025  1:00 PM,-,-,-,-",
        "Overall average,,,,,,,12.00,5.00",
    ]
    rows = [",".join(row.split(",")[at] for at in order) for row in rows]
    found = read(tmp_path, {"ALG-2025-Mid-term-grades.csv": "\n".join(rows)})
    assert found.load("R", LATER).submissions["assessment", "first_score", "score", "attempts"].rows() == [
        ("Quiz: Mid-term", 40, 80, 3)
    ]
    assert found.tallies[0].left_out == {"not an attempt": 1, "unfinished": 1}


def test_a_completion_report_gives_activity_only_where_there_is_no_log(tmp_path):
    report = (
        ",Email address,Slides: one,Completed\nLearner 11,u11@x.example,Completed,2025-09-20 10:00:00\n"
        "Learner 12,u12@x.example,Not completed,\n"
    )
    alone = loaded(tmp_path, progress=report)
    assert (len(alone.students), len(alone.assessments), alone.events["resource"].to_list()) == (
        2,
        0,
        ["Slides: one"],
    )
    assert len(loaded(tmp_path, progress=report, log=log(*CLASS)).events) == len(CLASS)


@pytest.mark.parametrize("name", ["Usuario invitado", "ゲストユーザ", "-"])
def test_the_guest_is_nobody_in_any_language(tmp_path, name):
    assert loaded(tmp_path, log=log(visit(11), visit(1, name=name))).enrolments["person"].to_list() == ["11"]


def test_a_translated_log_with_no_descriptions(tmp_path):
    text = (
        "Hora,Nombre completo del usuario,Contexto del evento,Componente,Nombre evento\n"
        '"14/09/25, 10:00",Learner 11,Tarea: Essay,Tarea,Se ha enviado una entrega\n'
        '"15/09/25, 10:00",Teacher 3,Tarea: Essay,Tarea,Se ha calificado el envío.\n'
    )
    found = read(tmp_path, {"log.csv": text})
    run = found.load("R", LATER)
    assert (run.students["person"].item(), run.submissions["assessment"].item()) == (
        "Learner 11",
        "Assignment: Essay",
    )
    assert "no descriptions" in found.notes[0]


def test_a_sites_own_roles(tmp_path):
    roles = dict.fromkeys(range(11, 21), 13) | {29: 9, 30: 14}
    rows = [done_to(user, f"assigned the role with id '{role}' to USER.") for user, role in roles.items()]
    run = loaded(tmp_path, log=log(*rows, visit(29), action(30, SUBMITTED, "Assignment: Essay")))
    assert run.enrolments.filter(role="staff")["person"].to_list() == ["29", "3"]


def test_one_early_self_enrolment_does_not_start_the_run(tmp_path):
    early = action(
        11, "enrolled the user with id '11' using the enrolment method 'self'.", time="10/09/25, 10:00"
    )
    assert loaded(tmp_path, log=log(*CLASS, visit(11, time="10/09/25, 10:01"), early)).start == date(
        2025, 9, 14
    )


def test_a_sites_log_places_each_module_in_the_course_from_which_it_is_opened(tmp_path):
    biology = {"course": 6, "context": "Course: Biology"}
    rows = [
        view(11, "page", 2, "Page: Notes"),
        visit(11, **biology),
        view(11, "page", 1, "Page: Notes"),
        visit(11),
        action(11, "has logged in.", "System"),
        view(12, "page", 9, "Page: Lost"),
    ]
    found = read(tmp_path, {"log.csv": log(*rows, header=LOG_HEADER)})
    assert {run: found.records(run).events["resource"].to_list() for run in found.runs} == {
        "Algebra": ["1", "course"],
        "Biology": ["2", "course"],
    }
    assert found.tallies[0].left_out == {"in a module whose course is not known": 1, "outside any course": 1}


def test_a_gradebook_beside_a_dump_needs_aliases_for_its_people(tmp_path):
    rows = "".join(
        f"\\core\\event\\course_viewed,{user},{5 + (user > 14)},1757757600\n" for user in range(11, 17)
    )
    files = {
        "dump.csv": f"eventname,userid,courseid,timecreated\n{rows}",
        "grades.csv": gradebook("Quiz: One (Percentage)", dict.fromkeys(range(11, 15), "50 %")),
    }
    with pytest.raises(LakbError, match="does not say to which it belongs"):
        read(tmp_path, files)
    write(tmp_path, {"aliases.csv": "person,alias\n12,u12@x.example\n"})
    found = read(tmp_path, files, reading={"aliases": tmp_path / "aliases.csv"})
    run = found.load("5", LATER)
    assert (found.runs, len(run.students), run.submissions["person"].to_list()) == (["5", "6"], 4, ["12"])
    assert "3 of 4 people were set aside" in found.notes[0]


def test_what_downloads_cannot_know_is_said_once(tmp_path):
    (limit,) = read(tmp_path, {"a/log.csv": log(visit(11)), "b/log.csv": log(visit(11, course=6))}).limits
    assert "put a backup of the course" in limit
