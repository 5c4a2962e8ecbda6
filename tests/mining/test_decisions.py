import re

import numpy as np
import polars as pl
import pytest
from activity import FINISHED, events_of, mine, people, rows, run_of
from factories import START, context, make_run, on

from lakb.mining.decisions import MINER
from lakb.mining.decisions.c45 import C45Rules
from lakb.mining.decisions.cases import AMOUNT, OUTCOME
from lakb.mining.decisions.changes import smallest_changes
from lakb.mining.decisions.learning import DecisionRule, RuleSet, learn
from lakb.mining.decisions.lvq import nearest_prototype, train_lvq
from lakb.mining.habits.conditions import TOP, Condition
from lakb.mining.habits.levels import TIME_OF_DAY
from lakb.records.findings import Skipped
from lakb.settings import Settings

ACCESS, CONTENT, CHAT, EXERCISES = 0, 3, 5, 7


def distinct_counts(students=400, seed=0):
    random = np.random.default_rng(seed)
    return np.column_stack([random.permutation(students) + 1 for _ in range(10)])


def upper_half(counts, activity):
    return counts[:, activity] > len(counts) / 2


def outcomes(passes):
    return np.where(passes, "pass", "fail")


def rules_of(findings, rule_set):
    rules = rows(findings, "DecisionRule").filter(inRuleSet=rule_set)
    return {
        (frozenset(text.split(" & ")), to) for text, to in rules.select("conditionText", "conclusion").rows()
    }


@pytest.fixture(scope="module")
def planted():
    counts = distinct_counts()
    passes = upper_half(counts, CONTENT) & upper_half(counts, EXERCISES)
    return passes, mine("decisions", [run_of(counts, outcome=outcomes(passes), gender=outcomes(passes))])


def test_a_planted_rule_is_found_from_habits_alone(planted):
    passes, results = planted
    assert rules_of(results[None], "global") == {
        (frozenset({"content>=usual", "exercises>=usual"}), "Pass"),
        (frozenset({"content<=occasional"}), "Fail"),
        (frozenset({"exercises<=occasional"}), "Fail"),
    }
    [rule] = rows(results[None], "DecisionRule").filter(conclusion="Pass").to_dicts()
    assert (rule["groupSize"], rule["accuracy"], rule["heldOutAccuracy"]) == (passes.sum(), 1, 1)
    assert (rule["novelty"], rule["simplicity"]) == (1, 0.5)
    assert rule["validity"] == pytest.approx(0.25 ** (1 / rule["heldOutCases"]), abs=1e-3)
    covered = rows(results["R"], "Enrolment").filter(pl.col("coveredBy").list.contains(rule["id"]))
    assert covered["person"].to_list() == np.array(people(400))[passes].tolist()


def test_rules_stand_beside_the_other_models(planted):
    passes, results = planted
    measures = results["R"].measures
    assert measures["majority_accuracy"] == pytest.approx(1 - passes.mean(), abs=0.01)
    for model in ("regression", "lvq"):
        assert 0.5 < measures[f"{model}_accuracy"] < measures["held_out_accuracy"] == 1


def test_grades_are_the_target_where_students_have_them():
    counts = distinct_counts()
    run = run_of(
        counts, grade=40 + 40.0 * upper_half(counts, ACCESS), outcome=outcomes(upper_half(counts, CONTENT))
    )
    assert (frozenset({"course access>=usual"}), "GoodGrade") in rules_of(
        mine("decisions", [run])[None], "global"
    )
    by_outcome = mine("decisions", [run], target="outcome")[None]
    assert (frozenset({"content>=usual"}), "Pass") in rules_of(by_outcome, "global")


def test_each_course_has_its_own_rules():
    counts = distinct_counts()
    runs = [
        run_of(counts, run=name, outcome=outcomes(upper_half(counts, activity)))
        for name, activity in (("A", CONTENT), ("B", EXERCISES))
    ]
    shared = mine("decisions", runs)[None]
    assert (frozenset({"content>=usual"}), "Pass") in rules_of(shared, "course-A")
    assert (frozenset({"exercises>=usual"}), "Pass") in rules_of(shared, "course-B")


