"""Grow a tree by gain ratio, one depth at a time."""

from dataclasses import dataclass, fields

import numpy as np

from lakb.mining.decisions.c45.tree import LEAF, Placed, Tree, class_counts, errors

TINY = 1e-6
SLACK = 1e-3
MANY_VALUES = 0.3
"""A feature with more categories than this share of the cases does not count toward the average gain."""


@dataclass(frozen=True)
class Feature:
    """A column as positions among its distinct values. Unknown is -1."""

    codes: np.ndarray
    distinct: np.ndarray
    categorical: bool

    @classmethod
    def of(cls, column: np.ndarray, categories: int | None) -> "Feature":
        unknown = np.isnan(column)
        distinct = np.unique(column[~unknown]) if categories is None else np.arange(categories)
        return cls(np.where(unknown, -1, np.searchsorted(distinct, column)), distinct, categories is not None)


def grow(values: np.ndarray, features: list[Feature], labels: np.ndarray, min_cases: float) -> Tree:
    """Split until no test has a gain and at least `min_cases` in two of its branches."""
    classes = labels.max() + 1
    placed = Placed.at_root(len(labels))
    tree = _leaves(class_counts(placed.node, 1, labels, classes, placed.weight))
    branches = np.array([len(feature.distinct) if feature.categorical else 2 for feature in features])
    few_values = np.array([not feature.categorical for feature in features]) | (
        branches < MANY_VALUES * len(labels)
    )
    while True:
        divisible = (tree.counts.sum(axis=1) > 2 * min_cases - TINY) & (errors(tree.counts) > TINY)
        placed = placed.where(divisible[placed.node])
        if not len(placed.case):
            return _collapsed(tree)
        nodes, position = _distinct(placed.node, len(divisible))
        here, label, weights = (
            placed._replace(node=position),
            labels[placed.case],
            tree.counts[nodes].sum(axis=1),
        )
        tests = [_best_tests(feature, here, label, classes, weights, min_cases) for feature in features]
        gain, ratio, threshold = map(np.array, zip(*tests, strict=True))
        best = _choose(gain, ratio, few_values if few_values.any() else ~few_values)

        start, added = len(divisible), np.where(best == LEAF, 0, branches[best])
        tree.feature[nodes], tree.threshold[nodes] = best, threshold[best, np.arange(len(nodes))]
        tree.first[nodes], tree.branches[nodes] = start + added.cumsum() - added, added
        below = _leaves(np.zeros((added.sum(), classes)))
        tree = Tree(*(np.concatenate([getattr(tree, f.name), getattr(below, f.name)]) for f in fields(Tree)))
        placed = tree.descend(values, placed)
        tree.counts[start:] = class_counts(
            placed.node - start, added.sum(), labels[placed.case], classes, placed.weight
        )


