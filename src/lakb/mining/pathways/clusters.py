"""Clusters of sessions, by k-means on their numbers of distinct resources and of transitions."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lakb.mining.kmeans import lloyd

MOST_CLUSTERS = 10
MOST_BOUNDARIES = 300


def cluster(
    sessions: pl.DataFrame, count: int | None, elbow: float, minimum: int
) -> tuple[np.ndarray, dict[int, float]]:
    """Each session's cluster, from 1 by rising length, and the variance explained by each k that was tried.

    Args:
        sessions: A row for each, with the numbers of its `person`, its `resources` and its `transitions`.
        count: The number of clusters, or None for the elbow.
        elbow: The share of the variance that one more cluster must explain.
        minimum: The fewest people in a cluster.
    """
    person, resources, transitions = (
        sessions[name].to_numpy().astype(np.int64) for name in ("person", "resources", "transitions")
    )
    # Few pairs of the two features occur, so k-means runs on the distinct pairs, weighted by their counts.
    by_length = (resources + transitions) * (resources.max() + 1) + resources
    _, first, pair, weights = np.unique(by_length, return_index=True, return_inverse=True, return_counts=True)
    points = np.column_stack([resources[first], transitions[first]]).astype(float)

    total = weights @ ((points - weights @ points / weights.sum()) ** 2).sum(axis=1)
    labels, explained = np.zeros(len(points), dtype=np.int64), {1: 0.0}
    for starts in _starts(points, weights, count or MOST_CLUSTERS):
        finer, centres, error = lloyd(points, starts[None], weights)
        k = len(starts)
        explained[k] = float(1 - error / total)
        if not count and explained[k] - explained[k - 1] < elbow:
            break
        labels = centres.sum(axis=1).argsort().argsort()[finer]
    return _merge_small(labels[pair], person, minimum) + 1, explained


def _starts(points: np.ndarray, weights: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """For 2 to `most` clusters, the centres of the best split of the ordered `points` into ranges.

    Dynamic programming finds it exactly (Fisher 1958). Both features rise with a session's length, so it is
    close to the best clustering, and no random restarts are needed.
    """
    boundaries = np.linspace(0, len(points), min(len(points), MOST_BOUNDARIES) + 1).round().astype(int)
    terms = np.vstack([np.zeros(3), np.column_stack([weights, points * weights[:, None]])])
    sums = terms.cumsum(axis=0)[boundaries].T
    size, *totals = sums[:, None, :] - sums[:, :, None]
    # The least squared error is the greatest sum of these, over the ranges from one boundary to a later one.
    gain = np.where(size > 0, (totals[0] ** 2 + totals[1] ** 2) / size.clip(1), -np.inf)
    best, previous = gain[0], []
    for _ in range(2, min(most, len(boundaries) - 1) + 1):
        options = best[:, None] + gain
        best = options.max(axis=0)
        previous.append(options.argmax(axis=0))
        cuts = [len(boundaries) - 1]
        for choice in reversed(previous):
            cuts.append(choice[cuts[-1]])
        ranges = np.diff(sums[:, [0, *reversed(cuts)]])
        yield (ranges[1:] / ranges[0]).T


def _merge_small(labels: np.ndarray, person: np.ndarray, minimum: int) -> np.ndarray:
    """Join each cluster of too few people to the next shorter one, so that none describes an individual."""
    for label in range(labels.max(), -1, -1):
        if np.count_nonzero(np.bincount(person[labels == label])) < minimum:
            labels = labels - (labels >= max(label, 1))
    return labels
