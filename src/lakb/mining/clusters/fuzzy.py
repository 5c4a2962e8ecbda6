"""Fuzzy c-means, and the choice of the number of clusters."""

from dataclasses import dataclass

import numpy as np

from lakb.mining.habits.space import sample

SELECTION_SAMPLE = 800
"""The number of clusters is chosen on at most this many points."""
FIT_SAMPLE = 10_000
MOST_REFERENCES = 6
"""A small sample is compared with up to this many Gaussian reference samples, to average out their noise."""
SEEDING_TRIALS = 20
PARSIMONY = 1.25
"""Fewer clusters win if their shortfall from a validity of 1 is within this factor of the least."""
CRISP = 0.02
"""Merging two true clusters leaves a partition crisp, so among shortfalls below this, more clusters win."""
MOST_UNREPORTED = 0.05
"""The share of the points that may be in clusters too small to report."""
DISTINCT = 0.1
"""Below this validity, a partition is hardly crisper than one of a single Gaussian distribution."""


@dataclass(frozen=True)
class Partition:
    centres: np.ndarray
    memberships: np.ndarray
    """Of each point (rows) in each cluster (columns)."""
    validity: dict[int, float]
    """For each number of clusters that was tried."""

    @property
    def own_validity(self) -> float:
        return self.validity[len(self.centres)]


def find_partition(points: np.ndarray, fuzziness: float, most: int, fewest: int, seed: int) -> Partition:
    """The fuzzy partition that is crispest, compared with chance.

    The partition coefficient falls and the entropy rises with the number of clusters on any data. So, as in
    the gap statistic, both are also measured on Gaussian reference samples with the same covariance. Validity
    is 0 for a partition that is as fuzzy as theirs, and 1 for a crisp one.

    Args:
        points: A row for each student. At least two must differ.
        fuzziness: The exponent of fuzzy c-means.
        most: The largest number of clusters to try.
        fewest: The smallest cluster that will be reported.
        seed: Draws the samples and the starting centres.
    """
    random = np.random.default_rng(seed)
    selection = sample(points, SELECTION_SAMPLE, random).astype(np.float32)
    repeats = min(SELECTION_SAMPLE // len(selection), MOST_REFERENCES)
    samples = np.stack([selection, *(_gaussian_reference(selection, random) for _ in range(repeats))])
    most = max(min(most, len(points) // fewest, len(np.unique(selection.round(2), axis=0))), 2)
    starts = _starting_centres(selection, most, seed)

    centres, validity = {}, {}
    for number in range(2, most + 1):
        fitted = c_means(samples, starts[:number], fuzziness, tolerance=0.01, steps=25)
        found, *by_chance = (
            np.array([1 - partition_coefficient(shares), partition_entropy(shares)])
            for shares in memberships(samples, fitted, fuzziness)
        )
        centres[number] = fitted[0]
        validity[number] = float(1 - np.mean(found / np.maximum(np.mean(by_chance, axis=0), 1e-6)))

    def reportable(number: int) -> bool:
        nearest = _squared_distances(centres[number], selection).argmin(axis=0)
        small = np.bincount(nearest) * len(points) < fewest * len(selection)
        return small[nearest].mean() <= MOST_UNREPORTED

    chosen = _best_number({n: 1 - validity[n] for n in list(filter(reportable, validity)) or validity})
    best = c_means(sample(points, FIT_SAMPLE, random), centres[chosen].astype(float), fuzziness)
    best = best[np.argsort(best.sum(axis=1), kind="stable")]
    return Partition(best, memberships(points, best, fuzziness), validity)


def c_means(
    points: np.ndarray, centres: np.ndarray, fuzziness: float, tolerance: float = 1e-4, steps: int = 200
) -> np.ndarray:
    """Bezdek's iteration from `centres`, until none moves by more than `tolerance`. `points` may be a stack."""
    for _ in range(steps):
        weights = memberships(points, centres, fuzziness).mT ** fuzziness
        centres, before = weights @ points / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-30), centres
        if np.abs(centres - before).max() < tolerance:
            break
    return centres


def memberships(points: np.ndarray, centres: np.ndarray, fuzziness: float) -> np.ndarray:
    """The membership of each point (rows) in each cluster (columns). A row adds up to 1."""
    distances = np.maximum(_squared_distances(centres, points), 1e-12)
    closeness = (distances.min(axis=-2, keepdims=True) / distances) ** (1 / (fuzziness - 1))
    return (closeness / closeness.sum(axis=-2, keepdims=True)).mT


def partition_coefficient(shares: np.ndarray) -> float:
    """Bezdek's coefficient of the memberships `shares`: 1 if every point is wholly in one cluster."""
    return float((shares**2).sum() / len(shares))


def partition_entropy(shares: np.ndarray) -> float:
    """The mean entropy of the memberships `shares`: 0 if every point is wholly in one cluster."""
    return float(-(shares * np.log(np.maximum(shares, 1e-30))).sum() / len(shares))


def _gaussian_reference(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A Gaussian sample with the size, and exactly the mean and covariance, of `points`."""
    noise = random.normal(size=points.shape)
    white = np.linalg.qr(noise - noise.mean(axis=0))[0]
    mean = points.mean(axis=0)
    return (mean + white @ np.linalg.qr(points - mean)[1]).astype(points.dtype)


def _best_number(shortfall: dict[int, float]) -> int:
    crisp = [number for number, short in shortfall.items() if short <= CRISP]
    nearly_best = [
        number for number, short in shortfall.items() if short <= PARSIMONY * min(shortfall.values())
    ]
    return max(crisp) if crisp else min(nearly_best)


def _starting_centres(points: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Greedy k-means++ seeding. It picks centres one by one, so its first k also seed k clusters."""
    from sklearn.cluster import kmeans_plusplus

    return kmeans_plusplus(points, most, random_state=seed, n_local_trials=SEEDING_TRIALS)[0]


def _squared_distances(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    lengths = np.einsum("...j,...j->...", points, points)[..., None, :]
    return -2 * centres @ points.mT + lengths + np.einsum("...j,...j->...", centres, centres)[..., None]
