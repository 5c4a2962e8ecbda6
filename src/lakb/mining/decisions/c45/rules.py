"""From a tree to an ordered list of rules: generalise each path, then select rules by description length.

A set of training cases is a Python integer with a bit for each, so that a conjunction is one `&`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import accumulate
from math import lgamma, log, log2
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from lakb.mining.decisions.c45.growing import Feature
from lakb.mining.decisions.c45.pruning import pessimistic_errors
from lakb.mining.decisions.c45.tree import LEAF, Tree

THEORY_WEIGHT = 0.5
"""C4.5 discounts the bits of the rules themselves, because many different rules say the same thing."""
OPERATORS = {"=": np.equal, "<=": np.less_equal, ">": np.greater}


class Comparison(NamedTuple):
    """A test of one feature. An unknown value fails it."""

    feature: int
    operator: str
    value: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return OPERATORS[self.operator](values[:, self.feature], self.value)


@dataclass(frozen=True)
class Rule:
    comparisons: tuple[Comparison, ...]
    label: int
    """The position of its conclusion in `classes_`."""
    accuracy: float
    """Pessimistic: the lower confidence limit of its accuracy on the training cases."""

    def covers(self, values: np.ndarray) -> np.ndarray:
        return np.all([comparison.holds(values) for comparison in self.comparisons], axis=0)


def draw_rules(
    tree: Tree, values: np.ndarray, features: list[Feature], labels: np.ndarray, confidence: float
) -> tuple[list[Rule], int]:
    """The rules in the order in which they are tried, and the class of cases that none covers."""
    total = len(labels)
    members = [_as_set(labels == label) for label in range(labels.max() + 1)]
    passing = cache(lambda comparison: _as_set(comparison.holds(values)))

    def covered(rule: Rule) -> int:
        return reduce(and_, map(passing, rule.comparisons))

    def error_rates(sets: Sequence[int], label: int) -> np.ndarray:
        cases = np.array([cases.bit_count() for cases in sets])
        right = np.array([(cases & members[label]).bit_count() for cases in sets])
        return pessimistic_errors(cases, cases - right, confidence) / np.maximum(cases, 1e-12)

    @cache
    def less_one(path: tuple[Comparison, ...], label: int) -> Rule | tuple[Comparison, ...]:
        """The path without its least useful comparison, or the finished rule if it needs them all."""
        sets = [passing(comparison) for comparison in path]
        before = list(accumulate(sets, and_, initial=(1 << total) - 1))
        after = list(accumulate(reversed(sets), and_, initial=before[0]))[::-1]
        rates = error_rates([*map(and_, before, after[1:]), before[-1]], label)
        worst = int(rates.argmin())
        if worst == len(path):
            return Rule(path, label, 1 - float(rates[-1]))
        return path[:worst] + path[worst + 1 :]

    found: dict[Rule, int] = {}
    for path, label in _paths(tree):
        rule: Rule | tuple[Comparison, ...] = path
        while not isinstance(rule, Rule):
            rule = less_one(rule, label)
        if rule.comparisons and rule.accuracy > (members[label].bit_count() + 1) / (total + 2):
            found[rule] = covered(rule)

    groups = []
    for label, wanted in enumerate(members):
        rules = sorted((rule for rule in found if rule.label == label), key=lambda rule: -rule.accuracy)
        kept = _cheapest_subset([found[r] for r in rules], [_bits(r, features) for r in rules], wanted, total)
        groups.append([rules[position] for position in kept])
    return _polished(_ordered(groups, found, members), found, members)


def _paths(tree: Tree) -> Iterator[tuple[tuple[Comparison, ...], int]]:
    """The comparisons on the way to each leaf that has cases, less those that a later one implies."""
    waiting: list[tuple[int, dict[tuple[int, str], float]]] = [(0, {})]
    while waiting:
        node, path = waiting.pop()
        feature, threshold = int(tree.feature[node]), float(tree.threshold[node])
        if feature != LEAF:
            for branch in range(tree.branches[node]):
                operator, value = ("=", branch) if np.isnan(threshold) else (("<=", ">")[branch], threshold)
                waiting.append((tree.first[node] + branch, path | {(feature, operator): value}))
        elif tree.counts[node].sum() >= 1:
            comparisons = sorted(Comparison(*key, value) for key, value in path.items())
            yield tuple(comparisons), int(tree.counts[node].argmax())


def _bits(rule: Rule, features: list[Feature]) -> float:
    """The description length, in bits, of a rule's comparisons, whose order does not matter."""
    tested = [features[comparison.feature] for comparison in rule.comparisons]
    outcomes = (len(f.distinct) if f.categorical else 2 * (len(f.distinct) - 1) ** 0.5 for f in tested)
    return sum(log2(len(features) * choices) for choices in outcomes) - _log_factorial(len(tested))


