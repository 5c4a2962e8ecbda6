"""K-means and silhouettes that do not depend on the order of the rows.

They are written in numpy because, on a class of 40, scikit-learn spends most of its time checking its input.
"""

import numpy as np

from lakb.mining.miner import UnsupportedError

SILHOUETTE_SAMPLE = 10_000
ROWS_AT_ONCE = 200
"""The rows whose distances to all others are held at one time."""
MOST_STEPS = 300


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
    rows = _canonical_order(points, weights)
    ordered = np.asarray(points[rows], dtype=float)
    if (different := 1 + np.diff(ordered, axis=0).any(axis=1).sum()) < k:
        raise UnsupportedError(
            f"The students behave in only {different} different ways, too few for {k} clusters."
        )
    cases = np.ones(len(rows)) if weights is None else weights[rows]
    labels = np.empty(len(rows), dtype=np.int64)
    labels[rows] = lloyd(ordered, _plus_plus(ordered, k, cases, starts, seed), cases)[0]
    quantity = points.sum(axis=1) if order_by is None else order_by
    means = centres(quantity[:, None], labels, weights)[:, 0]
    return means.round(9).argsort(kind="stable").argsort()[labels]


def lloyd(
    points: np.ndarray, starts: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Lloyd's algorithm from several starts at once. Of the best: each row's cluster, the centres, the squared error.

    Args:
        points: A row of floats for each case.
        starts: Starts by clusters by columns: the first centres. One that no case is nearest to stays in place.
        weights: How many cases each row stands for.
    """
    cases = np.ones(len(points)) if weights is None else weights
    means, numbers = starts.astype(float), np.arange(starts.shape[1])[:, None]
    labels, moving = np.full((len(starts), len(points)), -1), np.arange(len(starts))
    for _ in range(MOST_STEPS):
        nearest = _squared_distances(means[moving], points).argmin(axis=1)
        changed = (nearest != labels[moving]).any(axis=1)
        labels[moving], moving = nearest, moving[changed]
        if not len(moving):
            break
        members = (labels[moving, None] == numbers) * cases
        sizes = members.sum(axis=2, keepdims=True)
        means[moving] = np.divide(members @ points, sizes, out=means[moving], where=sizes > 0)
    errors = _squared_distances(means, points).min(axis=1) @ cases
    best = (errors <= errors.min() * (1 + 1e-9)).argmax()
    return labels[best], means[best], float(errors[best])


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
    rows = _canonical_order(points)
    if len(rows) > SILHOUETTE_SAMPLE:
        rows = np.random.default_rng(seed).choice(rows, SILHOUETTE_SAMPLE, replace=False)
    _, own, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(rows):
        return 0.0
    sample, members = points[rows].astype(float), np.eye(len(sizes))[own]
    totals = np.vstack(
        [
            np.sqrt(_squared_distances(sample[first : first + ROWS_AT_ONCE], sample)) @ members
            for first in range(0, len(rows), ROWS_AT_ONCE)
        ]
    )
    within = (totals * members).sum(axis=1) / (sizes[own] - 1).clip(1)
    between = np.where(members, np.inf, totals / sizes).min(axis=1)
    widths = (between - within) / np.maximum(within, between).clip(1e-300)
    return float(np.mean(widths * (sizes[own] > 1)))


def _plus_plus(points: np.ndarray, k: int, cases: np.ndarray, starts: int, seed: int) -> np.ndarray:
    """Starts by clusters by columns, by greedy k-means++: each centre is the best of a few distant points."""
    random, each = np.random.default_rng(seed), np.arange(starts)
    chosen, nearest = [], np.full((starts, len(points)), np.inf)
    chances = np.tile(cases, (starts, 1))
    for number in range(k):
        bounds = chances.cumsum(axis=1)
        draws = random.random((starts, 2 + int(np.log(k)) if number else 1)) * bounds[:, -1:]
        candidates = points[(bounds[:, None, :-1] <= draws[:, :, None]).sum(axis=2)]
        distances = np.minimum(nearest[:, None], _squared_distances(candidates, points))
        best = (distances @ cases).argmin(axis=1)
        chosen.append(candidates[each, best])
        nearest = distances[each, best]
        chances = nearest * cases
    return np.stack(chosen, axis=1)


def _squared_distances(sources: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each row of `sources`, or of each matrix in it, to each of the `points`."""
    distances = sources @ (-2 * points.T)
    distances += np.einsum("...i,...i", sources, sources)[..., None]
    distances += np.einsum("ij,ij->i", points, points)
    return distances.clip(0, out=distances)


def _canonical_order(points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.lexsort(points.T if weights is None else np.vstack([weights, points.T]))
