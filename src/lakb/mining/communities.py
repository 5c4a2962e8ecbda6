"""Communities of an undirected graph, for the forum network and for transition graphs."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

TOLERANCE = 1e-4


def communities(weights: sparse.csr_array) -> tuple[np.ndarray, float]:
    """Each node's Louvain community, numbered from 1 by falling size, and the partition's modularity."""
    from sknetwork.clustering import Louvain

    if not weights.nnz:
        return np.arange(weights.shape[0]) + 1, 0.0
    louvain = Louvain(
        modularity="newman",
        tol_optimization=TOLERANCE,
        tol_aggregation=TOLERANCE,
        return_probs=False,
        return_aggregate=False,
    )
    found = louvain.fit_predict(sparse.csr_matrix(weights))
    _, first, labels, sizes = np.unique(found, return_index=True, return_inverse=True, return_counts=True)
    # Of two communities of one size, that with the earlier node comes first.
    labels = rankdata(first - sizes * len(found), "ordinal").astype(np.int64)[labels] - 1
    return labels + 1, _modularity(weights, labels)


def _modularity(weights: sparse.csr_array, labels: np.ndarray) -> float:
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    between = members.T @ (weights @ members) / weights.sum()
    return float(between.trace() - (between.sum(axis=1) ** 2).sum())
