from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from factories import at, context, make_run, table
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import association_rules, fpgrowth
from scipy.stats import fisher_exact

from lakb.demo import generate
from lakb.mining import engagement
from lakb.mining.associations import MINER, MOST_ANTECEDENTS
from lakb.mining.miner import UnsupportedError

UNFILTERED = {"consequents": "any", "significance": 1, "improving": False}


def mine(run, **options):
    earlier = {}
    if len(run.events):
        earlier["engagement"] = engagement.MINER.mine(run, context(engagement.MINER))
    return MINER.mine(run, context(MINER, earlier=earlier, **options))


def rules(run, **options):
    rows = table(mine(run, **options), "AssociationRule")
    return {(row["antecedent"], row["consequent"]): row for row in rows.to_dicts()}


def figures(rule):
    return rule["support"], rule["confidence"], rule["lift"]


def finished(passed, **attributes):
    people = [f"s{n:05}" for n in range(len(passed))]
    return make_run(
        day=200, enrolments={"person": people, "outcome": np.where(passed, "pass", "fail")} | attributes
    )


@pytest.mark.parametrize(
    ("best", "words"), [("pass", "passed"), ("distinction", "passed without a distinction")]
)
def test_a_pass_is_worded_apart_from_a_distinction(best, words):
    passed = np.arange(60) < 30
    outcomes = [best, *np.where(passed, "pass", "fail")[1:]]
    found = rules(finished(passed, keen=passed.astype(int), outcome=outcomes))
    assert found["keen=1", "outcome=pass"]["consequentWords"] == words


ABLE, FIRST, CREDITS, YOUNG = "disability=N", "num_of_prev_attempts=0", "studied_credits=60", "age_band=0-35"
A_LEVEL, LOWER = "highest_education=A Level or Equivalent", "highest_education=Lower Than A Level"
HIGH, LOW = "engagement=high", "engagement=low"
# The conditions and consequent as printed, the paper's figures, the figures of that rule as pandas gives them,
# and the consequent that the paper's figures fit. It gives only a lift for the last two.
PAPERS_RULES = [
    ({CREDITS, ABLE, FIRST}, HIGH, (0.17, 0.95, 1.17), (0.174, 0.363, 1.202), FIRST),
    ({ABLE, CREDITS, YOUNG, FIRST}, HIGH, (0.11, 0.95, 1.16), (0.109, 0.316, 1.045), FIRST),
    ({CREDITS, "gender=M", FIRST}, HIGH, (0.15, 0.95, 1.16), (0.150, 0.340, 1.125), FIRST),
    ({FIRST, ABLE, A_LEVEL}, HIGH, (0.11, 0.92, 1.02), (0.105, 0.327, 1.083), ABLE),
    ({LOWER, CREDITS}, LOW, (1.14,), (0.162, 0.688, 0.986), FIRST),
    ({LOWER, CREDITS, YOUNG}, LOW, (1.14,), (0.121, 0.726, 1.040), FIRST),
]


def test_the_papers_six_rules_as_printed_and_as_their_figures_imply(oulad):
    run = oulad.load("FFF-2014B", date(2016, 1, 1))
    default, every = (
        {
            (frozenset(left.split(" & ")), right): figures(row)
            for (left, right), row in rules(run, **options).items()
        }
        for options in ({}, {"most_rules": 100_000, **UNFILTERED})
    )
    for conditions, level, printed, measured, other in PAPERS_RULES:
        assert every[frozenset(conditions), level] == pytest.approx(measured, abs=0.001)
        implied = every[frozenset(conditions - {other} | {level}), other]
        assert implied[-len(printed) :] == pytest.approx(printed, abs=0.007)
        assert implied[1] >= 0.9
    assert [(frozenset(conditions), level) in default for conditions, level, *_ in PAPERS_RULES] == [True] + [
        False
    ] * 5


def test_the_demos_planted_association_is_found_and_a_live_run_has_no_outcomes():
    [live] = generate(students=400, courses=1, terms=1).runs()
    found = rules(live)
    assert ("study_mode=full-time", "engagement=high") in found
    assert all("study_mode" in antecedent and "engagement" in consequent for antecedent, consequent in found)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6))
