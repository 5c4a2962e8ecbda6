import numpy as np
import polars as pl
import pytest
import skfuzzy
from activity import mine, rows, run_of
from sklearn.metrics import adjusted_rand_score

from lakb.mining.clusters.describing import describe
from lakb.mining.clusters.fuzzy import c_means, memberships, partition_coefficient, partition_entropy
from lakb.settings import Settings


def blobs(sizes, seed=0):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return truth, random.uniform(80, 300, (len(sizes), 10))[truth] + random.normal(0, 10, (len(truth), 10))


@pytest.mark.parametrize("fuzziness", [1.3, 2])
@pytest.mark.parametrize("clusters", [2, 5])
def test_c_means_agrees_with_scikit_fuzzy_from_the_same_start(clusters, fuzziness):
    points = np.random.default_rng(clusters).exponential(size=(300, 3))
    start = points[:clusters] + 0.1
    ours = c_means(points, start, fuzziness, tolerance=1e-11, steps=5000)
    theirs, shares, *_, coefficient = skfuzzy.cmeans(
        points.T, clusters, fuzziness, 1e-11, 5000, init=memberships(points, start, fuzziness).T
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_allclose(memberships(points, ours, fuzziness), shares.T, atol=1e-6)
    assert partition_coefficient(shares.T) == pytest.approx(coefficient)


def test_partition_entropy_runs_from_zero_to_the_log_of_the_number():
    assert partition_entropy(np.eye(4)) == 0
    assert partition_entropy(np.full((3, 4), 0.25)) == pytest.approx(np.log(4))


@pytest.mark.parametrize(
    "sizes", [[50] * 2, [50] * 3, [400, 100, 30, 20], [40] * 7, [60] * 12, [2000] * 5], ids=len
)
@pytest.mark.parametrize("seed", range(3))
def test_the_planted_clusters_are_found(sizes, seed):
    truth, counts = blobs(sizes, seed)
    findings = mine("clusters", [run_of(counts)], Settings(seed=seed))["R"]
    assert findings.measures["clusters"] == len(sizes)
    assert adjusted_rand_score(truth, rows(findings, "Enrolment")["inCluster"]) == 1
    assert not findings.notes


def test_one_cloud_is_called_a_continuum_and_keeps_second_memberships():
    findings = mine("clusters", [run_of(blobs([600])[1])])["R"]
    assert "continuum" in findings.notes[0]
    partly = rows(findings, "Enrolment").drop_nulls("partlyInCluster")
    assert len(partly) > 50
    assert (partly["membership"] >= partly["partMembership"]).all()
    assert (partly["inCluster"] != partly["partlyInCluster"]).all()


def test_clusters_are_numbered_by_activity_and_carry_their_results():
    counts = np.repeat([[90, 80], [10, 20]], [40, 20], axis=0) + np.random.default_rng(0).integers(
        5, size=(60, 2)
    )
    outcomes = ["pass"] * 30 + ["fail"] * 25 + ["distinction"] * 5
    clusters = rows(mine("clusters", [run_of(counts, outcome=outcomes)])["R"], "BehaviourCluster")
    assert clusters.select("clusterNumber", "groupSize", "clusterPassRate").rows() == [
        (1, 20, 0.25),
        (2, 40, 0.75),
    ]


def test_no_cluster_is_smaller_than_the_minimum():
    findings = mine("clusters", [run_of(blobs([100, 100, 3])[1])])["R"]
    assert rows(findings, "BehaviourCluster")["groupSize"].min() >= 10
    assert rows(findings, "Enrolment")["inCluster"].value_counts()["count"].min() >= 10


def test_a_description_finds_the_conjunction_and_says_how_well_it_fits():
    levels = pl.DataFrame(
        np.random.default_rng(0).integers(5, size=(500, 3)), schema=["Chat", "Forum", "News"]
    )
    fits = ((levels["Chat"] >= 3) & (levels["Forum"] <= 1)).to_numpy()
    members = fits.copy()
    members[np.flatnonzero(fits)[:2]], members[np.flatnonzero(~fits)[:4]] = False, True
    [description] = describe(levels, [members], 10)
    assert set(map(str, description.conditions)) == {"chat>=usual", "forum<=rare"}
    assert description.precision == pytest.approx((fits.sum() - 2) / fits.sum())
    assert description.coverage == pytest.approx((fits.sum() - 2) / members.sum())


def test_a_stratum_is_clustered_without_the_differences_between_its_runs():
    counts = blobs([30, 30, 30])[1]
    found = mine("clusters", [run_of(counts, run="A"), run_of(counts + 1000, run="B")])[None]
    assert rows(found, "BehaviourCluster")["groupSize"].to_list() == [60, 60, 60]


def test_only_distinct_clusters_describe_their_members():
    for sizes, described in (([600], False), ([70, 30, 20], True)):
        found = rows(mine("clusters", [run_of(blobs(sizes)[1])])["R"], "BehaviourCluster")
        assert set(found["describesMembers"]) == {described}


def test_a_few_withdrawals_give_no_pass_rate():
    run = run_of(blobs([60, 60])[1], outcome=["withdrawn", None, None, None] * 30)
    assert rows(mine("clusters", [run])["R"], "BehaviourCluster")["clusterPassRate"].count() == 0
