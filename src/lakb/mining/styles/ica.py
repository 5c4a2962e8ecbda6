"""PCA, then independent component analysis, keeping the sources that are not artefacts of the sample."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lakb.mining.habits.space import sample
from lakb.mining.scaling import standardise

FIT_ON = 5000
STARTS = 3
RESAMPLES = 8
# The mean of log cosh over a standard normal, and its deviation once the sample is standardised.
GAUSSIAN_CONTRAST, CONTRAST_DEVIATION = 0.374567, 0.0795
NON_GAUSSIAN = 5.5
"""Standard errors of contrast. ICA searches every direction, so it finds 4 or 5 in Gaussian noise."""
FLAT_IN_FEW = 3.5
"""A few points can look peaked through one outlier, but seldom look flat, so that side needs less."""

Rotation = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From whitened points and a first guess to the unmixing matrix, a row for each source."""


@dataclass(frozen=True)
class Source:
    scores: np.ndarray
    """Standardised, for each point."""
    weights: np.ndarray
    """Its column of the mixing matrix: how far each activity moves with it."""
    stability: float
    """Its mean correlation with the closest source found in a bootstrap resample."""


def find_sources(points: np.ndarray, most: int, rotate: Rotation, stable: float, seed: int) -> list[Source]:
    """The stable, non-Gaussian sources among the first `most` principal components."""
    random = np.random.default_rng(seed)
    fitted = sample(points, FIT_ON, random)
    whitening = _whitening(fitted, most)
    white, size = _centred(fitted) @ whitening, whitening.shape[1]
    tries = [rotate(white, random.normal(size=(size, size))) for _ in range(STARTS)]
    unmixing = whitening @ max(tries, key=lambda rotation: (_contrast(white @ rotation.T) ** 2).sum()).T
    scores = standardise(fitted @ unmixing)
    contrast, flat = _contrast(scores), np.clip(np.sqrt(len(scores)) / 4, FLAT_IN_FEW, NON_GAUSSIAN)
    non_gaussian = (contrast <= -NON_GAUSSIAN) | (contrast >= flat)
    if not non_gaussian.any():
        return []

    stability = np.zeros(size)
    for rows in random.integers(len(fitted), size=(RESAMPLES, len(fitted))):
        whitening = _whitening(fitted[rows], size)
        white = _centred(fitted[rows]) @ whitening
        if whitening.shape[1] == size:
            again = fitted @ whitening @ rotate(white, scores[rows].T @ white / len(rows)).T
            stability += np.abs(scores.T @ standardise(again)).max(axis=1) / len(rows) / RESAMPLES

    scores = standardise(points @ unmixing)
    mixing = np.linalg.lstsq(scores, points)[0]
    kept = np.flatnonzero(non_gaussian & (stability >= stable))
    return [Source(scores[:, n], mixing[n], float(stability[n])) for n in kept]


def fast_ica(white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Gaussian directions never settle. They are dropped afterwards, so there is no point in waiting.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(whiten=False, w_init=guess, max_iter=30, tol=1e-4).fit(white).components_


def extended_infomax(white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Lee, Girolami and Sejnowski's natural gradient, which switches between sub- and super-Gaussian."""
    unmixing = np.linalg.qr(guess.T)[0].T
    for _ in range(200):
        sources = white @ unmixing.T
        bent = np.tanh(sources)
        peaked = np.sign(
            (1 - bent**2).mean(axis=0) * (sources**2).mean(axis=0) - (bent * sources).mean(axis=0)
        )
        gradient = np.eye(len(guess)) - (peaked * bent + sources).T @ sources / len(white)
        unmixing = unmixing + 0.3 * gradient @ unmixing
        if np.abs(gradient).max() < 1e-4:
            break
    return unmixing


def _whitening(points: np.ndarray, most: int) -> np.ndarray:
    """The first principal axes, scaled to give unit variance. Axes with none are left out."""
    variances, axes = np.linalg.eigh(np.cov(points.T, bias=True))
    kept = np.flatnonzero(variances > 1e-6)[::-1][:most]
    return axes[:, kept] / np.sqrt(variances[kept])


def _contrast(sources: np.ndarray) -> np.ndarray:
    """How far each column is from Gaussian, in standard errors."""
    sources = standardise(sources)
    log_cosh = np.logaddexp(sources, -sources).mean(axis=0) - np.log(2)
    return (log_cosh - GAUSSIAN_CONTRAST) * np.sqrt(len(sources)) / CONTRAST_DEVIATION


def _centred(points: np.ndarray) -> np.ndarray:
    return points - points.mean(axis=0)
