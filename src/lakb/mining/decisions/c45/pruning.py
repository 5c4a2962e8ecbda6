"""Pessimistic pruning: replace a subtree by a leaf or by its largest branch, unless that raises its estimated error."""

from statistics import NormalDist

import numpy as np

from lakb.mining.decisions.c45.tree import LEAF, Placed, Tree, class_counts, errors

TOLERANCE = 0.1


def pessimistic_errors(cases: np.ndarray, wrong: np.ndarray, confidence: float) -> np.ndarray:
    """The upper confidence limit on the errors to expect from `wrong` in `cases`, as C4.5 approximates it."""
    z = NormalDist().inv_cdf(1 - confidence)
    n = np.maximum(cases, 1e-12)
    seen = np.minimum(np.maximum(wrong, 1) + 0.5, n)
    limit = n * (seen + z * z / 2 + z * np.sqrt(seen * (1 - seen / n) + z * z / 4)) / (n + z * z)
    with_none = n * (1 - confidence ** (1 / n))
    return np.where(wrong < 1, with_none + wrong * (limit - with_none), limit)


def prune(tree: Tree, values: np.ndarray, labels: np.ndarray, confidence: float) -> None:
    classes = tree.counts.shape[1]
    expected = np.zeros(len(tree.feature))

    def count(placed: Placed, nodes: np.ndarray) -> np.ndarray:
        position = np.searchsorted(nodes, placed.node)
        return class_counts(position, len(nodes), labels[placed.case], classes, placed.weight)

    def as_leaves(counts: np.ndarray) -> np.ndarray:
        return pessimistic_errors(counts.sum(axis=1), errors(counts), confidence)

    def as_branches(nodes: np.ndarray, branch: np.ndarray, placed: Placed) -> np.ndarray:
        """The errors to expect if all of each node's cases went down one of its branches."""
        owner = np.empty(len(expected), dtype=np.intp)
        owner[branch] = np.arange(len(nodes))
        for level in tree.levels(branch):
            child, parent = tree.children(level)
            owner[child] = owner[level[parent]]
        arrived = tree.at_leaves(values, placed._replace(node=branch[np.searchsorted(nodes, placed.node)]))
        leaves = np.flatnonzero(np.bincount(arrived.node))
        return np.bincount(owner[leaves], as_leaves(count(arrived, leaves)), len(nodes))

    def prune_below(roots: np.ndarray, placed: Placed) -> None:
        levels = []
        for nodes in map(np.sort, tree.levels(roots)):
            tree.counts[nodes] = count(placed, nodes)
            expected[nodes] = as_leaves(tree.counts[nodes])
            levels.append(
                (nodes[tree.feature[nodes] != LEAF], placed.where(tree.feature[placed.node] != LEAF))
            )
            placed = tree.descend(values, placed)
        for nodes, placed in reversed(levels[:-1]):
            child, parent = tree.children(nodes)
            as_subtree = np.bincount(parent, expected[child])
            by_size = np.lexsort((-tree.counts[child].sum(axis=1).round(6), parent))
            largest = child[by_size][np.searchsorted(parent, np.arange(len(nodes)))]
            as_branch = as_branches(nodes, largest, placed)

            cut = expected[nodes] <= np.minimum(as_subtree, as_branch) + TOLERANCE
            raised = ~cut & (as_branch <= as_subtree + TOLERANCE)
            tree.feature[nodes[cut]] = LEAF
            expected[nodes[~cut]] = as_subtree[~cut]
            if raised.any():
                for column in (tree.feature, tree.threshold, tree.first, tree.branches):
                    column[nodes[raised]] = column[largest[raised]]
                prune_below(nodes[raised], placed.where(np.isin(placed.node, nodes[raised])))

    prune_below(np.array([0]), Placed.at_root(len(labels)))
