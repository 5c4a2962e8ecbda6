import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from lakb.mining import kmeans as module
from lakb.mining.kmeans import centres, kmeans, lloyd, silhouette
from lakb.mining.miner import UnsupportedError


def blobs(size=20):
    planted = np.repeat([2, 0, 1], size)
    return np.random.default_rng(0).normal(planted[:, None] * 10, 1, (len(planted), 2)), planted


@pytest.mark.parametrize("seed", range(3))
def test_labels_rise_with_the_stated_quantity(seed):
    points, planted = blobs()
    assert (kmeans(points, 3, seed) == planted).all()
    assert (kmeans(points, 3, seed, order_by=-points[:, 0]) == 2 - planted).all()


def test_weights_count_as_repeated_rows():
    points, weights = np.array([[0.0], [4], [10]]), np.array([100, 100, 1])
    assert kmeans(points, 2, 0).tolist() == [0, 0, 1]
    labels = kmeans(points, 2, 0, weights=weights)
    assert labels.tolist() == [0, 1, 1]
    assert centres(points, labels, weights)[:, 0] == pytest.approx([0, 410 / 101])


@pytest.mark.parametrize("points", [np.ones((9, 2)), np.ones((1, 2)), np.ones((0, 2))])
def test_too_few_different_rows_are_unsupported(points):
    with pytest.raises(UnsupportedError, match="2 clusters"):
        kmeans(points, 2, 0)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6))
def test_row_order_changes_nothing_and_silhouettes_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    points, order = rng.integers(0, 5, (30, 2)), rng.permutation(30)
    clusterings = [kmeans(points, 3, 0), kmeans(points, 8, 0)]
    assert (kmeans(points[order], 3, 0) == clusterings[0][order]).all()
    expected = [silhouette_score(points, labels) for labels in clusterings]
    assert [silhouette(points, labels, 0) for labels in clusterings] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_lloyd_equals_scikit_learns_and_the_best_start_is_as_good(seed):
    random = np.random.default_rng(seed)
    points, weights = random.lognormal(size=(200, 4)), random.integers(1, 9, 200)
    theirs = KMeans(4, init=points[:4], n_init=1, tol=0).fit(points, sample_weight=weights)
    labels, means, error = lloyd(points, points[None, :4], weights)
    assert (labels == theirs.labels_).all()
    assert (means, error) == (pytest.approx(theirs.cluster_centers_), pytest.approx(theirs.inertia_))

    labels = kmeans(points, 4, seed)
    error = ((points - centres(points, labels)[labels]) ** 2).sum()
    assert error < 1.03 * KMeans(4, n_init=10, random_state=seed).fit(points).inertia_


def test_a_large_run_is_sampled_the_same_in_any_order(monkeypatch):
    monkeypatch.setattr(module, "SILHOUETTE_SAMPLE", 300)
    points, planted = blobs(300)
    sampled = silhouette(points, planted, 0)
    assert 1e-9 < abs(sampled - silhouette_score(points, planted)) < 0.01
    assert silhouette(points[::-1], planted[::-1], 0) == sampled
