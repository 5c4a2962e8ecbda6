from datetime import timedelta

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.decomposition import PCA, FastICA
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import scale

from lakb.demo import generate
from lakb.demo.students import STYLES
from lakb.errors import LakbError
from lakb.mining.kmeans import kmeans
from lakb.records import cut


@pytest.fixture(scope="module")
def demo():
    return generate()


@pytest.fixture(scope="module")
def runs(demo):
    return {run.id: (run, demo.truth.filter(run=run.id).sort("person")) for run in demo.runs()}


def matrix(run, rows, column, value):
    wide = rows.pivot(column, index="person", values=value, aggregate_function="sum", sort_columns=True)
    joined = run.students.select("person").join(wide, on="person", how="left", maintain_order="left")
    return joined.drop("person").fill_null(0).to_numpy()


def forum(run):
    posters = run.posts.select("thread", "person").unique()
    pairs = posters.join(posters, on="thread").filter(pl.col("person") < pl.col("person_right"))
    return nx.Graph(pairs.select("person", "person_right").rows())


def test_the_seed_decides_everything(demo):
    for (_, first), (_, second) in zip(demo.records, generate().records, strict=True):
        assert_frame_equal(first, second)
    assert not generate(1, courses=1).truth.equals(generate(2, courses=1).truth)


def test_live_and_finished_runs_share_students(demo, runs):
    assert sorted(run.day for run, _ in runs.values() if run.live) == [37, 44, 58]
    assert [len(run.students) for run, _ in runs.values()] == [150] * 6
    repeaters = demo.records.enrolments.filter(prior_attempts="1")["person"]
    earlier = demo.truth.filter(pl.col("person").is_in(repeaters.implode())).group_by("person").len()
    assert len(repeaters) > 10 and earlier["len"].min() >= 2


def test_each_student_has_a_tutor_and_some_tutors_have_two_courses(runs):
    caseloads = [run.students["tutor"] for run, _ in runs.values() if run.live]
    assert [tutors.value_counts()["count"].to_list() for tutors in caseloads] == [[50] * 3] * 3
    assert set(pl.concat(caseloads)) == {f"tutor-{number}" for number in range(1, 8)}


def test_the_future_is_given_only_on_request():
    now, later = (generate(courses=1, terms=1, future=future) for future in (False, True))
    assert now.records.events["time"].max().date() == now.as_of
    assert now.records.enrolments["outcome"].is_null().all()
    ended = cut(later.records, later.as_of + timedelta(days=100), later.settings)
    assert_frame_equal(ended.students.select("person", "outcome"), now.truth.select("person", "outcome"))
    assert_frame_equal(later.runs()[0].events, now.runs()[0].events)


def test_the_planted_groups_can_be_recovered_in_every_run(runs):
    for run, truth in runs.values():
        graph = forum(run)
        measures = dict(graph.degree), nx.pagerank(graph), nx.eigenvector_centrality(graph, 1000)
        network = [[measure.get(person, 0) for measure in measures] for person in truth["person"]]
        marks = matrix(run, run.submissions.drop_nulls("score"), "assessment", "score")
        features = scale(np.hstack([network, marks, matrix(run, run.events, "activity", "count")]))
        scores = PCA(3, whiten=True).fit_transform(features)
        assert adjusted_rand_score(truth["kind"], kmeans(scores, 5, 0)) >= 0.8, run.id


def test_the_planted_styles_can_be_recovered_in_every_run(runs):
    for run, truth in runs.values():
        classes = run.events.with_columns(pl.col("activity").replace(["video", "reading"], "page"))
        counts = scale(matrix(run, classes, "activity", "count"))
        starts = (FastICA(4, random_state=seed, max_iter=2000).fit_transform(counts) for seed in range(5))
        sources = min(starts, key=lambda sources: (sources**4).sum())
        match = np.corrcoef(truth.select(STYLES).to_numpy().T, sources.T)[:3, 3:]
        assert abs(match).max(axis=1).min() > 0.8, run.id


def test_planted_troubles_show_in_every_live_run(runs):
    for run, truth in (pair for pair in runs.values() if pair[0].live):
        seen = truth.join(run.events.group_by("person").agg(pl.max("day")), on="person", how="left")
        assert seen.filter("never_starts")["day"].is_null().unique().to_list() == [True]
        assert seen.filter("goes_quiet")["day"].max() < run.day - 14
        assert not set(truth.filter("isolated")["person"]) & set(run.posts["person"])
        recent = run.events.filter(pl.col("day") > run.day - 14).join(truth.filter("shrinks"), on="person")
        assert set(recent.group_by("person", "day").len()["len"]) == {1}


def test_one_forum_centres_on_its_tutor_and_one_does_not(runs):
    for run, centred in (("HIST101-2025-03", True), ("STAT101-2025-03", False)):
        degrees = dict(forum(runs[run][0]).degree)
        assert max(degrees, key=degrees.get).startswith("t-") == centred


def test_failure_is_foreseeable_but_not_certain(demo):
    passed = demo.truth["outcome"].is_in(["pass", "distinction"])
    assert 0.8 < roc_auc_score(passed, demo.truth["academic"]) < 0.97


@pytest.mark.parametrize("students", [1, 3, 25])
def test_tiny_institutions(students):
    assert len(generate(students=students, courses=4, terms=2).truth) == 8 * students


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(LakbError, match="50,000"):
        generate(students=50_001)
