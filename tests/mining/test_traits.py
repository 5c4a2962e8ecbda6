from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from factor_analyzer import Rotator, calculate_bartlett_sphericity, calculate_kmo
from factories import at, context, make_run, on, table
from polars.testing import assert_frame_equal
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from lakb.demo import generate
from lakb.mining import network, pathways
from lakb.mining.miner import UnsupportedError
from lakb.mining.traits import MINER, variables
from lakb.mining.traits.components import component_scores, parallel_analysis, principal_components
from lakb.mining.traits.groups import OUTLIER, learner_groups
from lakb.mining.weeks import whole_weeks
from lakb.settings import Settings

PLANTED = {"networkPosition": "network", "academicPerformance": "academic", "onlinePresence": "presence"}


def mine(run):
    earlier = {"network": network.MINER.mine(run, context(network.MINER))} if len(run.posts) else {}
    return MINER.mine(whole_weeks(run, Settings()), context(MINER, earlier=earlier))


def students(findings):
    return pl.concat((table.rows for table in findings.tables if table.of == "Enrolment"), how="align")


def three_factors(seed):
    random = np.random.default_rng(seed)
    mixing = np.kron(np.eye(3), np.ones(4)) + random.normal(0, 0.25, (3, 12))
    return random.normal(size=(300, 3)) @ mixing + random.normal(0, 0.7, (300, 12))


@pytest.mark.parametrize("seed", range(4))
def test_suitability_and_loadings_equal_factor_analyzer(seed):
    observed = three_factors(seed)
    found = principal_components(observed, 0.01, 0)
    assert found.kmo == pytest.approx(calculate_kmo(observed)[1])
    assert found.chi_square == pytest.approx(calculate_bartlett_sphericity(observed)[0])

    pca = PCA(3).fit((observed - observed.mean(axis=0)) / observed.std(axis=0, ddof=1))
    unrotated = pca.components_.T * np.sqrt(pca.explained_variance_)
    expected = Rotator("varimax", tol=1e-14, max_iter=5000).fit_transform(unrotated)
    expected = expected[:, np.argsort(-(expected**2).sum(axis=0))]
    assert found.loadings == pytest.approx(expected * np.sign(expected.sum(axis=0)), abs=1e-5)
    assert np.cov(found.scores.T, ddof=0) == pytest.approx(np.eye(3), abs=1e-9)


def test_bartletts_p_value_equals_factor_analyzer():
    random = np.random.default_rng(0)
    observed = random.normal(size=(200, 5)) + random.normal(0, 0.45, (200, 1))
    expected = calculate_bartlett_sphericity(observed)[1]
    assert principal_components(observed, 0.01, 0).p_value == pytest.approx(expected, rel=1e-6, abs=0)


def test_repeated_and_constant_variables_are_left_out():
    observed = three_factors(0)
    padded = np.column_stack([observed, 3 * observed[:, 0], observed[:, 1] + observed[:, 2], np.ones(300)])
    found, plain = (principal_components(matrix, 0.01, 0) for matrix in (padded, observed))
    assert found.used == list(range(12))
    assert found.kmo == pytest.approx(plain.kmo)


def test_parallel_analysis_equals_drawing_the_noise():
    noise = np.random.default_rng(1).normal(size=(2000, 8, 120))
    expected = np.quantile([np.linalg.eigvalsh(np.corrcoef(draw)) for draw in noise], 0.95, axis=0)[::-1]
    assert parallel_analysis(120, 8, 0.05, 0) == pytest.approx(expected, abs=0.03)


def test_noise_gives_components_no_more_often_than_the_significance_allows():
    claimed = 0
    for seed in range(200):
        try:
            principal_components(np.random.default_rng(seed).normal(size=(150, 10)), 0.01, 0)
            claimed += 1
        except UnsupportedError:
            pass
    assert claimed <= 2


@pytest.mark.parametrize("seed", range(5))
def test_a_run_of_random_posts_scores_and_views_has_no_components(seed):
    random = np.random.default_rng(seed)

    def drawn(rows, values):
        return random.integers(values, size=rows).astype(str)

    run = make_run(
        posts={"thread": drawn(600, 150), "person": drawn(600, 200)},
        events={"person": drawn(9000, 200), "time": [at(int(day)) for day in random.integers(60, size=9000)]},
        submissions={
            "person": np.repeat(np.arange(200), 6).astype(str),
            "assessment": list("abcdef") * 200,
            "score": random.uniform(0, 100, 1200),
        },
    )
    with pytest.raises(UnsupportedError, match="noise"):
        mine(run)


