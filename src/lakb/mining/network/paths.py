"""Measures that need shortest paths: Brandes' algorithm, for many sources at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lakb.mining.network.adjacency import DENSE_UP_TO, Adjacency

BLOCK = 64
"""The number of breadth-first searches that run together, as the columns of one array."""
DEEP, MOST_CELLS = 30, 4_000_000
"""Where paths are longer than DEEP, each step reaches few people, so the array grows to this many cells."""
SPARSE_BELOW = 0.02
"""A frontier that fills less than this share of a block is multiplied as a sparse matrix."""


@dataclass(frozen=True)
class Paths:
    """One value for each person."""

    reached: np.ndarray
    """How many other people there is a path to."""
    distance: np.ndarray
    """The mean distance to them."""
    harmonic: np.ndarray
    eccentricity: np.ndarray
    betweenness: np.ndarray
    clustering: np.ndarray
    estimated: np.ndarray
    components: int

    @property
    def closeness(self) -> np.ndarray:
        """Scaled by the share of people reached (Wasserman and Faust), so that small components score low."""
        return self.reached / (len(self.reached) - 1) / self.distance


def shortest_paths(adjacency: Adjacency, exact_up_to: int, samples: int, seed: int) -> Paths:
    """Every person's path measures, by breadth-first search from each of them or from a sample.

    Args:
        adjacency: The network.
        exact_up_to: In a connected component of more people than this, the sources are sampled.
        samples: The size of that sample.
        seed: Draws it.
    """
    n = len(adjacency)
    # People come first and then threads, with an edge from each person to their threads.
    members, nodes = adjacency.members, sum(adjacency.members.shape)
    starts = np.pad(members.indptr, (0, nodes - n), "edge")
    graph = sparse.csr_array((members.data, members.indices + n, starts), shape=(nodes, nodes))
    components, labels = connected_components(graph, directed=False)
    component = labels[:n]
    size = np.bincount(component)[component]
    searches = np.where(size > exact_up_to, np.minimum(size, samples), size)
    # A search never leaves its component, so one column of a block can hold a source from each component.
    turn = _rank_within(component, np.random.default_rng(seed).random(n))
    is_source = turn < searches

    total, harmonic, betweenness, triangles = np.zeros((4, n))
    eccentricity = np.zeros(n, dtype=np.int64)
    first, width = 0, BLOCK
    while first < searches.max():
        sources = np.flatnonzero(is_source & (turn >= first) & (turn < first + width))
        distance, dependency, common = _search(adjacency, sources, turn[sources] - first)
        total += distance.sum(axis=1)
        harmonic += np.divide(1, distance, out=np.zeros(distance.shape), where=distance > 0).sum(axis=1)
        eccentricity = np.maximum(eccentricity, distance.max(axis=1))
        betweenness += dependency
        triangles += common
        first += width
        width = max(BLOCK, MOST_CELLS // n) if eccentricity.max() > DEEP else BLOCK

    other_sources = searches - is_source
    estimated = searches < size
    if estimated.any():
        # A random sample misses the ends of the longest paths, so look from the most remote people too.
        remoteness = _rank_within(component, -total / other_sources)
        sources = np.flatnonzero(estimated & (remoteness < BLOCK))
        distance = _search(adjacency, sources, remoteness[sources])[0]
        eccentricity = np.maximum(eccentricity, distance.max(axis=1))

    scale = (size - 1) / other_sources
    pairs = np.maximum(adjacency.degree * (adjacency.degree - 1.0), 1)
    return Paths(
        reached=size - 1,
        distance=total / other_sources,
        harmonic=harmonic * scale,
        eccentricity=eccentricity,
        betweenness=betweenness * scale / 2,
        clustering=triangles * scale / pairs,
        estimated=estimated,
        components=components,
    )


def _rank_within(component: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Each person's place in their own component, from 0, by rising `key`."""
    order = np.lexsort((key, component))
    return order.argsort() - np.searchsorted(component[order], component)


def _search(
    adjacency: Adjacency, sources: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Breadth-first searches, one a column, held as flat cells of a people-by-columns array.

    Returns the distances (0 where unreached), and for each person, summed over the sources, their
    dependency and the neighbours that they have in common with an adjacent source.
    """
    width = int(columns.max()) + 1
    cells = len(adjacency) * width
    distance = np.zeros(cells, dtype=np.int32)
    paths, dependency, common = np.zeros((3, cells))
    levels = [sources * width + columns]
    paths[levels[0]] = 1
    while len(levels[-1]):
        reached, counts = _propagate(adjacency, width, levels[-1], paths[levels[-1]])
        if len(levels) == 2:
            common[reached] = counts * (distance[reached] == 1)
        new = paths[reached] == 0
        level = reached[new]
        paths[level], distance[level] = counts[new], len(levels)
        levels.append(level)

    for depth in range(len(levels) - 2, 1, -1):
        level = levels[depth]
        reached, shares = _propagate(adjacency, width, level, (1 + dependency[level]) / paths[level])
        nearer = distance[reached] == depth - 1
        dependency[reached[nearer]] = shares[nearer] * paths[reached[nearer]]
    return (
        distance.reshape(-1, width),
        dependency.reshape(-1, width).sum(axis=1),
        common.reshape(-1, width).sum(axis=1),
    )


def _propagate(
    adjacency: Adjacency, width: int, cells: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pass each cell's value to its neighbours: the cells reached, and the sum that each receives."""
    shape = (len(adjacency), width)
    if len(adjacency) > DENSE_UP_TO and len(cells) < SPARSE_BELOW * len(adjacency) * width:
        received = (adjacency @ sparse.csr_array((values, np.divmod(cells, width)), shape=shape)).tocoo()
        return received.row.astype(np.int64) * width + received.col, received.data
    block = np.zeros(shape)
    block.ravel()[cells] = values
    sums = (adjacency @ block).ravel()
    reached = np.flatnonzero(sums != 0)
    return reached, sums[reached]
