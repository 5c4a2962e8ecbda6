"""PCA, then independent component analysis, keeping the sources that are not artefacts of the sample."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lakb.mining.habits.space import sample
from lakb.mining.scaling import standardise

FIT_SAMPLE = 5000
STARTS = 3
RESAMPLES = 8
INFOMAX_STEPS = 500
# FastICA measures non-Gaussianity by the mean of log cosh. These are that mean for a standard normal
# variable, and its standard deviation in a standardised sample, times the root of the sample's size.
GAUSSIAN_CONTRAST, CONTRAST_DEVIATION = 0.374567, 0.0795
NON_GAUSSIAN = 5.5
"""The least contrast of a source, in standard errors. ICA searches every direction, so noise reaches 4 or 5."""
SUB_GAUSSIAN_IN_SMALL_SAMPLE = 3.5
"""One outlier makes a small sample look peaked, but chance seldom makes it flat, so that side needs less."""

Rotation = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From whitened points and a first guess to the unmixing matrix, a row for each source."""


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
    rotate: Rotation,
    stable: float,
    seed: int,
    useful: Callable[[Source], object],
) -> list[Source]:
    """Whiten by PCA, unmix by ICA, and keep the sources that are non-Gaussian, useful and stable.

    Args:
        points: A row for each student, and a column for each activity.
        most: The most principal components to unmix.
        rotate: The ICA algorithm.
        stable: The least `Source.stability`.
        seed: Draws the starting rotations and the resamples.
        useful: Whether the caller could name a source. If none is, the bootstrap, which takes longest, is skipped.
    """
    random = np.random.default_rng(seed)
    fitted = sample(points, FIT_SAMPLE, random)
    white, whitening = _whiten(fitted, most)
    size = whitening.shape[1]
    tries = [rotate(white, random.normal(size=(size, size))) for _ in range(STARTS)]
    unmixing = whitening @ max(tries, key=lambda rotation: (_contrast(white @ rotation.T) ** 2).sum()).T

    sources = standardise(fitted @ unmixing)
    scores = standardise(points @ unmixing)
    mixing = np.linalg.lstsq(scores, points)[0]
    candidates = {n: Source(scores[:, n], mixing[n]) for n in np.flatnonzero(_is_non_gaussian(sources))}
    candidates = {n: source for n, source in candidates.items() if useful(source)}
    if not candidates:
        return []
    stability = _bootstrap_stability(fitted, sources, rotate, random)
    return [
        replace(source, stability=float(stability[n]))
        for n, source in candidates.items()
        if stability[n] >= stable
    ]


def fast_ica(white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """scikit-learn's FastICA, as a `Rotation`."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # FastICA never converges in Gaussian directions. They are dropped afterwards, so a few steps are enough.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(whiten=False, w_init=guess, max_iter=30, tol=1e-4).fit(white).components_


def extended_infomax(white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Lee, Girolami and Sejnowski's natural gradient, which switches between sub- and super-Gaussian."""
    unmixing = np.linalg.qr(guess.T)[0].T
    for _ in range(INFOMAX_STEPS):
        sources = white @ unmixing.T
        tanh = np.tanh(sources)
        signs = np.sign(
            (1 - tanh**2).mean(axis=0) * (sources**2).mean(axis=0) - (tanh * sources).mean(axis=0)
        )
        gradient = np.eye(len(guess)) - (signs * tanh + sources).T @ sources / len(white)
        unmixing = unmixing + 0.3 * gradient @ unmixing
        if np.abs(gradient).max() < 1e-4:
            break
    return unmixing


def _whiten(points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores of unit variance on the first principal components, and the matrix that gives them."""
    from sklearn.decomposition import PCA

    pca = PCA(min(most, *points.shape), svd_solver="covariance_eigh").fit(points)
    # scikit-learn divides by n - 1, and ICA expects a variance of 1 with n.
    variances = pca.explained_variance_ * (len(points) - 1) / len(points)
    varying = variances > 1e-6
    whitening = pca.components_[varying].T / np.sqrt(variances[varying])
    return (points - pca.mean_) @ whitening, whitening


def _is_non_gaussian(sources: np.ndarray) -> np.ndarray:
    contrast = _contrast(sources)
    flat = np.clip(np.sqrt(len(sources)) / 4, SUB_GAUSSIAN_IN_SMALL_SAMPLE, NON_GAUSSIAN)
    return (contrast <= -NON_GAUSSIAN) | (contrast >= flat)


def _bootstrap_stability(
    points: np.ndarray, sources: np.ndarray, rotate: Rotation, random: np.random.Generator
) -> np.ndarray:
    """Each source's mean correlation with the closest one that ICA finds in a resample of `points`."""
    size = sources.shape[1]
    total = np.zeros(size)
    for rows in random.integers(len(points), size=(RESAMPLES, len(points))):
        if not np.ptp(points[rows], axis=0).any():
            continue
        white, whitening = _whiten(points[rows], size)
        if whitening.shape[1] == size:
            again = points @ whitening @ rotate(white, sources[rows].T @ white / len(rows)).T
            total += np.abs(sources.T @ standardise(again)).max(axis=1) / len(rows)
    return total / RESAMPLES


def _contrast(sources: np.ndarray) -> np.ndarray:
    """How far each column is from Gaussian, in standard errors."""
    sources = standardise(sources)
    log_cosh = np.logaddexp(sources, -sources).mean(axis=0) - np.log(2)
    return (log_cosh - GAUSSIAN_CONTRAST) * np.sqrt(len(sources)) / CONTRAST_DEVIATION