def test_the_demos_planted_factors_and_groups_are_recovered():
    demo = generate(seed=0)
    for run in demo.runs():
        findings = mine(run)
        traits = table(findings, "TraitComponent")["trait"]
        assert sorted(traits) == ["AcademicPerformance", "NetworkPosition", "OnlinePresence"]
        rows = students(findings).join(demo.truth.filter(run=run.id), on="person")
        for found, planted in PLANTED.items():
            assert rows[found].count() > 0.9 * len(rows)
            assert rows.select(pl.corr(found, planted)).item() > 0.7
        assert adjusted_rand_score(rows["kind"], rows["inLearnerGroup"].fill_null("outlier")) >= 0.8


def test_a_super_poster_is_an_outlier_and_no_group_is_too_small():
    random = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [4, 0], [0, 4], [-2.5, -2.5]], [50, 40, 30, 6], axis=0)
    scores = np.vstack([centres + random.normal(0, 0.4, centres.shape), [[15, 15]]])
    labels = learner_groups(scores, most=8, minimum=10, seed=0).labels
    assert np.flatnonzero(labels == OUTLIER).tolist() == [126]
    assert sorted(np.bincount(labels[:-1])) == [30, 40, 56]


def test_an_outlier_is_found_in_a_run_too_large_for_one_tree():
    random = np.random.default_rng(0)
    scores = np.vstack([random.normal(0, 0.3, (30_000, 2)) + random.choice([-1, 1], (30_000, 1)), [[9, -9]]])
    assert learner_groups(scores, most=4, minimum=10, seed=0).labels[-1] == OUTLIER


def test_missing_work_scores_0_only_if_it_was_owed_and_most_of_the_class_handed_it_in():
    kinds = {"due": (10, 50), "coming": (90, 50), "practice": (10, 0), "seldom done": (10, 50)}
    marked = [f"marked {n}" for n in range(4)]
    run = make_run(
        events=[{"person": "missed", "time": at(60)}],
        enrolments=[{"person": "excused"}, {"person": "joined late", "enrolled": on(11)}],
        assessments=[{"assessment": name, "due": on(day), "weight": w} for name, (day, w) in kinds.items()],
        deadlines=[{"person": "excused", "assessment": "due", "excused": True}],
        submissions=[{"person": "unmarked", "assessment": "due", "submitted": at(9)}]
        + [
            {"person": person, "assessment": name, "score": 70}
            for name in kinds
            for person in marked[: 2 if name == "seldom done" else 4]
        ],
    )
    people = run.students.select("person")
    known = {
        variable.name: {
            person: value
            for person, value in zip(people["person"], variable.values, strict=True)
            if value >= 0
        }
        for variable in variables.scores(run, people)
    }
    assert known == {
        "score on due": dict.fromkeys(marked, 70) | {"missed": 0},
        "score on coming": dict.fromkeys(marked, 70),
        "score on seldom done": dict.fromkeys(marked[:2], 70),
    }


def test_scores_come_from_known_values_alone():
    loadings = np.kron(np.eye(2), np.full((4, 1), 0.9))
    known = np.array([[1] * 8, [1, 1, 0, 0, 1, 1, 1, 1], [1, 0, 0, 0, 1, 1, 1, 1], [0] * 8], dtype=bool)
    standard = np.where(known, loadings @ [2, -1], 0)
    expected = [[2, -1], [2, -1], [np.nan, -1], [np.nan, np.nan]]
    np.testing.assert_allclose(component_scores(standard, known, loadings), expected)