def test_each_cluster_has_its_own_rules():
    random = np.random.default_rng(0)
    keen = np.arange(600) < 300
    counts = np.column_stack(
        [*(100 + 200 * keen + random.integers(9, size=(9, 600))), random.permutation(600) + 1]
    )
    own = mine("decisions", [run_of(counts, outcome=outcomes(keen == upper_half(counts, 9)))])["R"]
    assert (frozenset({"forum>=usual"}), "Fail") in rules_of(own, "cluster-1")
    assert (frozenset({"forum>=usual"}), "Pass") in rules_of(own, "cluster-2")


def test_random_outcomes_seldom_give_a_rule():
    def has_rules(seed):
        passes = np.random.default_rng([seed, 1]).random(200) < 0.5
        return None in mine("decisions", [run_of(distinct_counts(200, seed), outcome=outcomes(passes))])

    assert sum(map(has_rules, range(20))) <= 2


@pytest.mark.parametrize(
    ("students", "results", "reason"),
    [
        (100, {}, "there are none. Add the gradebook"),
        (100, {"outcome": ["withdrawn", None] * 50}, "there are none. Add the gradebook"),
        (30, {"outcome": ["pass", "fail"] * 15}, "It takes 40 students .* have 30"),
        (100, {"grade": [70.0] * 100}, "grades or outcomes that differ"),
        (100, {"outcome": ["fail"] * 100}, "grades or outcomes that differ"),
    ],
)
def test_the_reason_for_no_rules_names_what_is_lacking(students, results, reason):
    assert re.search(reason, mine("decisions", [run_of(distinct_counts(students), **results)])["R"].reason)


def test_no_rule_covers_fewer_than_the_minimum():
    counts = distinct_counts()
    run = run_of(counts, outcome=outcomes(counts[:, CONTENT] > 320))
    assert rows(mine("decisions", [run])[None], "DecisionRule")["groupSize"].min() == 80
    assert isinstance(mine("decisions", [run], Settings(minimum_group=81))["R"], Skipped)


def test_a_live_run_learns_from_the_same_week_of_finished_runs():
    early, passes = distinct_counts(), upper_half(distinct_counts(), CONTENT)
    # Over the whole run exercises tell the outcome and content does not. Early on it is the reverse.
    late = np.zeros((400, 10))
    late[:, EXERCISES], late[:, CONTENT] = 1000 * passes, 401 - early[:, CONTENT]
    past = make_run(
        FINISHED,
        run="past",
        events=pl.concat([events_of(early), events_of(late, day=70)]),
        enrolments={"person": people(400), "outcome": outcomes(passes)},
    )
    now = distinct_counts(seed=1)
    live = make_run(21, run="live", events=pl.concat([events_of(now, day=20), events_of(now[::-1], day=21)]))
    results = mine("decisions", [past, live])

    assert (frozenset({"exercises>=usual"}), "Pass") in rules_of(results[None], "global")
    [early_set] = rows(results[None], "RuleSet").filter(ruleScope="LiveScope").to_dicts()
    assert (frozenset({"content>=usual"}), "Pass") in rules_of(results[None], early_set["id"])
    assert (early_set["afterWeeks"], early_set["learntFromRun"]) == (3, ["past"])
    changes = rows(results["live"], "Enrolment").drop_nulls("betterRule")
    assert changes["person"].to_list() == np.array(people(400))[~upper_half(now, CONTENT)].tolist()
    assert changes["changeTo"].unique().to_list() == [["ContentUsual"]]


def test_a_level_that_means_something_else_in_the_live_run_is_not_used():
    counts, now = distinct_counts(), distinct_counts(seed=1)
    now[40:, EXERCISES] = 0
    passes = upper_half(counts, CONTENT) & upper_half(counts, EXERCISES)
    results = mine(
        "decisions", [run_of(counts, run="past", outcome=outcomes(passes)), run_of(now, 20, "live")]
    )
    live_rules = rows(results[None], "DecisionRule").filter(pl.col("inRuleSet").str.starts_with("live"))
    conditions = " ".join(live_rules["conditionText"])
    assert "content" in conditions
    assert "exercises" not in conditions


