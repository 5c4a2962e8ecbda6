"""Principal component analysis, with its suitability tests, parallel analysis and varimax rotation."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc

from lakb.mining.miner import UnsupportedError
from lakb.mining.scaling import standardise

COLLINEAR = 1e-6
DRAWS = 1000
ROTATION_STEPS = 1000
SALIENT = 0.3
"""The least loading with which a variable counts toward a component."""


@dataclass(frozen=True)
class Components:
    """Rotated components, the strongest first."""

    used: list[int]
    """The input's columns that were analysed: one for each row of `loadings`."""
    loadings: np.ndarray
    scores: np.ndarray
    """Students by components, in standard deviations. NaN where too little is known of the student."""
    kmo: float
    chi_square: float
    p_value: float

    @property
    def variance(self) -> np.ndarray:
        """The share of all variance that each explains."""
        return (self.loadings**2).mean(axis=0)

    def combined(self, chosen: np.ndarray) -> np.ndarray:
        """Each student's known scores on the `chosen` components, weighted by variance, in standard deviations.

        It is NaN where the strongest of them is unknown.
        """
        scores = self.scores[:, chosen]
        weights = np.where(np.isnan(scores), 0, self.variance[chosen])
        weights[np.isnan(scores[:, 0])] = np.nan
        return (np.nan_to_num(scores) * weights).sum(axis=1) / np.linalg.norm(weights, axis=1)


def principal_components(observed: np.ndarray, significance: float, seed: int) -> Components:
    """The rotated components that pass Kaiser's criterion and parallel analysis.

    Args:
        observed: Students by fewer variables. An unknown value (NaN) counts as the mean in the correlations, and
            plays no part in its student's scores.
        significance: The level of Bartlett's test and of parallel analysis.
        seed: Draws the noise for parallel analysis.
    """
    standard = standardise(observed)
    used = independent_columns(standard)
    standard = standard[:, used]
    students, variables = standard.shape
    if variables < 2:
        raise UnsupportedError(
            "Traits take two figures in which the students differ, such as two marks, or clicks in two periods "
            f"of the course, and the records give {variables}. Build again when there are more."
        )
    correlation = standard.T @ standard / students
    chi_square, p_value = bartlett(correlation, students)

    eigenvalues, vectors = np.linalg.eigh(correlation)
    eigenvalues, vectors = eigenvalues[::-1], vectors[:, ::-1]
    passes = eigenvalues > np.maximum(1, parallel_analysis(students, variables, significance, seed))
    kept = int(np.cumprod(passes).sum())
    if p_value >= significance or not kept:
        raise UnsupportedError(
            f"Among these {students} students, the marks, clicks and forum figures go together no more than "
            "noise would, so no trait can be told from chance. A larger class or more marks might show one."
        )

    loadings = varimax(vectors[:, :kept] * np.sqrt(eigenvalues[:kept]))
    loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0))]
    loadings *= np.where((loadings**3).sum(axis=0) < 0, -1, 1)
    scores = component_scores(standard, ~np.isnan(observed[:, used]), loadings)
    return Components(used, loadings, scores, kaiser_meyer_olkin(correlation), chi_square, p_value)


def component_scores(standard: np.ndarray, known: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Least-squares scores from each student's known values alone.

    Args:
        standard: Students by standardised variables.
        known: Which of those values were observed. A score needs at least half of its component's salient
            variables, and is otherwise NaN.
        loadings: Variables by components.
    """
    salient = np.abs(loadings) >= SALIENT
    scores = np.full((len(standard), loadings.shape[1]), np.nan)
    patterns, pattern_of = np.unique(known, axis=0, return_inverse=True)
    for number, columns in enumerate(patterns):
        rows = pattern_of.ravel() == number
        scored = 2 * salient[columns].sum(axis=0) >= salient.sum(axis=0)
        weights = np.linalg.pinv(loadings[np.ix_(columns, scored)])
        scores[np.ix_(rows, scored)] = standard[np.ix_(rows, columns)] @ weights.T
    return scores


def independent_columns(standard: np.ndarray) -> list[int]:
    """The columns that earlier ones do not determine. Hub repeats authority, which repeats eigenvector."""
    residual = standard.T @ standard / len(standard)
    used = []
    for column in range(len(residual)):
        if residual[column, column] > COLLINEAR:
            used.append(column)
            residual = residual - np.outer(residual[column], residual[column]) / residual[column, column]
    return used


def kaiser_meyer_olkin(correlation: np.ndarray) -> float:
    """The measure of sampling adequacy: how large the correlations are beside the partial correlations."""
    inverse = np.linalg.inv(correlation)
    partial = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    shared, unique = ((np.triu(matrix, 1) ** 2).sum() for matrix in (correlation, partial))
    return float(shared / (shared + unique))


def bartlett(correlation: np.ndarray, students: int) -> tuple[float, float]:
    """The test of sphericity: its chi-square and p-value."""
    p = len(correlation)
    chi_square = -(students - 1 - (2 * p + 5) / 6) * np.linalg.slogdet(correlation)[1]
    return float(chi_square), float(chdtrc(p * (p - 1) / 2, chi_square))


@lru_cache(1024)
def parallel_analysis(students: int, variables: int, significance: float, seed: int) -> np.ndarray:
    """The eigenvalues, largest first, that normal noise of this shape exceeds with the given chance."""
    # The Bartlett decomposition draws the noise's covariance matrices without drawing the noise itself.
    random = np.random.default_rng(seed)
    roots = np.tril(random.normal(size=(DRAWS, variables, variables)), -1)
    diagonal = np.arange(variables)
    roots[:, diagonal, diagonal] = np.sqrt(random.chisquare(students - 1 - diagonal, (DRAWS, variables)))
    roots /= np.linalg.norm(roots, axis=2, keepdims=True)
    return np.quantile(np.linalg.eigvalsh(roots @ roots.mT), 1 - significance, axis=0)[::-1]


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Rotate so that each variable loads on few components, with Kaiser's normalisation as in SPSS."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True).clip(1e-12)
    unit = rotated = loadings / lengths
    for _ in range(ROTATION_STEPS):
        left, _, right = np.linalg.svd(unit.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
        previous, rotated = rotated, unit @ left @ right
        if np.abs(rotated - previous).max() < 1e-9:
            break
    return rotated * lengths
