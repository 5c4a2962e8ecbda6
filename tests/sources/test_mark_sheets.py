"""Home-made mark sheets and other platforms' grade files, column maps, and the maps that `inspect` drafts."""

import io
import random
import tomllib
from datetime import date

import pytest
import xlsxwriter
from exports import catalogue, read, write
from moodle_downloads import as_csv

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources import survey_sources
from lakb.sources.drafts import draft_maps
from lakb.sources.files import find_files

LATER = date(2026, 1, 1)
LOG = {
    "events.csv": "run,person,time\nALG,007,2025-03-03\nALG,012,2025-03-04\nALG,031,2025-03-04\n",
    "enrolments.csv": "run,person,name,email\nALG,007,Learner One,one@x.example\nALG,012,Learner Two,two@x.example\n",
}


def summary(found, run=None):
    """Each student's scores by assessment, with the final grade under None."""
    run = found.load(run or found.runs[0], LATER)
    marks = {
        person: {} if grade is None else {None: round(grade, 1)}
        for person, grade in run.students["person", "grade"].rows()
    }
    for person, assessment, score in run.submissions["person", "assessment", "score"].rows():
        marks[person][assessment] = score and round(score, 1)
    return marks


def sheet(tmp_path, text, name="marks.csv", **options):
    return summary(read(tmp_path, {name: text}, **options))


@pytest.mark.parametrize(
    "header",
    [
        "Quiz(out of 15)",
        "Quiz /15",
        "Quiz/15",
        "Quiz (15)",
        "Quiz [15 marks]",
        "Quiz (max. 15)",
        "Quiz - 15 pts",
        "Quiz sur 15",
        "Quiz_out_of_15",
        "Quiz (15%)",
        "Quiz (30%) /15",
        "Quiz [Total Pts: 15 Score] |14",
        "Quiz Points Grade <Numeric MaxPoints:15 Weight:60>",
    ],
)
def test_a_maximum_in_the_header(tmp_path, header):
    assert sheet(tmp_path, f"ID,{header}\ns1,12\ns2,3\n") == {"s1": {"Quiz": 80}, "s2": {"Quiz": 20}}


@pytest.mark.parametrize("header", ["Quiz", "Quiz (2)", "Quiz 12/03", "Quiz 2024/25"])
def test_with_no_maximum_a_mark_is_only_a_place_in_the_class(tmp_path, header):
    found = read(tmp_path, {"marks.csv": f"ID,{header}\ns1,12\ns2,3\n"})
    assert summary(found) == {"s1": {header: None}, "s2": {header: None}}
    assert found.load("R", LATER).percentiles["percentile"].to_list() == [75, 25]
    assert "No maximum is stated" in found.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Name,Essay,Exam\nMax marks,50,20\nLearner One,25,15\nAverage,25,15\nMax,25,15\n",
        "Name,Essay,Exam\nLearner One,25,15\n,25,15\nOut of,50,20\n",
        "Algebra marks,,\nPoints possible,50,20\nName,Essay,Exam\nLearner One,25,15\n",
        "No.,Name,Essay,Exam\n,,/50,/20\n1,Learner One,25,15\n\n,Class average,25,15\n",
        "Last Name,First Name,Essay,Exam\nDate,,4 Mar 2025,14 Mar 2025\nPoints,,50,20\nOne,Learner,25,15\n",
        "Name,Essay,Essay - Max Points,Essay - Lateness (H:M:S),Exam,Exam - Max Points\n"
        "Learner One,25,50.0,00:00:00,15,20\n",
        "Name,Essay,Exam\nLearner One,25/50,75%\n",
        ",Name,Essay,Exam\nMax,,50,20\n1,Learner One,25,15\n",
        "Name,Essay,Exam\n,50,20\nLearner One,25,15\n",
        "Name,Essay /50,Exam /20\nGroup A,,\nLearner One,25,15\n\nMarked in June,,\n",
        "Student,ID,Section,Essay /50,Exam /20\nLearner One,,A,25,15\n",
        "Nom;Prénom;Essay;Exam\nBarème;;50;20\nOne;Learner;25,0;15,0\nMoyenne;;25;15\n",
    ],
)
def test_maxima_in_a_row_or_a_cell_and_rows_that_are_no_student_s(tmp_path, text):
    assert sheet(tmp_path, text) == {"Learner One": {"Essay": 50, "Exam": 75}}


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (
            "ID,Lab /10,Final Exam /40,Total\ns1,5,20,25\ns2,9,30,39\n",
            {"Lab": 50, "Final Exam": 50, None: 50},
        ),
        (
            "ID,Lab /10,Test /10,CA,Exam /80,Mark\ns1,5,5,10,60,70\ns2,9,8,17,30,47\ns3,1,2,3,9,12\n",
            {"Lab": 50, "Test": 50, "Exam": 75, None: 70},
        ),
        (
            "ID,Essay,Exam,Overall\ns1,60,40,50\ns2,70,60,65\ns3,30,50,40\n",
            {"Essay": 60, "Exam": 40, None: 50},
        ),
        ("ID,Midterm /30,Final /50\ns1,15,20\n", {"Midterm": 50, "Final": 40}),
        ("ID,Essay (%),Total /80,Percentage,Grade\ns1,60,40,50,C\n", {"Essay": 60, None: 50}),
        ("ID,Age,Lab group,Group project /20,Attendance %\ns1,19,2,10,90\n", {"Group project": 50}),
        (
            "Roll No,Algebra,Optics,Average\ns1,60,40,50\ns2,70,60,65\n",
            {"Algebra": 60, "Optics": 40, None: 50},
        ),
        ("ID,Note\ns1,12\ns2,ABS\n", {"Note": 60, None: 60}),
        ("ID,Mark\ns1,35\ns2,72\n", {"Mark": 35, None: 35}),
        (
            "ID,Essay /50,Calculated Final Grade Numerator,Calculated Final Grade Denominator\n#s1,25,30,40\n",
            {"Essay": 50, None: 75},
        ),
        (
            "Username,Grade,Homework 1,Homework (Avg),Enrollment Track,Certificate Type\ns1,0.82,0.9,0.9,audit,N/A\n",
            {"Homework 1": 90, None: 82},
        ),
    ],
)
def test_totals_are_told_from_assessments(tmp_path, text, first):
    assert sheet(tmp_path, text)["s1"] == first