def _best_tests(
    feature: Feature, placed: Placed, label: np.ndarray, classes: int, weights: np.ndarray, min_cases: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gain, gain ratio and threshold of one feature's test at each node. The gain is NaN where none is possible."""
    gain, ratio, threshold = np.full((3, len(weights)), np.nan)
    code, node, weight = feature.codes[placed.case], placed.node, placed.weight
    if (code < 0).any():
        code, node, weight, label = (column[code >= 0] for column in (code, node, weight, label))
    if not len(code):
        return gain, ratio, threshold

    # A cell holds the cases at one node that have one value. Cells are in order of node, then of value.
    cells, cell = _distinct(node * len(feature.distinct) + code, len(weights) * len(feature.distinct))
    counts = class_counts(cell, len(cells), label, classes, weight).T
    node, code = np.divmod(cells, len(feature.distinct))
    starts = np.flatnonzero(np.diff(node, prepend=-1))
    nodes, lengths = node[starts], np.diff(starts, append=len(cells))
    totals = np.add.reduceat(counts, starts, axis=1)
    known = totals.sum(axis=0)

    if feature.categorical:
        sizes = counts.sum(axis=0)
        valid = np.add.reduceat(sizes > min_cases - TINY, starts) >= 2
        saved = _bits(totals) - np.add.reduceat(_bits(counts), starts)
        spread = np.add.reduceat(_n_log_n(sizes), starts)
    else:
        below = counts.cumsum(axis=1)
        below -= np.repeat(below[:, starts] - counts[:, starts], lengths, axis=1)
        above = np.repeat(totals, lengths, axis=1) - below
        least = np.repeat(np.maximum(np.minimum(0.1 * known / classes, 25), min_cases), lengths)
        allowed = np.minimum(below.sum(axis=0), above.sum(axis=0)) > least - TINY
        left = np.where(allowed, _bits(below) + _bits(above), np.inf)
        lowest = np.minimum.reduceat(left, starts)
        ties = np.flatnonzero(left <= np.repeat(lowest + TINY, lengths))
        cut = ties[np.searchsorted(ties, starts)]
        # Release 8's MDL correction: a numeric test's gain is reduced by the bits that encode its threshold.
        saved = _bits(totals) - lowest - np.log2(np.maximum(np.add.reduceat(allowed, starts), 1))
        valid = saved > TINY * weights[nodes]
        spread = _n_log_n(below[:, cut].sum(axis=0)) + _n_log_n(above[:, cut].sum(axis=0))
        middle = (
            feature.distinct[code[cut]] / 2 + feature.distinct[code[np.minimum(cut + 1, len(code) - 1)]] / 2
        )
        nearest = np.searchsorted(feature.distinct, middle, side="right") - 1
        following = code[np.minimum(cut + 1, len(code) - 1)]
        threshold[nodes] = feature.distinct[np.maximum(np.minimum(nearest, following - 1), code[cut])]

    split_bits = _n_log_n(weights[nodes]) - spread - _n_log_n(weights[nodes] - known)
    gain[nodes[valid]] = saved[valid] / weights[nodes[valid]]
    ratio[nodes[valid]] = saved[valid] / split_bits[valid]
    return gain, ratio, threshold


def _choose(gain: np.ndarray, ratio: np.ndarray, averaged: np.ndarray) -> np.ndarray:
    """For each node, the feature with the best gain ratio among those with at least the average gain."""
    tests = (~np.isnan(gain[averaged])).sum(axis=0)
    average = np.nansum(gain[averaged], axis=0) / np.maximum(tests, 1)
    ratio = np.where((gain >= average - SLACK) & (tests > 0), ratio, 0)
    best = ratio.max(axis=0)
    return np.where(best > TINY, (ratio > best - TINY).argmax(axis=0), LEAF)


def _collapsed(tree: Tree) -> Tree:
    """Make a leaf of each subtree that gets no more training cases right than a leaf would."""
    as_leaf = errors(tree.counts)
    as_subtree = as_leaf.copy()
    for nodes in reversed(list(tree.levels(np.array([0])))):
        nodes = nodes[tree.feature[nodes] != LEAF]
        child, parent = tree.children(nodes)
        as_subtree[nodes] = np.bincount(parent, as_subtree[child], len(nodes))
    tree.feature[as_subtree >= as_leaf - SLACK] = LEAF
    return tree


def _leaves(counts: np.ndarray) -> Tree:
    none = np.zeros(len(counts), dtype=np.intp)
    return Tree(none + LEAF, none + np.nan, none.copy(), none.copy(), counts)


def _distinct(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct keys and each key's position among them, by counting where that beats sorting."""
    if limit > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(limit, dtype=bool)
    present[keys] = True
    distinct, position = np.flatnonzero(present), np.empty(limit, dtype=np.intp)
    position[distinct] = np.arange(len(distinct))
    return distinct, position[keys]


def _bits(counts: np.ndarray) -> np.ndarray:
    """The entropy of each column's classes, in bits, times its number of cases."""
    return _n_log_n(counts.sum(axis=0)) - _n_log_n(counts).sum(axis=0)


def _n_log_n(n: np.ndarray) -> np.ndarray:
    return n * np.log2(np.maximum(n, 1e-300))
