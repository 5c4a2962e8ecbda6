"""A profile says each fact once, and shows what a student's place in the ranking rests on."""

import classroom
import pytest

from lakb.queries.profile import profile_of
from lakb.web.views import student as page


def lines_of(enrolment):
    return {line["label"]: line["text"] for section in enrolment["sections"] for line in section["lines"]}


def words_of(enrolment):
    lines = (line for section in enrolment["sections"] for line in section["lines"])
    return " ".join(
        [
            *(action["reason"] for action in enrolment["actions"]),
            *("{label} {text}".format(**x) for x in lines),
        ]
    ).lower()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The usual class, with a student who seldom comes, a late joiner, and a forum that two students use."""
    tables = classroom.tables()
    tables["enrolments"] += [
        {"run": "R1", "person": "seldom"},
        {"run": "R1", "person": "late", "enrolled": classroom.day(20)},
    ]
    visits = {"seldom": (20, 40), "late": range(20, 41)}
    tables["events"] += [
        {"run": "R1", "person": person, "time": f"{classroom.day(day)} 10:00", "resource": "page"}
        for person, days in visits.items()
        for day in days
    ]
    tables["posts"] = [
        {"run": "R1", "thread": "t", "person": person, "time": f"{classroom.day(2)} 11:00"}
        for person in classroom.STEADY[:2]
    ]
    return classroom.build(tmp_path_factory.mktemp("small"), tables, only=["standing", "network"])


def enrolment_of(kb, student):
    return kb.profile(student)["enrolments"][0]


def test_the_place_in_the_ranking_comes_with_its_basis(small):
    assert lines_of(enrolment_of(small, classroom.ABSENT))["Order of need"] == (
        "1 of 13, by standing against the class"
    )


def test_standing_leaves_out_what_a_reason_has_said(small):
    seldom, steady = (enrolment_of(small, student) for student in ("seldom", classroom.STEADY[0]))
    assert "1 click in the last 14 days (class median 7); 2 active days" in seldom["actions"][0]["reason"]
    assert {"Active days", "Last 14 days"} == set(lines_of(steady)) - set(lines_of(seldom))


def test_only_a_late_joiner_has_a_day_of_joining(small):
    assert lines_of(enrolment_of(small, "late"))["Joined late"] == "2025-09-21"
    assert "Joined late" not in lines_of(enrolment_of(small, "seldom"))


def test_nobody_is_called_isolated_for_not_posting_where_few_do(small):
    assert len(small.rows("SELECT ?student { ?student a lakb:IsolatedEnrolment }")) > 10
    assert enrolment_of(small, "seldom")["classes"] == []


def test_the_demos_listed_students_have_each_figure_once(demo_kb):
    for row in demo_kb.rows("worklist")[::5]:
        [enrolment] = profile_of(demo_kb.now(), row["student"], row["run"])["enrolments"]
        enrolment["actions"] = [a for a in enrolment["actions"] if a["rule"] != "trouble in two runs"]
        words = words_of(enrolment)
        assert words.count("failing or withdrawing") == 1
        assert words.count("mean score") <= 1 and "raises the risk" not in words
        assert words.count("inactive for") + words.count("no activity for") <= 1
        assert words.count("has not posted") + words.count("connected in the forum") <= 1
        assert words.count("the last was") + words.count("has not submitted") <= 1


def test_a_base_rate_is_not_shown_as_the_students_risk(demo_kb):
    row, snapshot = demo_kb.rows("ranking")[-1], demo_kb.now()
    profile = page.extended_profile(snapshot, row["student"], row["run"])
    assert page.student(snapshot, profile, None)["enrolments"][0]["risk"] is not None
    profile["enrolments"][0]["level"] = None
    [shown] = page.student(snapshot, profile, None)["enrolments"]
    assert shown["risk"] is None and "Risk" in [section["title"] for section in shown["sections"]]