def test_live_runs_with_no_history_of_their_own_share_one_set_of_rules():
    counts = distinct_counts()
    past = run_of(counts, run="past", outcome=outcomes(upper_half(counts, CONTENT)))
    live = [run_of(distinct_counts(40, seed), 20, f"live-{seed}") for seed in range(3)]
    results = mine("decisions", [past, *live])
    [shared] = rows(results[None], "RuleSet").filter(ruleScope="LiveScope").to_dicts()
    assert shared["appliesInRun"] == [run.id for run in live]
    assert all(rows(results[run.id], "Enrolment")["coveredBy"].count() == 40 for run in live)


def test_lvq_finds_and_describes_two_ways_to_pass():
    random = np.random.default_rng(0)
    way = np.arange(600) % 3
    counts = random.integers(50, 60, (600, 10))
    counts[:, CHAT], counts[:, EXERCISES] = 50 * (way == 0), 50 * (way == 1)
    found = mine(
        "decisions",
        [run_of(counts[:, :8] * np.isin(range(8), [0, CHAT, EXERCISES]), outcome=outcomes(way < 2))],
    )
    passing = rows(found[None], "PrototypeGroup").filter(conclusion="Pass")
    assert sorted(passing.select("conditionWords", "groupSize", "accuracy", "baseRate").rows()) == [
        ("did exercises at least once", 200, 1, 0.667),
        ("joined chats at least once", 200, 1, 0.667),
    ]


def test_a_live_run_does_not_learn_from_runs_that_had_ended_by_its_day():
    counts = distinct_counts()
    enrolments = {"person": people(400), "outcome": outcomes(upper_half(counts, CONTENT))}
    short = make_run(
        FINISHED,
        run="short",
        runs=[{"start": START, "end": on(10)}],
        events=events_of(counts),
        enrolments=enrolments,
    )
    live = make_run(50, run="live", events=events_of(counts, day=50))
    assert isinstance(mine("decisions", [short, live])["live"], Skipped)


def test_the_smallest_change_adds_the_fewest_levels_and_escapes_earlier_rules():
    def rule(label, *conditions):
        return DecisionRule(
            tuple(Condition(*condition) for condition in conditions), label, {"validity": 0.5}
        )

    rules = [rule(1, ("News", 0, 0)), rule(2, ("Forum", 3, 4)), rule(2, ("Chat", 2, 4), ("Content", 2, 3))]
    levels = pl.DataFrame(
        [(1, 2, 0, 0), (1, 0, 1, 2), (1, 0, 1, 4), (1, 3, 0, 0), (0, 2, 0, 0)],
        schema=["News", "Forum", "Chat", "Content"],
        orient="row",
    )
    assert smallest_changes(RuleSet(OUTCOME, rules, 1, 100, {}), levels).rows() == [
        (1, ["ForumUsual"]),
        (2, ["ChatOccasional"]),
        (1, ["ForumUsual"]),
        (None, []),
        (None, []),
    ]


def test_lvq_separates_classes_that_no_line_does():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=600)
    points = np.column_stack([labels * random.choice([-3, 3], 600), np.zeros(600)]) + random.normal(
        0, 0.4, (600, 2)
    )
    for seed in range(5):
        prototypes, classes = train_lvq(points, labels, seed)
        assert (classes[nearest_prototype(prototypes, points)] == labels).mean() > 0.95


def test_conditions_cover_the_students_that_the_estimator_covers(monkeypatch):
    models, fit = [], C45Rules.fit
    monkeypatch.setattr(C45Rules, "fit", lambda model, *cases: models.append(model) or fit(model, *cases))
    random = np.random.default_rng(0)
    levels = pl.DataFrame(random.integers(TOP + 1, size=(2000, 2)), schema=["Chat", "Forum"])
    levels = levels.with_columns(pl.Series(TIME_OF_DAY, random.choice([1, 3, None], 2000).tolist()))
    passes = (pl.col("Chat").is_between(2, 3) | (pl.col(TIME_OF_DAY) == 3) & (pl.col("Forum") > 0)).fill_null(
        False
    )
    cases = levels.with_columns(label=1 + passes, value=1 + passes, **{AMOUNT + "Chat": "Chat"})
    rules = learn(OUTCOME, cases, context(MINER, significance=1))
    assert "time of day=night" in [str(condition) for rule in rules.rules for condition in rule.conditions]
    np.testing.assert_array_equal(rules.covers(cases), models[0].covers(levels.cast(pl.Float64).to_numpy()))