def test_parts_on_different_scales_are_not_taken_for_percentages(tmp_path):
    chance = random.Random(0)
    marks = [(chance.randint(20, 45), chance.randint(60, 95)) for _ in range(20)]
    text = "".join(
        f"s{at},{essay},{exam},{0.4 * essay + 0.8 * exam:.1f}\n" for at, (essay, exam) in enumerate(marks)
    )
    first = sheet(tmp_path, "ID,Essay,Exam,Overall\n" + text)["s0"]
    assert (first["Essay"], first["Exam"]) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "ID,Mark\ns1,30\ns2,55\n",
        "ID,Essay,Exam\ns1,15,45\ns2,12,95\n",
        "ID,Essay,Exam\n,40%,60%\ns1,35,55\ns2,20,30\n",
        "ID,Essay (30%),Exam (70%)\ns1,35,55\ns2,20,30\n",
        "ID,Quiz 5/10,Quiz 9/11\ns1,2,3\ns2,3,2\n",
        "ID,Quiz (6),Quiz (7)\ns1,2,3\ns2,3,2\n",
        "ID,Lab 4 Points,Lab 5 Points\ns1,15,2\ns2,3,2\n",
    ],
)
def test_a_number_that_may_be_something_else_is_no_maximum(tmp_path, text):
    assert set(sheet(tmp_path, text)["s1"].values()) == {None}


