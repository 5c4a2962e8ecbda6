"""Eigenvector centrality and PageRank, in which a tie to a central person counts for more."""

from collections.abc import Callable

import numpy as np

from lakb.mining.network.adjacency import Adjacency

DAMPING = 0.85
TOLERANCE = 1e-12
MOST_STEPS = 10_000


def eigenvector(adjacency: Adjacency) -> np.ndarray:
    """Eigenvector centrality, of unit length. Equally strong components share it evenly."""

    def step(values: np.ndarray) -> np.ndarray:
        # Adding the person's own value stops the iteration from oscillating on a bipartite graph.
        values = values + adjacency @ values
        return values / np.linalg.norm(values)

    return _power_iteration(step, len(adjacency))


def pagerank(adjacency: Adjacency) -> np.ndarray:
    """PageRank, with the usual damping. Everyone in `adjacency` has a tie."""
    n = len(adjacency)
    return _power_iteration(
        lambda rank: (1 - DAMPING) / n + DAMPING * (adjacency @ (rank / adjacency.degree)), n
    )


def _power_iteration(step: Callable[[np.ndarray], np.ndarray], n: int) -> np.ndarray:
    values = np.full(n, 1 / n)
    for _ in range(MOST_STEPS):
        previous, values = values, step(values)
        if np.abs(values - previous).max() < TOLERANCE:
            break
    return values
