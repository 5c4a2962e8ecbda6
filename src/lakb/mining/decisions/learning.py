"""Learn one set of rules on three quarters of the cases, and test it on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lakb.mining.decisions.cases import AMOUNT, COLUMNS, GRADE, UNKNOWN, Target, level_matrix
from lakb.mining.decisions.lvq import nearest_prototype, train_lvq
from lakb.mining.decisions.prototypes import PrototypeGroup, prototype_groups
from lakb.mining.habits.conditions import TOP, Condition, all_hold
from lakb.mining.habits.levels import GRADE_LIMITS, TIME_OF_DAY
from lakb.mining.habits.tallies import counts_of
from lakb.mining.miner import Context

if TYPE_CHECKING:
    from lakb.mining.decisions.c45.rules import Rule

FEWEST_CASES = 40
HELD_OUT = 0.25


@dataclass(frozen=True)
class DecisionRule:
    conditions: tuple[Condition, ...]
    label: int
    figures: dict[str, float]
    """By ontology property."""

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest level that it allows (rows) in each of COLUMNS."""
        spans = {condition.column: (condition.lowest, condition.highest) for condition in self.conditions}
        return np.array([spans.get(name, (UNKNOWN, TOP)) for name in COLUMNS], dtype=np.int8).T

    def covers(self, values: np.ndarray) -> np.ndarray:
        """Whether each student in the `level_matrix` meets all the conditions."""
        return ((values >= self.bounds[0]) & (values <= self.bounds[1])).all(axis=1)


@dataclass(frozen=True)
class RuleSet:
    target: Target
    rules: list[DecisionRule]
    """In the order in which they are tried."""
    default: int
    cases: int
    measures: dict[str, float]
    groups: Sequence[PrototypeGroup] = ()

    def covers(self, levels: pl.DataFrame) -> np.ndarray:
        """Whether each student (rows) meets all the conditions of each rule (columns)."""
        values = level_matrix(levels)
        return np.column_stack([rule.covers(values) for rule in self.rules])

    def conclude(self, values: np.ndarray) -> np.ndarray:
        """The label of the first rule that covers each student in the `level_matrix`, or else the default."""
        labels = np.full(len(values), self.default)
        for rule in reversed(self.rules if len(values) else []):
            labels[rule.covers(values)] = rule.label
        return labels


def learn(target: Target, cases: pl.DataFrame, context: Context, with_groups: bool = False) -> RuleSet | None:
    """The rules that cover enough students and do better than chance on the held-out ones, if any do.

    Args:
        target: What the rules conclude.
        cases: As `labelled` gives them.
        context: The miner's options, the seed and the minimum group size.
        with_groups: Also describe the groups of the LVQ classifier with which the rules are compared.
    """
    columns = [name for name in COLUMNS if name in cases.columns]
    fewest, labels = context.settings.minimum_group, cases["label"].to_numpy()
    if len(cases) < fewest_cases(context) or not columns or len(np.unique(labels)) < 2:
        return None
    from lakb.mining.decisions.c45 import C45Rules

    values = counts_of(cases, columns).astype(float)
    held_out = _held_out(labels, context.settings.seed)
    model = C45Rules(
        confidence=context.options.confidence,
        min_cases=max(fewest, int(context.options.smallest_share * (~held_out).sum())),
        categorical=[columns.index(TIME_OF_DAY)] if TIME_OF_DAY in columns else [],
    ).fit(values[~held_out], labels[~held_out])
    if not model.rules_:
        return None

    covers, concluded = model.covers(values), model.classes_[[rule.label for rule in model.rules_]]
    right = labels[:, None] == concluded
    significant = _significant(covers[held_out], right[held_out], context.options.significance)
    rules = []
    for n in np.flatnonzero(significant & (covers.sum(axis=0) >= fewest)):
        conditions = _as_conditions(model.rules_[n], columns, model.categories_)
        figures = _figures(conditions, cases, covers[:, n], right[:, n], held_out, context.options.confidence)
        figures["pessimisticAccuracy"] = round(float(model.rules_[n].accuracy), 3)
        rules.append(DecisionRule(conditions, int(concluded[n]), figures))
    if not rules:
        return None

    # The set is scored as C4.5 left it, since dropping rules by the held-out cases would inflate its accuracy.
    correct = model.predict(values) == labels
    measures = {"held_out_accuracy": correct[held_out].mean(), "training_accuracy": correct[~held_out].mean()}
    amounts = np.nan_to_num(counts_of(cases, [name for name in cases.columns if name.startswith(AMOUNT)]))
    prototypes, classes = train_lvq(amounts[~held_out], labels[~held_out], context.settings.seed)
    nearest = nearest_prototype(prototypes, amounts)
    measures |= _baselines(target, cases, amounts, held_out)
    measures["lvq_accuracy"] = np.mean((classes[nearest] == labels)[held_out])
    measures = {name: round(float(value), 3) for name, value in measures.items()}
    groups = prototype_groups(cases, nearest, classes, fewest) if with_groups else []
    return RuleSet(target, rules, int(model.classes_[model.default_]), len(cases), measures, groups)


