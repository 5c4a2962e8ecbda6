"""Engagement levels: k-means on the paper's features, with k chosen by the silhouette."""

from collections import Counter

import numpy as np
import polars as pl

from lakb.mining.kmeans import centres, kmeans, silhouette
from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.scaling import standardise
from lakb.records.findings import Table

LEVELS = {
    2: ("low", "high"),
    3: ("low", "middle", "high"),
    4: ("low", "lower middle", "upper middle", "high"),
    5: ("low", "lower middle", "middle", "upper middle", "high"),
    6: ("low", "fairly low", "lower middle", "upper middle", "fairly high", "high"),
    7: ("low", "fairly low", "lower middle", "middle", "upper middle", "fairly high", "high"),
}
OUTLIER_SHARE, OUTLIER_ROUNDS = 0.02, 5


def find_levels(
    features: pl.DataFrame, clicks: np.ndarray, context: Context
) -> tuple[pl.Series, dict[int, float]]:
    """Each student's level in the best clustering, and the silhouette of each k that was tried.

    Args:
        features: A row for each student.
        clicks: Their total clicks, by which levels are ordered.
        context: The miner's options, the seed and the minimum group size.
    """
    points = features.to_numpy().astype(float)
    if context.options.scale:
        points = standardise(points)
    clusterings = _clusterings(points, clicks, context)
    scores = {k: silhouette(points, labels, context.settings.seed) for k, labels in clusterings.items()}
    best = max(scores, key=scores.__getitem__)
    return pl.Series("level", LEVELS[best]).gather(clusterings[best]), scores


def _clusterings(points: np.ndarray, total: np.ndarray, context: Context) -> dict[int, np.ndarray]:
    """Labels for each number of levels that the data supports, rising with the levels' mean clicks."""
    found = {}
    for k in sorted(set(context.options.k)):
        try:
            found[k] = _kmeans_without_outliers(points, total, k, context)
        except UnsupportedError:
            break
    if not found:
        raise UnsupportedError(
            "All but a few of the students have the same clicks, so there is nothing to sort them by. "
            "Levels appear once more of them have been active."
        )
    return found


def _kmeans_without_outliers(points: np.ndarray, total: np.ndarray, k: int, context: Context) -> np.ndarray:
    """K-means, refitted without any tiny cluster, whose students then join the nearest level.

    Otherwise one student with a runaway browser would be the high level, and everyone else the low one.
    """
    smallest = np.clip(OUTLIER_SHARE * len(points), 2, max(context.settings.minimum_group, 2))
    kept = np.arange(len(points))
    for _ in range(OUTLIER_ROUNDS):
        labels = kmeans(points[kept], k, context.settings.seed, order_by=total[kept])
        tiny = (np.bincount(labels) < smallest)[labels]
        if not tiny.any():
            distances = [((points - centre) ** 2).sum(axis=1) for centre in centres(points[kept], labels)]
            nearest = np.argmin(distances, axis=0)
            nearest[kept] = labels
            return nearest
        kept = kept[~tiny]
    raise UnsupportedError


def centroid_tables(features: pl.DataFrame, level: pl.Series, minimum_group: int) -> list[Table]:
    """Each level that is large enough to describe: its centroid, and Welch's t-test against the others."""
    from scipy.stats import ttest_ind_from_stats

    values = features.to_numpy().astype(float)
    groups, centroids = [], []
    names = level.to_numpy()
    for name, size in sorted(Counter(level).items()):
        if size < minimum_group:
            continue
        inside, outside = (
            (part.mean(axis=0), part.std(axis=0, ddof=1), len(part))
            for part in (values[names == name], values[names != name])
        )
        t, p = ttest_ind_from_stats(*inside, *outside, equal_var=False)
        groups.append({"id": name, "groupSize": size, "groupLevel": concept(name)})
        centroids += [
            {
                "id": f"{name}-{number + 1}",
                "centroidOf": name,
                "groupSize": size,
                "engagementFeature": feature,
                "centroidMean": round(inside[0][number], 3),
                "centroidDeviation": round(inside[1][number], 3),
                "centroidT": round(t[number], 2),
                "centroidP": float(f"{p[number]:.3g}"),
            }
            for number, feature in enumerate(features.columns)
        ]
    if not groups:
        return []
    return [
        Table("EngagementGroup", pl.DataFrame(groups)),
        Table("EngagementCentroid", pl.DataFrame(centroids)),
    ]


def concept(level: str) -> str:
    """The ontology's name for a `level`, such as LowerMiddleEngagement."""
    return level.title().replace(" ", "") + "Engagement"
