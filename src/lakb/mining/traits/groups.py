"""Learner groups: average-linkage clustering proposes their number and centres, and k-means refines them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.cluster.vq import vq

from lakb.mining.kmeans import centres, lloyd, silhouette

OUTLIER = -1
OUTLIER_SIZE = 2
OUTLIER_DISTANCE = 3
"""An outlier lies this many times the root mean squared error from every group."""
TREE_SAMPLE = 2000
SILHOUETTE_SAMPLE = 600
NEAR_TIE = 0.03
"""The grouping with one more group wins if its silhouette is this close, since a merge hides the smaller group."""
MOST_CUTS = 60


@dataclass(frozen=True)
class Grouping:
    labels: np.ndarray
    """Each student's group from 0, or OUTLIER."""
    mean_squared_error: float
    silhouette: float


def learner_groups(scores: np.ndarray, most: int, minimum: int, seed: int) -> Grouping | None:
    """The grouping with the best silhouette, or None unless two groups reach the minimum size.

    Args:
        scores: A row of component scores for each student.
        most: The largest number of groups to try.
        minimum: The fewest students in a group.
        seed: Draws the samples that are used in a large run.
    """
    if len(scores) < 2 * minimum:
        return None
    shuffled = np.random.default_rng(seed).permutation(len(scores))
    # A sample would miss the outliers, so the most extreme students always join it.
    extreme = np.argsort(-(scores**2).sum(axis=1), kind="stable")[: TREE_SAMPLE // 100]
    in_tree = np.union1d(shuffled[:TREE_SAMPLE], extreme)
    refined = [
        _refine(scores, starts, in_tree[isolated], minimum)
        for starts, isolated in _dendrogram_cuts(scores[in_tree], most, minimum)
    ]
    refined = [(labels, error) for labels, error in refined if labels.max() > 0]
    if not refined:
        return None
    sample = shuffled[:SILHOUETTE_SAMPLE]
    fits = [silhouette(scores[sample], labels[sample], seed) for labels, _ in refined]
    # Among near ties the very best is a matter of chance, so the choice starts from the fewest groups.
    tied = np.flatnonzero(np.array(fits) >= max(fits) - NEAR_TIE)
    chosen = int(tied[0] + 1 if tied[0] + 1 in tied else tied[0])
    return Grouping(*refined[chosen], fits[chosen])


def _dendrogram_cuts(scores: np.ndarray, most: int, minimum: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each cut that gives one more sizeable cluster: their centres, and who is alone or in a pair."""
    tree = linkage(scores, "average")
    # Half the minimum is enough, because k-means then adds the nearby students.
    proposed, least = 1, max(OUTLIER_SIZE, minimum // 2) + 1
    for cut in range(2, MOST_CUTS):
        labels = fcluster(tree, cut, "maxclust") - 1
        sizes = np.bincount(labels)
        sizeable = np.flatnonzero(sizes >= least)
        if len(sizeable) > proposed:
            proposed = len(sizeable)
            yield centres(scores, labels)[sizeable], sizes[labels] <= OUTLIER_SIZE
        if proposed >= min(most, (sizes // least).sum()):
            return


def _refine(
    scores: np.ndarray, starts: np.ndarray, isolated: np.ndarray, minimum: int
) -> tuple[np.ndarray, float]:
    """K-means from `starts`, without the outliers. A group below the minimum is dropped, and the rest refitted."""
    distance = vq(scores, starts)[1]
    typical = np.sqrt(np.mean(np.delete(distance, isolated) ** 2))
    kept = np.delete(np.arange(len(scores)), isolated[distance[isolated] > OUTLIER_DISTANCE * typical])
    while True:
        found, means, error = lloyd(scores[kept], starts[None])
        sizes = np.bincount(found, minlength=len(starts))
        if sizes.min() >= minimum or len(starts) == 1:
            break
        starts = np.delete(means, sizes.argmin(), axis=0)
    labels = np.full(len(scores), OUTLIER)
    labels[kept] = found
    return labels, error / len(kept)
