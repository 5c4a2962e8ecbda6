"""K-means and silhouettes from scikit-learn, made independent of the order of the rows."""

import numpy as np

from lakb.mining.miner import UnsupportedError

SILHOUETTE_SAMPLE = 10_000
WORKING_MEMORY = 16
"""Megabytes of distances that scikit-learn may hold at once. Its default is 1,024."""


def kmeans(
    points: np.ndarray,
    k: int,
    seed: int,
    order_by: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    starts: int = 10,
) -> np.ndarray:
    """Each row's cluster, from 0 to k - 1, numbered so that a label means the same in every build.

    Args:
        points: A row for each case.
        k: The number of clusters.
        seed: Seeds the k-means++ starts.
        order_by: A value for each row. Labels rise with the clusters' mean of it. By default, the row's sum.
        weights: How many cases each row stands for.
        starts: The number of starts, of which the best is kept.
    """
    from scipy.stats import rankdata
    from sklearn.cluster import KMeans

    rows = _canonical_order(points, weights)
    ordered = np.asarray(points[rows], dtype=float)
    if 1 + np.diff(ordered, axis=0).any(axis=1).sum() < k:
        raise UnsupportedError(f"There are too few different cases for {k} clusters. Add more activity.")
    model = KMeans(k, n_init=starts, random_state=seed)
    labels = np.empty(len(rows), dtype=np.int64)
    labels[rows] = model.fit_predict(ordered, sample_weight=None if weights is None else weights[rows])
    quantity = points.sum(axis=1) if order_by is None else order_by
    means = centres(quantity[:, None], labels, weights)[:, 0]
    return rankdata(means.round(9), "ordinal").astype(np.int64)[labels] - 1


def centres(points: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean of each cluster, as a row. `labels` and `weights` are as for `kmeans`."""
    cases = np.ones(len(points)) if weights is None else weights
    sums = np.column_stack([np.bincount(labels, column * cases) for column in points.T])
    return sums / np.bincount(labels, cases)[:, None]


def silhouette(points: np.ndarray, labels: np.ndarray, seed: int) -> float:
    """The mean silhouette coefficient, or 0 where it is undefined.

    Args:
        points: A row for each case.
        labels: Each row's cluster.
        seed: Draws the sample that is used if there are more than `SILHOUETTE_SAMPLE` rows.
    """
    from sklearn import config_context
    from sklearn.metrics import silhouette_score

    rows = _canonical_order(points)
    if len(rows) > SILHOUETTE_SAMPLE:
        rows = np.random.default_rng(seed).choice(rows, SILHOUETTE_SAMPLE, replace=False)
    if not 1 < len(np.unique(labels[rows])) < len(rows):
        return 0.0
    with config_context(working_memory=WORKING_MEMORY):
        return float(silhouette_score(points[rows].astype(float), labels[rows]))


def _canonical_order(points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.lexsort(points.T if weights is None else np.vstack([weights, points.T]))
