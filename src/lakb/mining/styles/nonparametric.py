"""Non-parametric ICA: the rotation of whitened data that minimises the sum of the sources' entropies.

Each entropy is that of a Gaussian kernel density estimate, computed on a grid, so a step takes
time in proportion to the number of points. Several problems are solved at once, as a stack of matrices.
"""

from functools import lru_cache

import numpy as np

from lakb.mining.styles import parametric

EXTENT = 8
"""The grid reaches this many standard deviations either way. Points beyond it count at its ends."""
CELLS_IN_BANDWIDTH = 2
BANDWIDTH = 1.06
"""Silverman's rule: the kernel's width is this, over the fifth root of the number of points."""
MOST_STEPS = 25
TOLERANCE = 0.01
"""The search ends when no pair of sources would turn by this many radians."""
LARGEST_TURN = 0.4
LEAST_CURVATURE = 0.05
"""Between two Gaussian sources the entropy is flat, and Newton's step would have no limit."""
BEYOND_CHANCE = 6
"""By how much a source's negentropy, times the number of points, must exceed what is usual in Gaussian noise."""


def minimise_entropy(white: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The unmixing matrices at which Newton's method ends, with a row for each source.

    Args:
        white: Whitened points, as a stack with a matrix for each start. A row is a point.
        starts: A stack of first guesses.
    """
    points = np.ascontiguousarray(white.mT, dtype=np.float32)
    left, _, right = np.linalg.svd(starts)
    best = (left @ right).astype(np.float32)
    entropy, turn = _entropy_and_turn(best @ points)
    identity = np.eye(best.shape[1], dtype=np.float32)
    for _ in range(MOST_STEPS):
        moving = np.flatnonzero(np.abs(turn).max(axis=(1, 2)) > TOLERANCE)
        if not len(moving):
            break
        # The Cayley transform makes a rotation of a skew-symmetric matrix.
        tried = np.linalg.solve(identity - turn[moving] / 2, (identity + turn[moving] / 2) @ best[moving])
        new_entropy, new_turn = _entropy_and_turn(tried @ points[moving])
        better = new_entropy < entropy[moving]
        turn[moving] /= 2
        taken = moving[better]
        best[taken], entropy[taken], turn[taken] = tried[better], new_entropy[better], new_turn[better]
    return best.astype(float)


def negentropy(sources: np.ndarray) -> np.ndarray:
    """How far the entropy of each column of standardised `sources` lies below that of a Gaussian variable."""
    width, kernel = _kernel(len(sources))
    counts = _binned(sources.T, width, len(kernel))[0]
    density = counts @ kernel + 1e-12
    # In units of cells. The kernel and the binning each add to the variance.
    variance = 1 / width**2 + CELLS_IN_BANDWIDTH**2 + 1 / 6
    return np.log(2 * np.pi * np.e * variance) / 2 + (density * np.log(density)).sum(axis=1)


def beyond_chance(sources: np.ndarray) -> np.ndarray:
    """Whether each column of `sources` is further from Gaussian than the best that a search finds in noise."""
    points, size = sources.shape
    # A fit to the median in simulations of 30 to 4,000 points in 3 to 10 dimensions.
    usual = (0.1 + size / 8) * points**0.35
    # The kernel rounds off the edges of a flat distribution, which FastICA's contrast sees in fewer points.
    return (points * negentropy(sources) >= usual + BEYOND_CHANCE) | parametric.beyond_chance(sources)


def _entropy_and_turn(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each matrix, whose rows are sources: their total entropy, and Newton's angle for each pair."""
    problems, size, points = sources.shape
    width, kernel = _kernel(points)
    counts, cells = _binned(sources.reshape(-1, points), width, len(kernel))
    density = counts @ kernel + 1e-12
    log_density = np.log(density)
    entropy = -(density * log_density).reshape(problems, -1).sum(axis=1)

    # The score function says how the entropy changes as one point moves. It is constant within a cell.
    smoothed = log_density @ kernel
    score = np.zeros(counts.shape, dtype=np.float32)
    score[:, :-1] = (smoothed[:, :-1] - smoothed[:, 1:]) / width
    moments = score.take(cells).reshape(sources.shape) @ sources.mT / points
    slope = (counts[:, 1:-1] * (score[:, 1:-1] - score[:, :-2])).sum(axis=1) / width
    own = slope.reshape(problems, size) - moments.diagonal(axis1=1, axis2=2)
    turn = (moments.mT - moments) / np.maximum(own[:, :, None] + own[:, None, :], LEAST_CURVATURE)
    return entropy, turn.clip(-LARGEST_TURN, LARGEST_TURN).astype(np.float32)


def _binned(sources: np.ndarray, width: float, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Linear binning: each row's shares at the grid's nodes, and the flat index of the node below each point."""
    places = (sources / width + nodes / 2).clip(0, nodes - 1.001)
    below = np.floor(places)
    cells = (below.astype(np.intp) + nodes * np.arange(len(sources))[:, None]).ravel()
    upper = np.bincount(cells, (places - below).ravel(), nodes * len(sources))
    counts = np.bincount(cells, minlength=len(upper)) - upper
    counts[1:] += upper[:-1]
    return counts.reshape(-1, nodes) / sources.shape[1], cells


@lru_cache(16)
def _kernel(points: int) -> tuple[float, np.ndarray]:
    """The width of a cell for this many `points`, and the matrix that smooths shares on the grid."""
    width = BANDWIDTH * points**-0.2 / CELLS_IN_BANDWIDTH
    nodes = np.arange(int(2 * EXTENT / width))
    distances = np.minimum(np.abs(nodes[:, None] - nodes) / CELLS_IN_BANDWIDTH, 12)
    weights = np.exp(-(distances**2) / 2)
    return width, weights / weights.sum(axis=1, keepdims=True)