def test_in_a_small_class_an_overall_mark_does_not_put_a_quiz_on_its_scale(tmp_path):
    first = sheet(tmp_path, "ID,Quiz,Exam,Overall\ns1,8,70,72\ns2,4,90,80\ns3,5,60,58\n")["s1"]
    assert first["Quiz"] is None
    first = sheet(tmp_path, "ID,Quiz,Exam,Overall\ns1,8,75,72\ns2,4,90,80\n")["s1"]
    assert first["Quiz"] is None


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a", "ID,Essay (%),Overall %\ns1,0.75,0.65\ns2,0.2,0.3\n", {"Essay": 75, None: 65}),
        ("a", "ID,Quiz 9/20,Quiz 10/20\ns1,10,15\n", {"Quiz 9": 50, "Quiz 10": 75}),
        ("a", "ID,Essay /20,Essay %,Lab partner,Overall /20\ns1,10,50,,10\n", {"Essay": 50, None: 50}),
        ("a", "ID,Lab 1 /10,Lab 2 /10,Best 1 /10\ns1,5,8,8\n", {"Lab 1": 50, "Lab 2": 80}),
        ("a", "ID,Algebra,Optics,Average,Grade\ns1,60,40,50,C\n", {"Algebra": 60, "Optics": 40, None: 50}),
        ("a", "ID,Essay (25%),Exam (75%),Overall\ns1,80,40,50\n", {"Essay": 80, "Exam": 40, None: 50}),
        ("a", "ID,Essay,Out of\ns1,10,40\ns2,20,40\n", {"Essay": 25}),
        (
            "a",
            "ID,Coursework,\n,Essay /50,Lab /10\ns1,25,8\n",
            {"Coursework Essay": 50, "Coursework Lab": 80},
        ),
        ("a", "ID,Total internal reflection /4\ns1,3\n", {"Total internal reflection": 75}),
        ("a", "ID,Essay /20,Turnitin %,Target grade,Level\ns1,10,12,70,4\n", {"Essay": 50}),
        ("a", "ID,Klausur (60 Punkte),Hausarbeit,Note\ns1,30,1.3,2\ns2,6,4,5\n", {"Klausur": 50}),
        ("a", "ID,Quiz /20,Exam /80,Total /100\ns1,18,,18\n", {"Quiz": 90}),
        ("a", "ID,Exam /80,Resit /80,Overall /100\ns1,40,,50\n", {"Exam": 50, None: 50}),
        ("Essay", "ID,Argument /10,Style /10,Total\ns1,5,2,7\n", {"Argument": 50, "Style": 20}),
        (
            "Limits",
            "Name,SID,Total Score,Max Points,Status,Submission ID,View Count,1: Proof (15.0 pts)\n"
            "Learner One,s1,12.0,15.0,Graded,99887766,2,12.0\nLearner Two,s2,,15.0,Missing\n",
            {"Limits": 80},
        ),
        (
            "a",
            "Username,Enrollment Status,Grade,P1 (Earned),P1 (Possible)\ns1,enrolled,0.82,1.0,2.0\n",
            {"P1 (Earned)": 50, None: 82},
        ),
    ],
)
def test_which_columns_are_marks_and_which_is_the_final_grade(tmp_path, name, text, first):
    assert sheet(tmp_path, text, f"{name}.csv")["s1"] == first


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "ФИО;Экзамен (из 40)\nСтудент Первый;30\nСредний балл;30\n"),
        ("cp1253", "Ονοματεπώνυμο;Εξέταση /10\nΦοιτητής Πρώτος;7,5\nΜέσος όρος;7,5\n"),
        ("cp1252", "Élève;Épreuve /20\nÉlève Première;15\nMoyenne de la promo;15\nÉcart-type;0\n"),
        ("utf-8", "Name;Exam /20\nMark Learner;15\nTop score;15\nNo. of students;1\n"),
    ],
)
def test_a_footer_with_a_label_of_several_words_is_no_student(tmp_path, encoding, text):
    ((student, marks),) = sheet(tmp_path, text.encode(encoding)).items()
    assert (student, list(marks.values())) == (text.split("\n")[1].split(";")[0], [75])


def test_a_sheet_may_say_who_has_withdrawn(tmp_path):
    found = read(tmp_path, {"a.csv": "ID,Essay /20,Result,Status\ns1,12,Pass,\ns2,W,,Withdrawn\n"})
    run = found.load("R", LATER)
    assert (run.students["outcome"].to_list(), len(run.submissions)) == (["pass", "withdrawn"], 1)


def test_a_sheet_that_is_named_after_one_assessment_gives_no_final_grade(tmp_path):
    assert sheet(tmp_path, "ID,Q1 /2,Q2 /8,Total\ns1,2,4,6\n", "Quiz 3.csv") == {"s1": {"Quiz 3": 60}}


def test_words_among_the_marks(tmp_path):
    found = read(tmp_path, {"marks.csv": "ID,Essay /10\ns1,ABS\ns2,EX\ns3,Needs Grading\ns4,0\ns5,5\n"})
    assert summary(found) == {
        "s1": {},
        "s2": {},
        "s3": {"Essay": None},
        "s4": {"Essay": 0},
        "s5": {"Essay": 50},
    }
    assert found.load("R", LATER).deadlines["person"].to_list() == ["s2"]
    assert "hold no number, the first in line 4" in found.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("s5,-99\n", "'-99' is far below 0"),
        ("s5,85\n", "'85' is far above the maximum of 10"),
        ("s1,5\n", "'s1' is in two rows"),
    ],
)
def test_a_mistake_in_a_sheet_stops_the_build(tmp_path, rows, message):
    with pytest.raises(LakbError, match=message):
        sheet(tmp_path, "ID,Essay /10\ns1,1\ns2,2\ns3,3\ns4,4\n" + rows)


