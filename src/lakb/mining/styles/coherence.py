"""Whether some activities go together more than the overall amount of activity explains.

ICA can make a source that resembles a style out of nothing but busy and quiet students, since counts with
many zeros do not rise in a straight line with the amount of activity.
"""

from collections.abc import Mapping

import numpy as np

COHERENT = 4
"""The least mean correlation between a dimension's activities, in standard errors."""
LEAST_CORRELATION = 0.1
"""One factor never fits counts exactly, and in a large run that misfit alone would be beyond chance."""
GENERAL_LOADING = 0.2
"""A factor is the amount of activity if most activities outside the dimension load on it by this much."""
FACTOR_STEPS = 30


def coherent_patterns(points: np.ndarray, patterns: Mapping[str, np.ndarray]) -> set[str]:
    """The dimensions whose activities correlate beyond chance, by ranks, once the amount is taken out.

    Args:
        points: A row for each student, and a column for each activity.
        patterns: For each dimension, whether it shows in each activity.
    """
    from scipy.special import ndtri
    from scipy.stats import rankdata

    correlations = np.corrcoef(ndtri(rankdata(points, axis=0) / (len(points) + 1)).T)
    loadings = _first_factor(correlations)
    unique = 1 - loadings**2
    partial = (correlations - np.outer(loadings, loadings)) / np.sqrt(np.outer(unique, unique))

    def is_coherent(inside: np.ndarray) -> bool:
        is_amount = np.median(loadings[~inside]) >= GENERAL_LOADING
        pairs = (partial if is_amount else correlations)[np.triu(np.outer(inside, inside), 1)]
        return pairs.mean() >= max(LEAST_CORRELATION, COHERENT / np.sqrt(len(pairs) * len(points)))

    return {name for name, inside in patterns.items() if is_coherent(inside)}


def _first_factor(correlations: np.ndarray) -> np.ndarray:
    """The loadings of a model with one common factor, by iterated principal axes."""
    reduced = correlations.copy()
    for _ in range(FACTOR_STEPS):
        variances, axes = np.linalg.eigh(reduced)
        loadings = (axes[:, -1] * np.sqrt(variances[-1])).clip(-0.99, 0.99)
        np.fill_diagonal(reduced, loadings**2)
    return loadings if loadings.sum() > 0 else -loadings
