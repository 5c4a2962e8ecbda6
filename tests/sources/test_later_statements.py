"""Of two statements about one thing, the one recorded later stands."""

from datetime import date

import pytest
from exports import read, write

import lakb

EVENTS = {"events.csv": "run,person,time\nR,s1,2025-03-01\nR,s1,2025-03-20\n"}


def load(tmp_path, day, **tables):
    files = EVENTS | {f"{name}.csv": text for name, text in tables.items()}
    return read(tmp_path, files).load("R", date(2025, *day))


@pytest.mark.parametrize("first", ["2025-03-01", ""])
@pytest.mark.parametrize(("day", "tutor", "group"), [((3, 5), "zed", "1.10"), ((3, 20), "abe", "1.10")])
def test_a_changed_tutor(tmp_path, first, day, tutor, group):
    text = f"run,person,tutor,group,recorded\nR,s1,abe,,2025-03-10\nR,s1,zed,1.10,{first}\n"
    assert load(tmp_path, day, enrolments=text).enrolments["tutor", "group"].row(0) == (tutor, group)


def test_a_deadline_brought_forward(tmp_path):
    text = "run,assessment,title,due,recorded\nR,a,Old,2025-03-28,2025-03-01\nR,a,New,2025-03-10,2025-03-02\n"
    assert load(tmp_path, (3, 20), assessments=text).assessments["title", "due"].row(0) == (
        "New",
        date(2025, 3, 10),
    )


def test_an_undated_table_of_results_stands_over_an_interim_grade(tmp_path):
    interim, final = "run,person,grade,recorded\nR,s1,90,2025-03-10\n", "run,person,grade\nR,s1,35\n"
    run = load(tmp_path, (12, 1), enrolments=final, enrolments_2=interim)
    assert run.enrolments["grade", "outcome"].row(0) == (35, "fail")


def test_a_row_of_no_attempts_cancels_earlier_ones(tmp_path):
    text = "run,person,assessment,submitted,marked,score,attempts\n"
    text += "R,s1,a,2025-03-02,2025-03-02,10,\nR,s1,a,,2025-03-09,,0\n"
    assert [len(load(tmp_path, (3, day), submissions=text).submissions) for day in (8, 9)] == [1, 0]


def test_a_plain_table_of_deadlines(tmp_path):
    text = "run,person,assessment,due,excused\nR,s1,a,2025-03-30,\nR,s1,b,,Yes\n"
    assert load(tmp_path, (3, 20), deadlines=text).deadlines["due", "excused"].rows() == [
        (date(2025, 3, 30), False),
        (None, True),
    ]


def test_groups_1_10_and_1_1_stay_apart_and_padded_numbers_stay_numbers(tmp_path):
    people = "run,person,group,gpa\nR,s1,1.10,3.50\nR,s2,1.1,2.75\n"
    source = write(tmp_path / "R", EVENTS | {"enrolments.csv": people})
    lakb.build([source], kb=tmp_path / "kb", as_of="2025-03-20", only=["standing"], workers=1)
    query = "SELECT ?group { ?e attr:group ?group ; attr:gpa ?gpa FILTER(?gpa > 2) } ORDER BY ?gpa"
    assert lakb.open(tmp_path / "kb").query(query)["group"].tolist() == ["1.1", "1.10"]