@pytest.mark.parametrize(
    "text",
    [
        "Kennung,Essay /10\n7,5\n12,8\n",
        "#,Who,Essay /10\n1,ONE@x.example,5\n2,two@x.example,8\n",
        'Wer,Essay /10\n"One, Learner",5\n"Two, Learner",8\n',
        "Student ID,Surname,Forename,Essay /10\nA1,One,Learner,5\nA2,Two,Learner,8\n",
    ],
)
def test_a_sheet_joins_the_run_whose_people_it_has(tmp_path, text):
    found = read(tmp_path, LOG | {"marks.csv": text})
    assert (found.runs, summary(found)) == (["ALG"], {"007": {"Essay": 50}, "012": {"Essay": 80}, "031": {}})


def test_a_row_with_marks_and_no_name_is_not_passed_over(tmp_path):
    with pytest.raises(LakbError, match=r"line 3: .*does not say who the student is"):
        sheet(tmp_path, "Name,Essay /10,Exam /10\nLearner One,5,5\n,6,6\nLearner Two,7,7\n")
    found = read(
        tmp_path, LOG | {"marks.csv": "Kennung,Name,Essay /10\none@x.example,A,5\ntwo@x.example,,8\n"}
    )
    assert summary(found)["012"] == {"Essay": 80}


def test_a_sheet_with_no_header_is_not_read_until_it_has_a_map(tmp_path, cli):
    folder = write(tmp_path / "R", LOG | {"marks.csv": "007,5,18\n012,8,9\n031,2,3\n"})
    assert catalogue(tmp_path, folder).unrecognised == ["R/marks.csv"]
    assert summary(drafted(cli, folder, tmp_path))["007"] == {"2": 50, "3": 90}


def test_a_sheet_in_another_course_s_folder_does_not_join_the_same_students_run(tmp_path):
    text = "ID,Essay /10\n007,5\n012,8\n"
    files = {f"Algebra/{name}": table for name, table in LOG.items()} | {
        "Law/marks.csv": text,
        "marks/a.csv": text,
    }
    found = read(tmp_path, files)
    assert found.runs == ["ALG", "Law"]
    assert [tally.file for tally in found.files("ALG")][-1] == "R/marks/a.csv"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ID,Essay /10\nx1,5\nx2,8\n", "no column matches the people of ALG"),
        ("ID,Q1,Q2\n007,5,4\n012,1,2\n", "no export that lakb knows"),
        ("ID,Week 1,Week 2,Total,%\n007,1,0,1,50\n012,1,1,2,100\n", "no export that lakb knows"),
        ("ID,Age,Clicks,Height\n007,19,80,170\n012,20,95,180\n", "no export that lakb knows"),
        ("ID,Assignment,Score\n007,a,5\n007,b,6\n012,a,7\n012,b,8\n", "no export that lakb knows"),
    ],
)
def test_a_table_is_a_mark_sheet_only_on_evidence(tmp_path, text, reason):
    assert reason in read(tmp_path, LOG | {"other.csv": text}).reasons["R/other.csv"]


def test_someone_forgotten_is_not_read_from_a_sheet_that_has_only_their_name(tmp_path):
    files = LOG | {"marks.csv": "Name,Essay /10\nLearner One,5\nLearner Two,8\n"}
    assert summary(read(tmp_path, files, erased=lambda ids: {"007"} & set(ids))) == {
        "012": {"Essay": 80},
        "031": {},
    }


@pytest.mark.parametrize(
    ("second", "expected"),
    [("s2", {"s1": {"Essay": 50}, "s2": {"Essay": 80}}), ("s1", {"s1": {"A: Essay": 50, "B: Essay": 80}})],
)
def test_a_workbook_s_sheets_are_groups_or_terms(tmp_path, second, expected):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, row in (("A", ["s1", 5]), ("B", [second, 8])):
            page = book.add_worksheet(name)
            page.write_row(1, 1, ["ID", "Essay /10"])
            page.write_row(2, 1, row)
    assert sheet(tmp_path, content.getvalue(), "marks.xlsx") == expected


def mapped(tmp_path, text, **given):
    return read(
        tmp_path, {"t.csv": text}, reading={"tables": [{"file": "t.csv", "values": {"run": "R"}, **given}]}
    )


def test_a_map_gives_each_column_its_maximum_and_words_their_marks(tmp_path):
    text = "Who,A,B\nMax,10,40\ns1,5,sick\ns2,ABS,10\nAverage,5,10\n"
    given = {
        "table": "submissions",
        "columns": {"person": "Who"},
        "scores": ["A", "B"],
        "words": {"score": {"sick": 0}},
    }
    assert summary(mapped(tmp_path, text, **given, out_of={"A": 10, "*": 40})) == {
        "s1": {"A": 50, "B": 0},
        "s2": {"B": 25},
    }
    with pytest.raises(LakbError, match="no maximum for the column 'B'"):
        mapped(tmp_path, text, **given, out_of={"A": 10})


