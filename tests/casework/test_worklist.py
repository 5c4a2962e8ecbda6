"""The worklist as a function of a ranking and contacts."""

from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakb.casework.contacts import Contact
from lakb.casework.suggestions import Suggestion
from lakb.casework.worklist import HAND_OVER, Policy, worklists

TODAY = date(2025, 10, 11)
CALL, TUTOR = "urn:call", "urn:tutor"


def ranking(*actions):
    return [Suggestion("R", f"s{n}", n, None, None, [], theirs) for n, theirs in enumerate(actions, 1)]


def contact(who, days_ago=0, actions=None, listed=True, **rest):
    day = TODAY - timedelta(days_ago)
    return Contact("R", who, {CALL: 2} if actions is None else actions, day, day, listed=listed, **rest)


def worklist(suggestions, *contacts, capacity=2):
    found = worklists(suggestions, contacts, Policy(TODAY, capacity, 14, 3))["R"]
    return found.statuses, found.waiting


FOUR = ranking(*[{CALL: 2}] * 4)


@pytest.mark.parametrize(
    ("days_ago", "expected"),
    [
        (0, ({"s1": "done", "s2": "to do"}, 2)),
        (6, ({"s1": "done", "s2": "to do"}, 2)),
        (7, ({"s2": "to do", "s3": "to do"}, 1)),
        (13, ({"s2": "to do", "s3": "to do"}, 1)),
        (14, ({"s1": "to do", "s2": "to do"}, 2)),
        (-1, ({"s1": "to do", "s2": "to do"}, 2)),
    ],
)
def test_a_place_is_kept_for_a_week_and_an_action_snoozed_for_two(days_ago, expected):
    assert worklist(FOUR, contact("s1", days_ago)) == expected


def test_a_weekly_build_frees_the_places_of_the_list_before_it():
    midweek = replace(contact("s1", 4), as_of=TODAY - timedelta(7))
    assert worklist(FOUR, midweek) == ({"s2": "to do", "s3": "to do"}, 1)


def test_a_contact_from_outside_the_list_takes_nobodys_place():
    assert worklist(FOUR, contact("s4", listed=False)) == ({"s1": "to do", "s2": "to do"}, 1)


def test_a_student_who_has_recovered_since_the_contact_still_counts_for_the_week():
    assert worklist(ranking({CALL: 2}, {CALL: 2}, {}), contact("s3", 2)) == ({"s1": "to do", "s3": "done"}, 1)


def test_an_action_that_has_become_more_urgent_is_open_again():
    assert worklist(ranking({CALL: 1}), contact("s1"))[0] == {"s1": "to do"}


def test_a_student_whose_main_need_was_met_keeps_their_place_and_then_waits_behind_the_others():
    students = ranking({CALL: 2, TUTOR: 3}, {CALL: 2}, {CALL: 3})
    assert worklist(students, contact("s1")) == ({"s1": "partly done", "s2": "to do"}, 1)
    assert worklist(students, contact("s1", 8)) == ({"s2": "to do", "s3": "to do"}, 1)


def test_a_share_is_of_each_caseload():
    students = [replace(each, tutor="a" if each.rank <= 20 else "b") for each in ranking(*[{CALL: 2}] * 30)]
    assert worklist(students, capacity=0.1) == (dict.fromkeys(["s1", "s2", "s21"], "to do"), 27)


def test_a_student_for_an_adviser_frees_their_place():
    students = ranking({CALL: 1, HAND_OVER: 2}, {CALL: 2}, {CALL: 2})
    assert worklist(students, contact("s1", 4)) == ({"s2": "to do", "s3": "to do"}, 0)


def test_a_second_try_comes_before_those_who_wait_but_a_third_does_not():
    first, second = (contact("s4", days, listed=False, result="no-answer") for days in (9, 4))
    assert list(worklist(FOUR, second)[0]) == ["s1", "s4"]
    assert list(worklist(FOUR, first, second)[0]) == ["s1", "s2"]


def test_a_share_counts_all_current_students_and_a_nudge_lists_nobody():
    assert worklist(ranking(*[{CALL: 2}] * 5, *[{}] * 25), capacity=0.1) == (
        dict.fromkeys(["s1", "s2", "s3"], "to do"),
        2,
    )
    assert worklist(ranking({CALL: 4})) == ({}, 0)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(st.sampled_from([CALL, TUTOR]), st.integers(1, 4)), min_size=1),
    st.integers(1, 6),
    st.randoms(),
)
def test_working_through_a_list_in_any_order_finishes_it(actions, capacity, random):
    students, contacts = ranking(*actions), []
    listed, waiting = worklist(students, capacity=capacity)
    assert len(listed) + waiting == sum(min(theirs.values(), default=4) < 4 for theirs in actions)
    assert len(listed) == capacity or not waiting
    for who in random.sample(list(listed), len(listed)):
        contacts.append(contact(who, actions=actions[int(who[1:]) - 1]))
        now, behind = worklist(students, *contacts, capacity=capacity)
        assert (list(now), behind) == (list(listed), waiting)
        assert list(now.values()).count("done") == len(contacts)