@pytest.mark.parametrize(("run_id", "marked"), [("BBB-2014J", False), ("FFF-2014J", True)])
def test_nothing_is_said_of_marks_that_a_student_or_most_of_a_group_lacks(oulad, run_id, marked):
    run = oulad.load(run_id, date(2014, 11, 26))
    findings = mine(run)
    has_mark = pl.col("person").is_in(run.submissions.drop_nulls("score")["person"].implode())
    members = students(findings).with_columns(has_mark=has_mark)
    assert not any(row.get("academicPerformance") is not None for row in members.filter(~has_mark).to_dicts())

    groups = table(findings, "LearnerGroup")
    members = members.join(groups, left_on="inLearnerGroup", right_on="id")
    said_to_have_marks = members.filter(
        pl.col("meanMark").is_not_null() | (pl.col("markLevel") == "HighLevel")
    )
    shares = said_to_have_marks.group_by("inLearnerGroup").agg(pl.mean("has_mark"))["has_mark"]
    assert (shares > 0.5).all()
    assert members.filter("typicalOfGroup", markLevel="HighLevel")["has_mark"].all()
    assert (len(shares) > 0) == marked


def test_a_trait_that_splits_into_two_components_is_scored_from_both():
    random = np.random.default_rng(0)
    skills = random.normal(size=(200, 2))
    marks = 50 + 8 * skills[:, [0, 0, 0, 0, 1, 1, 1]] + random.normal(0, 3, (200, 7))
    submissions = [
        {"person": f"s{row:03}", "assessment": f"a{column}", "score": float(mark)}
        for (row, column), mark in np.ndenumerate(marks)
    ]
    findings = mine(make_run(submissions=submissions))
    scores = students(findings).sort("person")["academicPerformance"]
    assert findings.measures["components"] == 2
    assert np.corrcoef(scores, marks.mean(axis=1))[0, 1] > 0.98
    assert scores.std() == pytest.approx(1, abs=0.02)


def test_row_order_does_not_matter():
    run = generate(seed=1, courses=1, terms=1).runs()[0]
    backwards = replace(run, events=run.events.reverse())
    for ours, theirs in zip(mine(run).tables, mine(backwards).tables, strict=True):
        assert_frame_equal(ours.rows, theirs.rows, check_exact=True)


def test_without_posts_it_runs_on_grades_and_presence_and_says_so(oulad):
    run = oulad.load("AAA-2013J", on(0))
    assert "no forum posts" in network.MINER.unmet(run)
    assert "no time of day" in pathways.MINER.unmet(run)
    findings = mine(run)
    assert findings.notes == ["No forum network, so no network measures."]
    assert set(table(findings, "TraitComponent")["trait"]) == {"AcademicPerformance", "OnlinePresence"}
    assert set(table(findings, "LearnerGroup")["forumLevel"]) == {"UnmeasuredLevel"}


def test_a_class_of_forty_gets_components_from_as_many_variables_as_it_can_bear():
    findings = mine(generate(students=40, courses=1, terms=2).runs()[0])
    assert "too few for every variable" in findings.notes[0]
    assert "AcademicPerformance" in table(findings, "TraitComponent")["trait"]


def test_presence_can_be_forum_views_alone_as_in_the_paper():
    clicks = {"forum": np.arange(30) * 5, "page": np.arange(30)[::-1] * 50}
    events = [
        {"person": f"s{n:02}", "activity": activity, "time": at(day), "count": int(count)}
        for activity, counts in clicks.items()
        for n, count in enumerate(counts)
        for day in (1, 8, 15, 22)
    ]
    jitter = np.random.default_rng(0).integers(1, 9, len(events))
    run = make_run(events=pl.DataFrame(events).with_columns(pl.col("count") + jitter))
    for views, sign in (("all", -1), ("forum", 1)):
        presence = students(MINER.mine(run, context(MINER, views=views)))["onlinePresence"]
        assert sign * np.corrcoef(presence, clicks["forum"])[0, 1] > 0.9


def test_a_tiny_run_is_skipped():
    with pytest.raises(UnsupportedError, match="this run has 3"):
        mine(make_run(events=[{"person": person, "time": at(1)} for person in "abc"]))


def test_a_withdrawal_with_no_date_is_left_out_like_any_other():
    run = generate(seed=1, courses=1, terms=2).runs()[0]
    undated = replace(run, enrolments=run.enrolments.with_columns(withdrawn=pl.lit(None, pl.Date)))
    assert run.students["withdrawn"].count() > 0
    assert_frame_equal(students(mine(undated)), students(mine(run)))
