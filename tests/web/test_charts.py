import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakb.web import charts
from lakb.web.layouts import MAX_PEOPLE, drawing
from lakb.web.rendering import figure, percent


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(-(10**9), 10**9).map(lambda number: number / 1000)), st.booleans())
def test_a_scale_holds_every_value_between_a_few_ticks(values, whole):
    scale = charts.scale(values, 200, 20, whole)
    assert all(20 <= scale(value) <= 200 for value in values)
    assert 2 <= len(scale.ticks) <= 7
    assert 0 in scale.ticks
    assert not whole or all(tick == int(tick) for tick in scale.ticks)


def test_a_histogram_counts_as_numpy_does():
    values = np.random.default_rng(0).normal(0, 2, 500)
    assert charts.histogram(values, -3, 3, 12) == list(np.histogram(values.clip(-3, 3), 12, (-3, 3))[0])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (12345, "12,345"),
        (100.0, "100"),
        (9.7134, "9.71"),
        (-0.0001, "0"),
        (0.25, "0.25"),
        (True, "yes"),
    ],
)
def test_figures(value, text):
    assert figure(value) == text


def test_a_rounded_share_is_never_a_certainty():
    assert list(map(percent, [0, 0.001, 0.5, 0.996, 1])) == ["0%", "<1%", "50%", ">99%", "100%"]


def forum_of(threads):
    posted = [
        {"thread": n, "person": person, "posts": 1} for n, thread in enumerate(threads) for person in thread
    ]
    people = sorted({row["person"] for row in posted})
    return [
        {"person": person, "degree": 1, "weighted_degree": 1, "community": 1} for person in people
    ], posted


def test_the_layout_puts_people_who_talk_together_near_each_other():
    circles = ["abcd", "wxyz"]
    drawn = drawing(*forum_of([*circles, *circles, "dw"]))
    place = {person["person"]: (person["x"], person["y"]) for person in drawn.people}
    within = [
        math.dist(place[a], place[b]) for circle in circles for a, b in itertools.combinations(circle, 2)
    ]
    between = [math.dist(place[a], place[b]) for a, b in itertools.product(*circles)]
    assert np.mean(within) < 0.6 * np.mean(between)
    assert drawn == drawing(*forum_of([*circles, *circles, "dw"]))


@pytest.mark.parametrize("size", [2, 1000])
def test_a_forum_of_any_size_fits_the_picture(size):
    drawn = drawing(*forum_of([[f"p{number}" for number in range(size)]]))
    assert len(drawn.people) == min(size, MAX_PEOPLE)
    assert all(0 <= person[axis] <= 1 for person in drawn.people for axis in "xy")
