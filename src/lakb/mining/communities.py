"""Communities of undirected graphs, for the forum network and for transition graphs."""

import numpy as np
from scipy import sparse

TOLERANCE = 1e-4


def communities(weights: sparse.csr_array, graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's Louvain community in its own graph, numbered from 1 by falling size, and each graph's modularity.

    Several graphs share one call, since on small ones most of its cost is fixed. With each graph's weights
    scaled to the same sum, their mean modularity is that of the whole at a resolution of their number.

    Args:
        weights: A symmetric matrix with at least one edge, and none from one graph to another.
        graph: The graph that each node belongs to, numbered from 0 with no gaps.
    """
    from sknetwork.clustering import Louvain

    source = np.repeat(np.arange(len(graph)), np.diff(weights.indptr))
    totals = np.bincount(graph[source], weights.data, graph.max() + 1)
    shares, count = weights.data / totals[graph[source]], np.count_nonzero(totals)
    louvain = Louvain(
        resolution=count,
        modularity="newman",
        tol_optimization=TOLERANCE / count,
        tol_aggregation=TOLERANCE / count,
        sort_clusters=False,
        return_probs=False,
        return_aggregate=False,
    )
    found = louvain.fit_predict(sparse.csr_matrix((shares, weights.indices, weights.indptr), weights.shape))
    _, first, labels, sizes = np.unique(found, return_index=True, return_inverse=True, return_counts=True)

    within = np.bincount(graph[source], shares * (labels[source] == labels[weights.indices]), len(totals))
    expected = np.bincount(graph[first], np.bincount(labels[source], shares, len(first)) ** 2)
    # Of two communities of one size, that with the earlier node comes first.
    order = np.lexsort((first, -sizes, graph[first]))
    in_order = graph[first][order]
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order)) - np.searchsorted(in_order, in_order) + 1
    return numbers[labels], within - expected
