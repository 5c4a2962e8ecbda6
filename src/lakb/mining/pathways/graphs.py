"""Transition graphs: resources are nodes, and an edge is a step from one to another within a session.

A run's graphs are numbered: 0 is that of all its sessions, and each other is that of one cluster. They are
worked on together, as the blocks of one matrix.
"""

from collections import Counter

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import floyd_warshall, shortest_path

from lakb.mining.communities import communities

WHOLE_RUN = 0
DENSE_UP_TO = 150
"""Up to this many nodes, the Floyd-Warshall algorithm is quicker than a search from each."""
EXACT_UP_TO = 2000
SAMPLES = 300


def by_graph(rows: pl.DataFrame) -> pl.LazyFrame:
    """Each of the `rows` twice, with its `graph`: once in the whole run's, and once in its `cluster`'s."""
    numbers = (pl.lit(WHOLE_RUN, pl.Int64), pl.col("cluster"))
    return pl.concat(rows.lazy().with_columns(graph=number) for number in numbers)


def transitions(visits: pl.DataFrame) -> pl.DataFrame:
    """Each graph's edges, with their numbers of `steps` and `people`, the most travelled first. No refreshes."""
    moves = visits.select("cluster", "person", "previous", "resource").filter(
        pl.col("previous") != pl.col("resource")
    )
    return (
        by_graph(moves)
        .group_by("graph", "previous", "resource")
        .agg(steps=pl.len(), people=pl.n_unique("person"))
        .sort("graph", "steps", "previous", "resource", descending=[False, True, False, False])
        .collect()
    )


def describe(opened: np.ndarray, edges: pl.DataFrame, seed: int) -> list[dict[str, object]]:
    """The statistics of each graph.

    Args:
        opened: Graphs by resources: whether the resource is a node of the graph.
        edges: The result of `transitions`.
        seed: Draws the sources of paths in a large graph.
    """
    sizes = opened.sum(axis=1)
    counts = np.bincount(edges["graph"].to_numpy(), minlength=len(opened))
    found: list[dict[str, object]] = [
        {"nodeCount": int(nodes), "edgeCount": int(count)} for nodes, count in zip(sizes, counts, strict=True)
    ]
    if edges.is_empty():
        return found
    node = (opened.cumsum().reshape(opened.shape) - 1).astype(np.int32)
    ends = tuple(node[edges["graph"].to_numpy(), edges[end].to_numpy()] for end in ("previous", "resource"))
    steps = sparse.csr_array((edges["steps"].to_numpy().astype(float), ends), shape=(sizes.sum(),) * 2)
    either_way = steps + steps.T
    community, modularity = communities(either_way, opened.nonzero()[0])
    clustering = _clustering(either_way)
    for graph in np.flatnonzero(counts).tolist():
        block = slice(sizes[:graph].sum(), sizes[: graph + 1].sum())
        community_sizes = np.bincount(community[block])[1:].tolist()
        found[graph] |= _path_length(steps[block, block], seed) | {
            "meanDegree": float(counts[graph] / sizes[graph]),
            "clusteringCoefficient": float(clustering[block].mean()),
            "modularity": float(modularity[graph]),
            "communityCount": len(community_sizes),
            "communitySizes": _as_text(community_sizes),
        }
    return found


def _path_length(steps: sparse.csr_array, seed: int) -> dict[str, object]:
    """The mean length of the shortest paths, over the pairs that have one."""
    starts = np.flatnonzero(np.diff(steps.indptr))
    estimated = len(starts) > EXACT_UP_TO
    if estimated:
        starts = np.random.default_rng(seed).choice(starts, SAMPLES, replace=False)
    if steps.shape[0] <= DENSE_UP_TO:
        lengths = floyd_warshall(steps, unweighted=True)
    else:
        lengths = shortest_path(steps, "D", unweighted=True, indices=starts)
    mean = lengths.mean(where=np.isfinite(lengths) & (lengths > 0))
    return {"meanPathLength": float(mean), "pathsEstimated": estimated}


def _clustering(weights: sparse.csr_array) -> np.ndarray:
    """Each node's clustering coefficient. Triangles are counted in order of degree, so that hubs cost little."""
    degree = np.diff(weights.indptr)
    rank = degree.argsort(kind="stable").argsort()
    upward = weights.copy()
    upward.data = (np.repeat(rank, degree) < rank[weights.indices]).astype(float)
    upward.eliminate_zeros()
    by_ends = (upward @ upward) * upward
    triangles = by_ends.sum(axis=0) + by_ends.sum(axis=1) + ((upward.T @ upward) * upward).sum(axis=1)
    return 2 * triangles / np.maximum(degree * (degree - 1.0), 1)


def _as_text(sizes: list[int]) -> str:
    """Such as "40, 12, 2 (x3), 1 (x5900)"."""
    return ", ".join(
        f"{size} (x{times})" if times > 1 else str(size) for size, times in Counter(sizes).items()
    )
