"""Transition graphs: resources are nodes, and an edge is a step from one to another within a session."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from lakb.mining.communities import communities

EXACT_UP_TO = 2000
SAMPLES = 300


def transitions(visits: pl.DataFrame) -> pl.DataFrame:
    """Each edge, with its number of `steps` and of `people`, the most travelled first. No refreshes."""
    return (
        visits.filter(pl.col("previous") != pl.col("resource"))
        .group_by("previous", "resource")
        .agg(steps=pl.len(), people=pl.col("person").n_unique())
        .sort("steps", "previous", "resource", descending=[True, False, False])
    )


def describe(nodes: pl.Series, edges: pl.DataFrame, seed: int) -> dict[str, object]:
    """The statistics of a directed graph whose `nodes` are sorted."""
    n = len(nodes)
    if edges.is_empty():
        return {"nodeCount": n, "edgeCount": 0}
    ends = tuple(
        nodes.search_sorted(edges[end]).to_numpy().astype(np.int32) for end in ("previous", "resource")
    )
    steps = sparse.csr_array((edges["steps"].to_numpy().astype(float), ends), shape=(n, n))
    either_way = steps + steps.T
    community, modularity = communities(either_way)
    sizes = np.bincount(community)[1:]
    starts = np.unique(ends[0])
    estimated = len(starts) > EXACT_UP_TO
    if estimated:
        starts = np.random.default_rng(seed).choice(starts, SAMPLES, replace=False)
    lengths = shortest_path(steps, "D", unweighted=True, indices=starts)
    return {
        "nodeCount": n,
        "edgeCount": len(edges),
        "meanDegree": len(edges) / n,
        "meanPathLength": float(lengths.mean(where=np.isfinite(lengths) & (lengths > 0))),
        "pathsEstimated": estimated,
        "clusteringCoefficient": _clustering(either_way.sign()),
        "modularity": modularity,
        "communityCount": len(sizes),
        "communitySizes": _as_text(sizes),
    }


def _clustering(adjacent: sparse.csr_array) -> float:
    """The mean clustering coefficient. Triangles are counted in order of degree, so that hubs cost little."""
    degree = adjacent.sum(axis=1)
    order = np.argsort(degree, kind="stable")
    upward = sparse.triu(adjacent[order][:, order], format="csr")
    by_ends = (upward @ upward) * upward
    triangles = by_ends.sum(axis=0) + by_ends.sum(axis=1) + ((upward.T @ upward) * upward).sum(axis=1)
    return float(np.mean(2 * triangles / np.maximum(degree * (degree - 1), 1)[order]))


def _as_text(sizes: np.ndarray) -> str:
    """Such as "40, 12, 2 (x3), 1 (x5900)"."""
    distinct = zip(*np.unique(-sizes, return_counts=True), strict=True)
    return ", ".join(f"{-size} (x{times})" if times > 1 else str(-size) for size, times in distinct)