def test_a_map_reads_a_file_with_no_header_in_its_own_date_format(tmp_path):
    given = {
        "table": "events",
        "header": False,
        "columns": {"person": 2, "time": 1},
        "date_format": "%d%m%y %H.%M",
    }
    events = mapped(tmp_path, "010225 13.30,s1\n020225 09.00,s2\n", **given).records("R").events
    assert [f"{who} {time:%F %R}" for who, time in events["person", "time"].rows()] == [
        "s1 2025-02-01 13:30",
        "s2 2025-02-02 09:00",
    ]


def drafted(cli, folder, tmp_path):
    """The catalogue that results from pasting what `inspect` prints."""
    printed = cli("inspect", folder, kb=tmp_path / "kb").stdout
    return catalogue(tmp_path, folder, **tomllib.loads(printed[printed.index("# A draft") :]))


@pytest.mark.parametrize(
    ("text", "table", "rows"),
    [
        ("Login,When,Page\ns1,2025-03-03 10:00,a\ns1,2025-03-04 10:00,b\n", "events", 2),
        ("s1,2025-03-03 10:00,a\ns1,2025-03-04 10:00,b\n", "events", 2),
        ("Author,Topic\ns1,a\ns2,a\n", "posts", 2),
        ("ID,Assignment,Score\ns1,a,5\ns1,b,6\n", "submissions", 2),
        ('ID,"Essay ""A"" [x]",Exam,Total\ns1,5,ABS,5\ns2,7,12,19\nAverage,6,12,12\n', "submissions", 3),
    ],
)
def test_inspect_drafts_a_map_that_works(tmp_path, cli, text, table, rows):
    found = drafted(cli, write(tmp_path / "R", {"export.csv": text}), tmp_path)
    assert len(getattr(found.records("R"), table)) == rows


def test_moodle_uef_s_results_join_the_log_whose_map_inspect_drafts(tmp_path, cli, data):
    printed = cli("inspect", data / "moodle-uef", kb=tmp_path / "kb").stdout
    events, *_ = tomllib.loads(printed[printed.index("# A draft") :])["reading"]["tables"]
    found = catalogue(
        tmp_path, data / "moodle-uef", reading={"tables": [events | {"values": {"run": "uef"}}]}
    )
    run = found.load("uef", LATER)
    assert (found.runs, len(run.events), len(run.students), len(run.assessments)) == (
        ["uef"],
        95_626,
        130,
        13,
    )
    assert run.enrolments.filter(person="6eba3ff82")["grade"].item() == pytest.approx(26.2697, abs=1e-3)


HEADERS = [
    "ID",
    "Name",
    "Surname",
    "Forename",
    "Email",
    "Quiz /10",
    "Essay (40%)",
    "Exam",
    "Exam",
    "Total",
    "Final",
]
HEADERS += [
    "Note",
    "Result",
    "Group",
    "group",
    "Q1",
    "",
    "/0",
    "Numerator",
    "Denominator",
    "^a.*$",
    "time",
    "run",
]
CELLS = [
    "",
    "",
    "007",
    "012",
    "Learner One",
    "5",
    "9,5",
    "1,234",
    "-3",
    "1e999",
    "0/0",
    "50%",
    "ABS",
    "B",
    "Max",
    "#",
]
CELLS += ["Average", "Out of", "2025-03-03", "01/02/25", "NULL", "Pass"]


@pytest.mark.parametrize("beside", [{}, LOG], ids=["alone", "beside a log"])
def test_any_table_is_read_with_every_row_counted_or_is_explained(tmp_path, beside):
    chance, sheets_read = random.Random(len(beside)), 0
    for number in range(25):
        header = [
            *chance.sample(HEADERS[:5], chance.randint(0, 2)),
            *chance.sample(HEADERS, chance.randint(2, 5)),
        ]
        rows = [[chance.choice(CELLS) for _ in header] for _ in range(chance.randint(1, 4))]
        folder = write(tmp_path / str(number), beside | {"t.csv": as_csv([header, *rows])})
        files = find_files([folder], tmp_path)
        try:
            found = survey_sources(files, Settings(), tmp_path / f"cache {number}")
        except LakbError:
            continue
        for draft in draft_maps(files, found).values():
            Settings.checked(tomllib.loads(draft), "draft")
        for run in filter(None, (found.load(run, LATER) for run in found.runs)):
            assert run.submissions["score"].is_between(0, 100).all()
        for tally in found.tallies:
            sheets_read += tally.format == "mark sheet"
            assert tally.format != "mark sheet" or 0 < tally.rows <= len(rows)
    assert sheets_read
