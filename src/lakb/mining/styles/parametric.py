"""FastICA and extended Infomax, which take each source to be either more peaked or flatter than a Gaussian."""

import warnings

import numpy as np

from lakb.mining.scaling import standardise

INFOMAX_STEPS = 500
# FastICA measures non-Gaussianity by the mean of log cosh. These are that mean for a standard normal
# variable, and its standard deviation in a standardised sample, times the root of the sample's size.
GAUSSIAN_CONTRAST, CONTRAST_DEVIATION = 0.374567, 0.0795
NON_GAUSSIAN = 5.5
"""The least contrast of a source, in standard errors. ICA searches every direction, so noise reaches 4 or 5."""
SUB_GAUSSIAN_IN_SMALL_SAMPLE = 3.5
"""One outlier makes a small sample look peaked, but chance seldom makes it flat, so that side needs less."""


def fast_ica(white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """scikit-learn's FastICA: from `white` points and a first `guess` to the unmixing matrix."""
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


def squared_contrast(sources: np.ndarray) -> np.ndarray:
    """FastICA's approximation of the negentropy of each column of `sources`, but for a constant factor."""
    return _contrast(sources) ** 2


def beyond_chance(sources: np.ndarray) -> np.ndarray:
    """Whether each column of `sources` is further from Gaussian than the best that a search finds in noise."""
    contrast = _contrast(sources)
    flat = np.clip(np.sqrt(len(sources)) / 4, SUB_GAUSSIAN_IN_SMALL_SAMPLE, NON_GAUSSIAN)
    return (contrast <= -NON_GAUSSIAN) | (contrast >= flat)


def _contrast(sources: np.ndarray) -> np.ndarray:
    """How far each column is from Gaussian, in standard errors."""
    sources = standardise(sources)
    log_cosh = np.logaddexp(sources, -sources).mean(axis=0) - np.log(2)
    return (log_cosh - GAUSSIAN_CONTRAST) * np.sqrt(len(sources)) / CONTRAST_DEVIATION
