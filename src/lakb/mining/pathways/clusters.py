"""Clusters of sessions, by k-means on their numbers of distinct resources and of transitions."""

import numpy as np
import polars as pl

from lakb.mining.kmeans import centres, kmeans

FEATURES = ("resources", "transitions")
MOST_CLUSTERS = 10
STARTS = 5


def cluster(
    sessions: pl.DataFrame, count: int | None, elbow: float, minimum: int, seed: int
) -> tuple[pl.DataFrame, dict[int, float]]:
    """Sessions with their `cluster`, from 1 by rising length, and the variance explained by each k tried."""
    # Few pairs of the two features occur, so k-means runs on the distinct pairs, weighted by their counts.
    pairs = sessions.group_by(FEATURES).agg(pl.len(), pl.col("person").unique()).sort(FEATURES)
    points, weights = pairs.select(FEATURES).to_numpy().astype(float), pairs["len"].to_numpy()

    def error(labels: np.ndarray) -> float:
        return float(weights @ ((points - centres(points, labels, weights)[labels]) ** 2).sum(axis=1))

    labels = np.zeros(len(points), dtype=np.int64)
    total, explained = error(labels), {1: 0.0}
    for k in range(2, min(count or MOST_CLUSTERS, len(points)) + 1):
        finer = kmeans(points, k, seed, weights=weights, starts=STARTS)
        explained[k] = 1 - error(finer) / total
        if not count and explained[k] - explained[k - 1] < elbow:
            break
        labels = finer

    pairs = pairs.with_columns(cluster=_merge_small(labels, pairs["person"], minimum) + 1)
    return sessions.join(pairs.select(*FEATURES, "cluster"), on=FEATURES, maintain_order="left"), explained


def _merge_small(labels: np.ndarray, people: pl.Series, minimum: int) -> np.ndarray:
    """Join each cluster of too few people to the next shorter one, so that none describes an individual."""
    for label in range(labels.max(), -1, -1):
        if people.filter(labels == label).explode().n_unique() < minimum:
            labels = labels - (labels >= max(label, 1))
    return labels