def test_unfiltered_rules_equal_mlxtends(seed):
    rng = np.random.default_rng(seed)
    columns = {
        name: rng.choice(["x", "y", "z", None], 120, p=[0.5, 0.3, 0.1, 0.1]).tolist() for name in "abc"
    }
    run = finished(rng.random(120) < 0.6, **columns)
    items = pd.get_dummies(run.students.select(*"abc", "outcome").to_pandas(), prefix_sep="=")
    expected = {
        (" & ".join(sorted(rule.antecedents)), *rule.consequents): (rule.support, rule.confidence, rule.lift)
        for rule in association_rules(
            fpgrowth(items, 0.0999, use_colnames=True), min_threshold=0
        ).itertuples()
        if len(rule.consequents) == 1
    }
    found = rules(run, **UNFILTERED)
    assert found.keys() == expected.keys()
    assert all(figures(found[key]) == pytest.approx(expected[key], abs=1e-4) for key in found)


def test_the_p_value_is_fishers_times_the_number_of_candidates():
    run = finished([True] * 40 + [False] * 10 + [True] * 15 + [False] * 35, mode=["a"] * 50 + ["b"] * 50)
    chance = fisher_exact([[40, 10], [15, 35]], alternative="greater").pvalue
    assert rules(run)["mode=a", "outcome=pass"]["correctedP"] == pytest.approx(4 * chance, rel=0.01)


def test_noise_rarely_gives_a_rule():
    rng = np.random.default_rng(0)
    runs = (
        finished(rng.random(300) < 0.5, **{name: rng.integers(0, 2, 300) for name in "abcdef"})
        for _ in range(20)
    )
    assert sum(bool(rules(run)) for run in runs) <= 1


def test_a_condition_that_adds_nothing_is_dropped():
    passed = np.arange(200) < 100
    run = finished(passed, keen=passed.astype(int), coin=np.arange(200) % 2)
    assert set(rules(run)) == {("keen=1", "outcome=pass"), ("keen=0", "outcome=fail")}
    assert ("coin=0 & keen=1", "outcome=pass") in rules(run, improving=False)


def test_no_rule_covers_fewer_than_the_minimum_group():
    passed = np.arange(30) >= 9
    assert set(rules(finished(passed, keen=passed.astype(int)))) == {("keen=1", "outcome=pass")}


def test_continuous_attributes_are_banded_and_ids_and_constants_ignored():
    number = np.arange(90)
    run = finished(
        number > 30,
        entry=[*(number[:-1] / 2), None],
        card=number + 5000,
        email=[f"{n}@example.org" for n in number],
        campus=["main"] * 90,
    )
    assert {antecedent for antecedent, _ in rules(run, improving=False)} == {
        "entry=up to 14.5",
        "entry=over 14.5 up to 29.5",
        "entry=over 29.5",
    }


def test_an_attribute_named_engagement_is_not_taken_for_the_level():
    passed = np.arange(60) < 30
    found = rules(finished(passed, engagement=np.where(passed, "high", "low")))
    assert ("engagement (attribute)=high", "outcome=pass") in found


def test_many_attributes_shorten_the_rules_and_say_so():
    rng = np.random.default_rng(0)
    passed = rng.random(200) < 0.5
    flags = {f"flag{n}": (rng.random(200) < 0.9).astype(int) for n in range(60)}
    found = mine(finished(passed, keen=passed.astype(int), **flags))
    assert found.measures["rules_tested"] <= 2 * MOST_ANTECEDENTS
    assert "at most 2 of 4 conditions" in found.notes[0]
    assert set(table(found, "AssociationRule")["antecedent"]) == {"keen=0", "keen=1"}


def test_only_the_rules_with_the_highest_lift_are_kept():
    passed = np.arange(100) < 25
    found = mine(finished(passed, keen=passed.astype(int)), most_rules=1)
    assert table(found, "AssociationRule").select("antecedent", pl.col("lift")).rows() == [("keen=1", 4)]
    assert "Of 2 rules" in found.notes[0]


@pytest.mark.parametrize(
    ("students", "attributes", "options", "reason"),
    [
        (100, 0, {}, "more columns"),
        (3, 2, {}, "must be true of 10 students"),
        (100, 300, {}, "the limit is 500"),
        (100, 1, {"attributes": ["flga0"]}, "Did you mean 'flag0'"),
    ],
)
def test_unsuitable_runs_are_skipped(students, attributes, options, reason):
    coin = np.arange(students) % 2
    with pytest.raises(UnsupportedError, match=reason):
        mine(finished(coin, **{f"flag{n}": coin for n in range(attributes)}), **options)


def test_attributes_alone_ask_for_a_log_or_results_and_a_log_alone_does_not_ask_for_a_log():
    people = [f"s{n}" for n in range(60)]
    with pytest.raises(UnsupportedError, match="Add the course's activity log, a gradebook"):
        mine(make_run(enrolments={"person": people, "mode": ["a", "b"] * 30, "town": ["x", "y", "z"] * 20}))
    assert "log" not in MINER.unmet(make_run(events={"person": people, "time": [at(1)] * 60}))
