"""Each student's own due dates, their tutor, and the order of marks that have no maximum."""

from factories import at, make_run, on

from lakb.records import rewind
from lakb.settings import Settings

CLASS = {
    "enrolments": [{"person": "a"}, {"person": "b"}, {"person": "c"}, {"person": "t", "role": "staff"}],
    "assessments": [{"assessment": "essay", "due": on(20)}],
}


def due_days(run):
    return run.due_dates["person", "due_day", "excused"].rows()


def test_a_students_own_deadline_replaces_the_assessments():
    deadlines = [
        {"person": "a", "assessment": "essay", "due": on(30)},
        {"person": "b", "assessment": "essay", "excused": True},
    ]
    run = make_run(**CLASS, deadlines=deadlines)
    assert due_days(run) == [("a", 30, False), ("b", 20, True), ("c", 20, False)]


def test_the_deadline_recorded_last_stands_from_that_day_on():
    deadlines = [
        {"person": "a", "assessment": "essay", "due": due, "recorded": on(recorded)}
        for due, recorded in [(None, 50), (on(25), 22), (on(40), 18)]
    ]
    run = make_run(**CLASS, deadlines=deadlines)
    assert [due_days(rewind(run, day, Settings()))[0][1] for day in (17, 18, 22, 50)] == [20, 40, 25, 20]


def test_the_tutor_is_an_attribute_where_anyone_has_one():
    assert make_run(**CLASS).attributes == []
    assert make_run(enrolments=[{"person": "a", "tutor": "t"}]).attributes == ["tutor"]


def test_points_give_an_order_and_no_score():
    rows = [
        {"person": person, "assessment": "essay", "marked": at(day), "points": points}
        for person, day, points in [("a", 21, 40), ("b", 21, 12), ("c", 21, 5), ("c", 30, 40), ("t", 21, 1)]
    ]
    run = make_run(**CLASS, submissions=rows)
    assert run.submissions["score"].count() == 0
    assert run.percentiles["percentile"].round().to_list() == [67, 17, 67]
    assert rewind(run, 25, Settings()).percentiles["percentile"].round().to_list() == [83, 50, 17]
