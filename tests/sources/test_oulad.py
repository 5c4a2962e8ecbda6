from datetime import date

import polars as pl
import pytest
from exports import read

from lakb.errors import LakbError

RUN = "code_module,code_presentation"
CLICKS = f"{RUN},id_student,id_site,date,sum_click\n"
FILES = {
    "courses.csv": f"{RUN},module_presentation_length\nAAA,2014J,269\nAAA,2014B,240\n",
    "assessments.csv": f"{RUN},id_assessment,assessment_type,date,weight\n"
    "AAA,2014J,1,TMA,19,0\nAAA,2014J,2,CMA,20,0\nAAA,2014J,3,Exam,?,100\n",
    "vle.csv": f"id_site,{RUN},activity_type\n5,AAA,2014J,forumng\n",
    "studentInfo.csv": f"{RUN},id_student,imd_band,final_result\n"
    "AAA,2014J,7,10-20,Pass\nAAA,2014J,8,?,Withdrawn\nAAA,2014J,9,,Fail\n",
    "studentRegistration.csv": f"{RUN},id_student,date_registration,date_unregistration\n"
    "AAA,2014J,7,-10,\nAAA,2014J,8,?,?\nAAA,2014J,9,-5,30\n",
    "studentAssessment.csv": "id_assessment,id_student,date_submitted,is_banked,score\n"
    "1,7,18,0,70\n2,7,20,0,80\n1,9,-1,1,55\n2,9,20,0,?\n",
    "studentVle_0.csv": f"{CLICKS}AAA,2014J,7,5,28,2\nAAA,2014J,7,5,28,2\n",
    "studentVle_1.csv": f"{CLICKS}AAA,2014J,7,5,28,2\n",
}


def test_a_copy_with_question_marks_and_split_clicks(tmp_path):
    found = read(tmp_path, FILES)
    run = found.load("AAA-2014J", date(2016, 1, 1))
    assert found.load("AAA-2014B", date(2016, 1, 1)).start == date(2014, 2, 1)
    assert (
        run.events.select(pl.col("time").dt.date(), "day", "count").rows()
        == [(date(2014, 10, 29), 28, 2)] * 3
    )
    assert run.enrolments["imd_band", "outcome", "withdrawn"].rows() == [
        ("10-20%", "pass", None),
        (None, "withdrawn", None),
        (None, "fail", date(2014, 10, 31)),
    ]
    assert run.assessments["kind", "due_day"].rows() == [("tutor", 19), ("computer", 20), ("exam", None)]
    assert (run.submissions["score"].to_list(), run.pass_mark) == ([70, 80, 55, None], 40)


def test_the_case_of_a_run_s_code_does_not_matter(tmp_path):
    found = read(tmp_path, FILES | {"studentVle_1.csv": FILES["studentVle_1.csv"].lower()})
    assert found.runs == ["AAA-2014B", "AAA-2014J"]


def test_a_tutors_mark_is_known_later_than_a_computers(tmp_path):
    run = read(tmp_path, FILES).load("AAA-2014J", date(2014, 10, 29))
    assert run.submissions.filter(person="7")["score"].to_list() == [None, 80]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("vle.csv", FILES["vle.csv"], "", "the sources lack vle.csv"),
        (
            "studentVle_0.csv",
            "sum_click",
            "clicks",
            "studentVle_0.csv, line 1: there is no column 'sum_click'",
        ),
        ("studentVle_0.csv", "28,2", "28,two", "line 2: column 'sum_click': 'two' is not a number"),
        ("studentAssessment.csv", "\n2,7", "\n4,7", "line 3: .*'4' is not in the assessments file"),
        ("studentVle_1.csv", "J,7,", "J,7E+00,", "line 2: column 'id_student': '7E.00' is not an id"),
        ("courses.csv", "2014B", "2014X", "line 3: .*'2014X' is not a year followed by B or J"),
    ],
)
def test_a_fault_is_reported_with_its_place(tmp_path, name, old, new, message):
    with pytest.raises(LakbError, match=message):
        read(tmp_path, FILES | {name: FILES[name].replace(old, new)})


def test_the_whole_data_set_is_accounted_for(oulad):
    totals, people = [], set()
    for name in oulad.runs:
        run = oulad.load(name, date(2020, 1, 1))
        students, dated = run.students, pl.col("withdrawn").is_not_null()
        people.update(students["person"])
        totals.append(
            {
                "enrolments": len(students),
                "click rows": len(run.events),
                "clicks": run.events["count"].sum(),
                "no click": len(students) - run.events["person"].n_unique(),
                "withdrawn with no date": len(students.filter(~dated, outcome="withdrawn")),
                "failed with a date": len(students.filter(dated, outcome="fail")),
                "missing scores": run.submissions["score"].null_count(),
                "exams with no date": run.assessments["due"].null_count(),
            }
        )
    assert (len(totals), len(people)) == (22, 28_785)
    assert pl.DataFrame(totals).sum().row(0) == (32_593, 10_655_280, 39_605_099, 3_365, 93, 9, 173, 11)
    assert all(tally.read == tally.rows for tally in oulad.tallies)