def _cheapest_subset(covers: list[int], bits: list[float], wanted: int, total: int) -> list[int]:
    """The rules that describe one class, exceptions included, in the fewest bits that a search finds."""
    members = wanted.bit_count()

    def cost(chosen: set[int], cases: int) -> float:
        fired, right = cases.bit_count(), (cases & wanted).bit_count()
        theory = sum(bits[rule] for rule in chosen) - _log_factorial(len(chosen))
        return (
            THEORY_WEIGHT * theory + _log_choose(fired, right) + _log_choose(total - fired, members - right)
        )

    def improved(chosen: set[int]) -> tuple[float, list[int]]:
        while True:
            start = chosen
            once, twice = _overlaps(covers[rule] for rule in chosen)
            lowest = cost(chosen, once)
            for rule, cases in enumerate(covers):
                changed = once & ~(cases & ~twice) if rule in chosen else once | cases
                if (bits_then := cost(chosen ^ {rule}, changed)) < lowest - 1e-9:
                    chosen, lowest = chosen ^ {rule}, bits_then
                    once, twice = _overlaps(covers[rule] for rule in chosen)
            if chosen is start:
                return lowest, sorted(chosen)

    return min(improved(set()), improved(set(range(len(covers)))))[1]


def _ordered(groups: list[list[Rule]], covers: dict[Rule, int], members: list[int]) -> list[Rule]:
    """Class by class, each time taking the one whose rules wrongly claim the fewest remaining cases."""
    claims = {label: reduce(or_, map(covers.__getitem__, rules), 0) for label, rules in enumerate(groups)}
    ordered: list[Rule] = []
    while claims:
        label = min(claims, key=lambda label: (claims[label] & ~members[label]).bit_count())
        taken = claims.pop(label)
        claims = {other: cases & ~taken for other, cases in claims.items()}
        ordered += groups[label]
    return ordered


def _polished(rules: list[Rule], covers: dict[Rule, int], members: list[int]) -> tuple[list[Rule], int]:
    """Choose the default class, and drop rules for as long as that puts more training cases right."""
    while True:
        taken = list(accumulate((covers[rule] for rule in rules), or_, initial=0))
        default = max(
            range(len(members)), key=lambda c: ((members[c] & ~taken[-1]).bit_count(), members[c].bit_count())
        )
        right_later, harm = members[default], [0] * len(rules)
        for position, rule in reversed(list(enumerate(rules))):
            decided = covers[rule] & ~taken[position]
            harm[position] = (decided & right_later).bit_count() - (decided & members[rule.label]).bit_count()
            right_later = right_later & ~covers[rule] | covers[rule] & members[rule.label]
        if max(harm, default=0) <= 0:
            return rules, default
        del rules[harm.index(max(harm))]


def _overlaps(sets: Iterator[int]) -> tuple[int, int]:
    """The cases in at least one of the sets, and those in at least two."""
    once = twice = 0
    for cases in sets:
        once, twice = once | cases, twice | once & cases
    return once, twice


def _as_set(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _log_factorial(n: int) -> float:
    return lgamma(n + 1) / log(2)


def _log_choose(n: int, k: int) -> float:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
