"""PCA, then independent component analysis, keeping the sources that are not artefacts of the sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lakb.mining.habits.space import sample
from lakb.mining.scaling import standardise
from lakb.mining.styles import nonparametric, parametric

FIT_SAMPLE = 5000
STARTS = 3
RESAMPLES = 8
SHARP_MODES = 200
"""With fewer points, the kernel is so wide that entropy has few local minima, and random starts will do."""

Rotation = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From whitened points and a first guess to the unmixing matrix, a row for each source."""


@dataclass(frozen=True)
class Algorithm:
    rotate: Rotation
    """It takes and gives stacks of matrices, one for each start or resample."""
    negentropy: Callable[[np.ndarray], np.ndarray]
    """How far each column is from Gaussian. The start with the greatest sum wins."""
    beyond_chance: Callable[[np.ndarray], np.ndarray]
    """Whether each column is further from Gaussian than noise would be."""
    first_start: Rotation | None = None
    """Improves the first of the random starts, from SHARP_MODES points."""


def _one_by_one(rotate: Rotation, white: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    return np.stack(list(map(rotate, white, guesses)))


ALGORITHMS = {
    # Entropy has local minima where sources have several modes, and a start from FastICA avoids them.
    "nonparametric": Algorithm(
        nonparametric.minimise_entropy,
        nonparametric.negentropy,
        nonparametric.beyond_chance,
        first_start=parametric.fast_ica,
    ),
    "fastica": Algorithm(
        partial(_one_by_one, parametric.fast_ica), parametric.squared_contrast, parametric.beyond_chance
    ),
    "infomax": Algorithm(
        partial(_one_by_one, parametric.extended_infomax),
        parametric.squared_contrast,
        parametric.beyond_chance,
    ),
}


@dataclass(frozen=True)
class Source:
    scores: np.ndarray
    """Standardised, for each point."""
    weights: np.ndarray
    """Its column of the mixing matrix: how far each activity moves with it."""
    stability: float = 0
    """Its mean correlation with the closest source found in a bootstrap resample."""


def find_sources(
    points: np.ndarray,
    most: int,
    algorithm: Algorithm,
    stable: float,
    seed: int,
    useful: Callable[[Source], object],
) -> list[Source]:
    """Whiten by PCA, unmix by ICA, and keep the sources that are non-Gaussian, useful and stable.

    Args:
        points: A row for each student, and a column for each activity.
        most: The most principal components to unmix.
        algorithm: One of `ALGORITHMS`.
        stable: The least `Source.stability`.
        seed: Draws the starting rotations and the resamples.
        useful: Whether the caller could name a source. If none is, the bootstrap, which takes longest, is skipped.
    """
    random = np.random.default_rng(seed)
    fitted = sample(points, FIT_SAMPLE, random)
    unmixing = unmix(fitted, most, algorithm, random)

    sources = standardise(fitted @ unmixing)
    scores = standardise(points @ unmixing)
    mixing = np.linalg.lstsq(scores, points)[0]
    candidates = {
        n: Source(scores[:, n], mixing[n]) for n in np.flatnonzero(algorithm.beyond_chance(sources))
    }
    candidates = {n: source for n, source in candidates.items() if useful(source)}
    if not candidates:
        return []
    stability = _bootstrap_stability(fitted, sources, algorithm.rotate, random)
    return [
        replace(source, stability=float(stability[n]))
        for n, source in candidates.items()
        if stability[n] >= stable
    ]


def unmix(points: np.ndarray, most: int, algorithm: Algorithm, random: np.random.Generator) -> np.ndarray:
    """The matrix by which `points` are multiplied to give the sources. The arguments are as in `find_sources`."""
    white, whitening = _whiten(points, most)
    size = whitening.shape[1]
    starts = random.normal(size=(STARTS, size, size))
    if algorithm.first_start and len(points) >= SHARP_MODES:
        starts[0] = algorithm.first_start(white, starts[0])
    tries = algorithm.rotate(np.stack([white] * STARTS), starts)
    return whitening @ max(tries, key=lambda rotation: algorithm.negentropy(white @ rotation.T).sum()).T


def _whiten(points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores of unit variance on the first principal components, and the matrix that gives them."""
    from sklearn.decomposition import PCA

    pca = PCA(min(most, *points.shape), svd_solver="covariance_eigh").fit(points)
    # scikit-learn divides by n - 1, and ICA expects a variance of 1 with n.
    variances = pca.explained_variance_ * (len(points) - 1) / len(points)
    varying = variances > 1e-6
    whitening = pca.components_[varying].T / np.sqrt(variances[varying])
    return (points - pca.mean_) @ whitening, whitening


def _bootstrap_stability(
    points: np.ndarray, sources: np.ndarray, rotate: Rotation, random: np.random.Generator
) -> np.ndarray:
    """Each source's mean correlation with the closest one that ICA finds in a resample of `points`."""
    size, resamples = sources.shape[1], []
    for rows in random.integers(len(points), size=(RESAMPLES, len(points))):
        if not np.ptp(points[rows], axis=0).any():
            continue
        white, whitening = _whiten(points[rows], size)
        if whitening.shape[1] == size:
            resamples.append((white, whitening, sources[rows].T @ white / len(rows)))
    if not resamples:
        return np.zeros(size)
    whites, whitenings, guesses = map(np.stack, zip(*resamples, strict=True))
    again = points @ (whitenings @ rotate(whites, guesses).mT)
    closest = [np.abs(sources.T @ standardise(found)).max(axis=1) / len(points) for found in again]
    return np.sum(closest, axis=0) / RESAMPLES
