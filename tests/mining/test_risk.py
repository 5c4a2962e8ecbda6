import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from cohorts import ODD, are_probabilities, changed, institution, mined, rows, scrambled_future, shuffled_rows
from factories import InMemory, context, table
from sklearn.metrics import roc_auc_score

from lakb.mining.learning_graph.cuts import pools, training_days
from lakb.mining.learning_graph.quality import quality_by_group
from lakb.mining.miner import Outline
from lakb.mining.risk import MINER, model
from lakb.mining.risk.archive import archived, examples_of
from lakb.mining.risk.findings import DEADLINE, OUTCOME
from lakb.mining.risk.soft_targets import with_soft_targets
from lakb.records.findings import Skipped

QUICK = {"trainings": 1, "attributes": ("prior_education",)}
TABULAR = {"network_from": 10_000}


@pytest.fixture(scope="module")
def results():
    return mined(MINER, institution(), **QUICK)


def quality(results, demo):
    found = rows(results, "Enrolment").join(demo.truth, on=["run", "person"])
    return roc_auc_score(found["outcome"].is_in(["fail", "withdrawn"]), found["risk"])


def test_every_remaining_student_of_a_live_run_gets_a_risk_that_foretells_their_outcome(results):
    for run in institution().runs():
        if run.live:
            staying = run.students.filter(pl.col("withdrawn").is_null())["person"]
            assert table(results[run.id], "Enrolment")["person"].equals(staying)
            assert table(results[run.id], "CourseRun")["riskOf"].item() == OUTCOME
        else:
            assert isinstance(results[run.id], Skipped)
    assert quality(results, institution()) > 0.85
    assert "graph network" in table(results[None], "ModelCard")["modelKind"].item()


def test_nothing_after_the_date_and_no_order_of_rows_reaches_a_prediction(results):
    again = mined(MINER, shuffled_rows(scrambled_future(institution())), **QUICK)
    assert rows(again, "Enrolment").equals(rows(results, "Enrolment"))


def test_only_allowed_attributes_reach_a_prediction(results):
    def scrambled(*names):
        demo = changed(institution(), enrolments=lambda f: f.with_columns(pl.col(names).shuffle(1)))
        return rows(mined(MINER, demo, **QUICK), "Enrolment")

    assert scrambled("age_band", "region", "study_mode", "name").equals(rows(results, "Enrolment"))
    assert not scrambled("prior_education")["risk"].equals(rows(results, "Enrolment")["risk"])
    assert table(results[None], "ModelCard")["usesAttribute"].to_list() == [["prior_education"]]


def test_with_shuffled_outcomes_nobody_is_singled_out():
    demo = changed(institution(), enrolments=lambda f: f.with_columns(pl.col("outcome").shuffle(3)))
    found = mined(MINER, demo, **QUICK)
    assert rows(found, "Enrolment")["risk"].n_unique() == 1
    assert rows(found, "Enrolment")["mainReason"].is_null().all()
    assert rows(found, "CourseRun")["baseRateOnly"].all()
    assert model.NO_BETTER in found[None].notes


def test_reasons_quote_true_figures_and_keep_attributes_apart(results):
    found = rows(results, "Enrolment")
    public = pl.concat([found["mainReason"], found["furtherReason"].explode()]).drop_nulls()
    assert not public.str.contains("education|school|diploma|Enrolled|runs").any()
    assert found["backgroundReason"].explode().str.contains("Prior education: ").any()
    worrying = found.filter(pl.col("risk") >= 0.6)["mainReason"]
    assert (
        worrying.str.ends_with("raises the risk.").mean() > 0.9 and not worrying.str.contains("lowers").any()
    )

    run = next(run for run in institution().runs() if run.live)
    means = dict(run.submissions.group_by("person").agg(pl.mean("score")).iter_rows())
    quoted = found.filter(pl.col("mainReason").str.starts_with("Mean score"), run=run.id)
    assert len(quoted) > 5
    for person, reason in quoted.select("person", "mainReason").iter_rows():
        assert float(re.findall(r"[\d.]+", reason)[0]) == pytest.approx(means[person], abs=0.051)


def test_with_no_finished_run_it_learns_from_past_deadlines():
    demo = institution(terms=1)
    found = mined(MINER, demo)
    assert set(rows(found, "CourseRun")["riskOf"]) == {DEADLINE}
    assert table(found[None], "ModelCard")["trainedOn"].to_list() == [[run.id for run in demo.runs()]]
    assert quality(found, demo) > 0.85


def test_a_large_run_with_no_history_has_a_model_of_its_own():
    assert pools({"a": 40, "big": 300, "b": 12}) == [["big"], ["a", "b"]]


def test_with_no_past_deadline_either_there_is_no_probability():
    demo = institution(terms=1, courses=1)
    [result] = mined(MINER, replace(demo, as_of=demo.records.runs["start"][0])).values()
    assert "flags and no probability" in result.reason


def test_without_the_extra_the_tabular_models_run_and_say_so(monkeypatch):
    monkeypatch.setattr(model, "has_torch", lambda: False)
    found = mined(MINER, institution())
    assert "gcn extra is missing" in found[None].notes[0]
    assert "network" not in table(found[None], "ModelCard")["modelKind"].item()
    assert quality(found, institution()) > 0.85