def fewest_cases(context: Context) -> int:
    return max(FEWEST_CASES, 2 * context.settings.minimum_group)


def _significant(covers: np.ndarray, right: np.ndarray, significance: float) -> np.ndarray:
    """Which rules (columns) beat chance on these cases, by Fisher's exact test with Benjamini-Hochberg.

    C4.5 finds rules in pure noise too, and about half of those beat the base rate on new cases by luck.
    """
    from scipy.stats import false_discovery_control, hypergeom

    chance = hypergeom.sf(
        (covers & right).sum(axis=0) - 1, len(covers), right.sum(axis=0), covers.sum(axis=0)
    )
    return covers.any(axis=0) & (false_discovery_control(chance.clip(0, 1)) <= significance)


def _as_conditions(rule: "Rule", columns: list[str], categories: dict) -> tuple[Condition, ...]:
    """A rule's comparisons as one range of levels for each column."""
    ranges: dict[int, tuple[int, int]] = {}
    for feature, operator, value in rule.comparisons:
        level = int(categories[feature][int(value)] if operator == "=" else value)
        lowest, highest = ranges.get(feature, (0, TOP))
        ranges[feature] = {"=": (level, level), "<=": (lowest, level), ">": (level + 1, highest)}[operator]
    return tuple(Condition(columns[feature], *span) for feature, span in ranges.items())


def _held_out(labels: np.ndarray, seed: int) -> np.ndarray:
    """A random quarter of each class."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    return np.argsort(order) % round(1 / HELD_OUT) == 1


def _figures(
    conditions: tuple[Condition, ...],
    cases: pl.DataFrame,
    covered: np.ndarray,
    right: np.ndarray,
    held_out: np.ndarray,
    confidence: float,
) -> dict[str, float]:
    """Accuracies, and the three qualities for which the paper had its rules rated."""
    from lakb.mining.decisions.c45.pruning import pessimistic_errors

    accuracy, tested = right[covered].mean(), right[covered & held_out]
    validity = 1 - pessimistic_errors(np.array(len(tested)), (~tested).sum(), confidence) / len(tested)
    shorter = ([c for c in conditions if c != dropped] for dropped in conditions)
    expected = max(right.mean(), *(right[all_hold(rest, cases)].mean() for rest in shorter))
    novelty = max(accuracy - expected, 0) / max(1 - expected, 1e-9)
    simplicity = 1 / len(conditions)
    figures = {
        "accuracy": accuracy,
        "baseRate": right.mean(),
        "trainingAccuracy": right[covered & ~held_out].mean(),
        "heldOutAccuracy": tested.mean(),
        "validity": validity,
        "novelty": novelty,
        "simplicity": simplicity,
        "interest": (2 * validity + novelty + simplicity) / 4,
    }
    counts = {"groupSize": int(covered.sum()), "heldOutCases": len(tested)}
    return {name: round(float(value), 3) for name, value in figures.items()} | counts


def _baselines(
    target: Target, cases: pl.DataFrame, amounts: np.ndarray, held_out: np.ndarray
) -> dict[str, float]:
    """Held-out figures for the commonest class, and for linear regression on the `amounts`."""
    labels, values = cases["label"].to_numpy(), cases["value"].to_numpy().astype(float)
    points = np.column_stack([amounts, np.ones(len(cases))])
    fitted = points[held_out] @ np.linalg.lstsq(points[~held_out], values[~held_out])[0]
    limits = GRADE_LIMITS if target == GRADE else np.arange(len(target.conclusions) - 1) + 0.5
    truth = labels[held_out]
    return {
        "majority_accuracy": np.mean(truth == np.bincount(labels[~held_out]).argmax()),
        "regression_accuracy": np.mean(truth == np.digitize(fitted, limits)),
        "regression_r2": 1 - np.mean((fitted - values[held_out]) ** 2) / max(values[held_out].var(), 1e-9),
    }