def test_a_change_to_a_live_run_alone_trains_nothing():
    class Remembering(InMemory):
        def remember(self, label, runs, compute):
            asked.append((label, runs))
            return compute()

    asked, demo = [], institution()
    thinned = changed(
        demo, events=lambda f: f.filter((pl.col("time").dt.month() < 9) | (pl.col("time").dt.second() > 5))
    )
    for version in (demo, thinned):
        MINER.mine_across(Remembering(version.runs()), context(MINER, demo.settings, **TABULAR))
    assert asked[0] == asked[1]
    assert asked[0][1] == [run.id for run in demo.runs() if not run.live]


@pytest.mark.parametrize("case", ODD)
def test_odd_data_gives_probabilities_or_a_reason(case):
    options = QUICK if case in ("no events", "only enrolments", "one live student") else TABULAR
    found = mined(MINER, ODD[case](institution()), **options)
    assert are_probabilities(rows(found, "Enrolment")["risk"])
    assert all(result.reason for result in found.values() if isinstance(result, Skipped))


def test_soft_targets_keep_the_base_rate_and_never_label_a_held_out_student():
    demo = institution()
    past = [archived(run, [30], demo.settings) for run in demo.runs() if not run.live]
    seen, _ = model.by_folds(examples_of(past, ()))[0]
    for before, after in zip(seen, with_soft_targets(seen), strict=True):
        assert np.array_equal(before.known, after.known)
        assert np.nanmean(after.labels) == pytest.approx(np.nanmean(before.labels), abs=0.08)
        assert np.nanvar(after.labels) < np.nanvar(before.labels)


def test_finished_runs_are_cut_at_the_live_days_that_they_reached():
    finished = [Outline("long", "A", False, 200), Outline("short", "B", False, 50)]
    live = [Outline(str(day), "A", True, day) for day in (10, 55, 120)]
    assert training_days(finished, live) == {"long": [10, 55, 120], "short": [10, 50]}


def test_many_live_days_are_shared_out_with_a_courses_own_first():
    finished = [Outline(f"past {n}", str(n), False, 200) for n in range(20)]
    plan = training_days(finished, [Outline(f"live {n}", str(n), True, 3 * n) for n in range(20)])
    assert all(3 * n in plan[f"past {n}"] and len(plan[f"past {n}"]) == 3 for n in range(20))


def test_of_many_finished_runs_a_sample_is_cut_at_days_that_hold_all_week():
    finished = [Outline(f"past {n}", str(n), False, 200) for n in range(1000)]
    monday, *rest, next_monday = (
        training_days(finished, [Outline(str(n), str(n), True, 30 + n + night, night % 7) for n in range(20)])
        for night in range(8)
    )
    days = [day for own in monday.values() for day in own]
    assert (len(days), min(days), max(days)) == (400, 30, 55)
    assert all(plan == monday for plan in rest) and next_monday != monday


def test_quality_by_group_equals_scikit_learns():
    random = np.random.default_rng(0)
    labels = random.random(400) < 0.3
    cases = pl.DataFrame(
        {
            "person": np.arange(400).astype(str),
            "run": random.choice(["A", "B"], 400),
            "label": labels,
            "prediction": (0.3 * labels + 0.7 * random.random(400)).round(1),
            "clicks": random.integers(0, 9, 400) - labels,
            "attribute:mode": random.choice(["full", "part"], 400),
        }
    ).with_columns(day=5, modality=None)
    found = {(row["testedBy"], row["testedGroup"]): row for row in quality_by_group(cases, -1).to_dicts()}
    for key, part in {
        ("everyone", None): cases,
        ("attribute:mode", "part"): cases.filter(pl.col("attribute:mode") == "part"),
    }.items():
        assert found[key]["testAuc"] == pytest.approx(
            roc_auc_score(part["label"], part["prediction"]), abs=1e-4
        )
        assert found[key]["observedShare"] == pytest.approx(part["label"].mean(), abs=1e-4)
    assert found["band", "0.5"]["groupSize"] == (cases["prediction"] == 0.5).sum()
    runs = cases.partition_by("run")
    within = np.average(
        [roc_auc_score(run["label"], -run["clicks"]) for run in runs],
        weights=[run["label"].sum() * (~run["label"]).sum() for run in runs],
    )
    assert found["everyone", None]["clicksAuc"] == pytest.approx(within, abs=1e-4)


def test_loading_the_miners_imports_no_heavy_library():
    code = "import sys, lakb.mining.risk, lakb.mining.mastery; print({'torch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_built_demo_has_levels_classes_and_urgent_actions(demo_kb):
    risks = demo_kb.query("risk")
    assert (
        risks["level"] == np.select([risks["risk"] >= 0.6, risks["risk"] >= 0.4], ["high", "medium"], "low")
    ).all()
    levels = demo_kb.query(
        """PREFIX lakb: <https://w3id.org/lakb#>
        SELECT ?e ?class { VALUES ?class { lakb:AtRiskEnrolment lakb:PotentiallyAtRiskEnrolment
            lakb:NormallyEngagedEnrolment lakb:HighlyEngagedEnrolment } ?e a ?class }"""
    )
    assert levels["class"].nunique() == 4 and len(levels) == levels["e"].nunique()
    assert levels["class"].str.endswith("AtRiskEnrolment").sum() == (risks["level"] != "low").sum()

    urgent = demo_kb.query("actions").query("priority == 1")
    high = risks.query("level == 'high'")
    assert sorted(zip(urgent["run"], urgent["student"], strict=True)) == sorted(
        zip(high["run"], high["student"], strict=True)
    )
    assert urgent["reason"].str.match(r"Risk of failing or withdrawing: >?\d\d% \(class median \d+%\)").all()
    cards = demo_kb.query("model-cards")
    assert list(cards["miner"]) == ["risk", "mastery"] and (cards["auc"] > 0.8).all()
