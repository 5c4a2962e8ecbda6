"""Association rules between students' attributes and their engagement or outcome, by Apriori."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import ceil, comb
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from lakb.errors import nearest
from lakb.mining.miner import Context, Miner, Need, UnsupportedError
from lakb.mining.wording import listed
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section

TARGETS = ("engagement", "outcome")
MOST_ITEMS, MOST_ANTECEDENTS = 500, 30_000
NOTHING_KNOWN = (
    "Associations relate engagement to students' outcomes or attributes, such as study mode, and no source has one "
    "in which they differ. Add a gradebook with final results, or a list of students with such columns."
)
NOTHING_TO_RELATE = (
    "Associations relate two of these: attributes, engagement and outcomes. The sources give only one. "
    "Add the course's activity log, a gradebook with final results, or columns such as study mode."
)
OUTCOME_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "withdrawn": "withdrew",
    "distinction": "had a distinction",
}


class Options(Section):
    """Settings of the `associations` miner."""

    support: float = Field(default=0.1, ge=0.01, le=1)
    """The least share of students who must fit both sides of a rule."""
    confidence: float = Field(default=0, ge=0, le=1)
    """The least share of the students who fit the antecedent who must also fit the consequent."""
    consequents: Literal["targets", "any"] = "targets"
    """With `targets`, a consequent is an engagement level or an outcome. `any` allows attributes too."""
    significance: float = Field(default=0.05, gt=0, le=1)
    """The accepted chance of any false rule in a run. At 1, rules are not tested."""
    improving: bool = True
    """Keep only rules that are more confident than every rule made by dropping some of their conditions."""
    conditions: int = Field(default=4, ge=1, le=8)
    """The most conditions in an antecedent."""
    attributes: tuple[str, ...] | None = None
    """The attributes to use. By default, all."""
    most_rules: int = Field(default=1000, ge=1)
    """The most rules kept for a run, by lift."""


@dataclass(frozen=True)
class Items:
    """The frequent `attribute=value` items, in order of attribute."""

    names: list[str]
    words: list[str]
    """For each item, what follows “students who”."""
    attributes: np.ndarray
    held: np.ndarray
    """Whether each student, a row, has each item, a column."""


def mine(run: Run, context: Context) -> Findings:
    options = context.options
    students = _transactions(run, context)
    least = max(ceil(options.support * len(students) - 1e-9), context.settings.minimum_group)
    items = _items(students, least)
    consequents = np.flatnonzero(np.isin(items.attributes, TARGETS) | (options.consequents == "any"))
    # An outcome is known only at the end of a run, so it is not used as a condition.
    conditions = np.flatnonzero((items.attributes != "outcome") | (options.consequents == "any"))
    if not len(consequents) and run.events.is_empty() and not run.students["outcome"].count():
        raise UnsupportedError(NOTHING_TO_RELATE)
    if not any((items.attributes[conditions] != items.attributes[item]).any() for item in consequents):
        raise UnsupportedError(
            f"An association must be true of {least} students, and of these {len(students)}, too few share an "
            "outcome, an attribute or a level of engagement that the others lack. It takes a larger class, or "
            "more columns such as study mode in the list of students."
        )

    depth = _most_conditions(items.attributes[conditions], len(students) / least, options.conditions)
    antecedents = _frequent_sets(items, conditions, least, depth)
    candidates = _candidates(items, antecedents, consequents)
    rules = _significant_rules(candidates, least, len(students), options)

    notes = []
    if depth < options.conditions and depth in map(len, antecedents):
        notes.append(
            f"With so many attributes, rules have at most {depth} of {options.conditions} conditions."
        )
    if len(rules) > options.most_rules:
        notes.append(f"Of {len(rules):,} rules, the {options.most_rules:,} with the highest lift are kept.")
    described = _rule_table(rules, items, antecedents).head(options.most_rules)
    measures = {"rules": len(described), "rules_tested": len(candidates), "students": len(students)}
    return Findings([Table("AssociationRule", described)], measures, notes)


def _has_variables(number: int, run: Run) -> bool:
    """Whether students differ, and some are alike, in this `number` of their attributes and outcome."""
    columns = (_banded(run.students[name]) for name in ("outcome", *run.attributes))
    informative = (c for c in columns if c.n_unique() > 1 and c.drop_nulls().n_unique() < c.count())
    return len(list(islice(informative, number))) == number


def _transactions(run: Run, context: Context) -> pl.DataFrame:
    """A row for each student: attributes, then the engagement level and the outcome where there are any."""
    chosen = run.attributes if context.options.attributes is None else sorted(set(context.options.attributes))
    if unknown := next((name for name in chosen if name not in run.attributes), None):
        hint = nearest(unknown, run.attributes)
        raise UnsupportedError(f"miners.associations.attributes: the run has no attribute {unknown!r}.{hint}")
    attributes = (
        run.students[name].alias(f"{name} (attribute)" if name in TARGETS else name) for name in chosen
    )
    students = run.students.select("person", *attributes, "outcome")
    if "engagement" in context.earlier:
        levels = context.earlier["engagement"].handover["levels"].rename({"level": "engagement"})
        students = students.join(levels, on="person")
    return students.drop("person")


def _items(students: pl.DataFrame, least: int) -> Items:
    """Values that at least `least` students have, but not all: those would only lengthen rules."""
    found = {}
    for column in map(_banded, students):
        values = np.array(column.to_list(), dtype=object)
        for value, count in sorted(Counter(column.drop_nulls()).items()):
            if least <= count < len(students):
                found[column.name, value] = values == value
    if len(found) > MOST_ITEMS:
        raise UnsupportedError(
            f"The attributes have {len(found):,} common values, and the limit is {MOST_ITEMS}. "
            "Choose some with the setting miners.associations.attributes."
        )
    held = np.array(list(found.values()), dtype=bool).reshape(len(found), len(students)).T
    names = [f"{name}={value}" for name, value in found]
    distinctions = "outcome" in students and "distinction" in students["outcome"].cast(pl.String)
    words = [_words(*item, distinctions) for item in found]
    return Items(names, words, np.array([name for name, _ in found]), held)


def _words(attribute: str, value: str, distinctions: bool) -> str:
    """What the students with an item did or had. `distinctions` is whether anyone in the run has one."""
    if attribute == "outcome":
        return "passed without a distinction" if value == "pass" and distinctions else OUTCOME_WORDS[value]
    if attribute == "engagement":
        return f"were at the {value} level of engagement"
    return f"had “{value}” for {attribute.replace('_', ' ')}"


def _banded(column: pl.Series) -> pl.Series:
    """Cut a continuous attribute into thirds. A column of ids is left alone, since no id reaches the support."""
    if column.n_unique() <= 10:
        return column
    numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
    known = numbers.drop_nulls().sort()
    if len(known) < 0.9 * column.count() or known.n_unique() <= 10:
        return column
    if known.unique_counts().top_k(5).sum() >= len(known) / 2:
        return column
    if known.is_unique().all() and (known % 1 == 0).all():
        return column
    low, high = (known[len(known) * third // 3] for third in (1, 2))
    labels = pl.Series([f"up to {low:.10g}", f"over {low:.10g} up to {high:.10g}", f"over {high:.10g}"])
    return labels.gather((numbers > low).cast(pl.Int32) + (numbers > high)).alias(column.name)


def _most_conditions(attributes: np.ndarray, disjoint: float, wanted: int) -> int:
    """The most conditions for which the number of antecedents cannot exceed MOST_ANTECEDENTS.

    One set of attributes has at most as many frequent itemsets as it has combinations of values. It also has
    at most `disjoint`, the number of separate groups of students that can each reach the support.
    """
    values = np.unique(attributes, return_counts=True)[1]
    combinations = np.ones(1)
    for count in values:
        combinations = np.convolve(combinations, [1, count])[: wanted + 1]
    bounds = [min(ways, comb(len(values), size) * disjoint) for size, ways in enumerate(combinations)]
    return (
        int(np.argmax(too_many)) - 1 if (too_many := np.cumsum(bounds) > MOST_ANTECEDENTS).any() else wanted
    )


def _frequent_sets(items: Items, conditions: np.ndarray, least: int, depth: int) -> list[tuple[int, ...]]:
    """Apriori's frequent itemsets, shortest first."""
    import pandas as pd
    from mlxtend.frequent_patterns import apriori

    support = (least - 0.5) / len(items.held)
    found = apriori(pd.DataFrame(items.held[:, conditions]), support, max_len=depth, low_memory=True)
    numbers = conditions.tolist()
    return sorted(
        (tuple(sorted(numbers[item] for item in itemset)) for itemset in found["itemsets"]), key=len
    )


def _candidates(items: Items, antecedents: list[tuple[int, ...]], consequents: np.ndarray) -> pl.DataFrame:
    """Every antecedent with every consequent of another attribute: its counts and its best sub-rule."""
    bits = np.packbits(items.held.T, axis=1)
    wanted, totals = bits[consequents], items.held[:, consequents].sum(axis=0)
    same_attribute = items.attributes[:, None] == items.attributes[consequents]
    covered = np.empty(len(antecedents), dtype=np.int64)
    both, best_sub_rule, allowed = (
        np.empty((len(antecedents), len(consequents)), kind) for kind in (int, float, bool)
    )
    best: dict[tuple[int, ...], np.ndarray] = {(): totals / len(items.held)}
    for row, antecedent in enumerate(antecedents):
        cover = np.bitwise_and.reduce(bits[list(antecedent)])
        covered[row] = np.bitwise_count(cover).sum()
        both[row] = np.bitwise_count(cover & wanted).sum(axis=1)
        shorter = (antecedent[:drop] + antecedent[drop + 1 :] for drop in range(len(antecedent)))
        best_sub_rule[row] = np.max([best[parent] for parent in shorter], axis=0)
        best[antecedent] = np.maximum(best_sub_rule[row], both[row] / covered[row])
        allowed[row] = ~same_attribute[list(antecedent)].any(axis=0)
    rows, columns = np.nonzero(allowed)
    return pl.DataFrame(
        {
            "antecedent": rows,
            "consequent": consequents[columns],
            "covered": covered[rows],
            "total": totals[columns],
            "both": both[allowed],
            "best_sub_rule": best_sub_rule[allowed],
        }
    )


def _significant_rules(candidates: pl.DataFrame, least: int, students: int, options: Options) -> pl.DataFrame:
    """The rules that pass the thresholds and Fisher's exact test, corrected for every candidate."""
    from scipy.stats import hypergeom

    confidence = pl.col("both") / pl.col("covered")
    rules = candidates.filter(
        pl.col("both") >= least,
        confidence >= options.confidence,
        (confidence > pl.col("best_sub_rule") + 1e-12) | (not options.improving),
    )
    p_value = hypergeom.sf(rules["both"] - 1, students, rules["total"], rules["covered"])
    return rules.with_columns(
        support=pl.col("both") / students,
        confidence=confidence,
        lift=confidence * students / pl.col("total"),
        p_value=pl.Series(p_value * len(candidates)).clip(0, 1),
    ).filter(pl.col("p_value") <= options.significance)


def _rule_table(rules: pl.DataFrame, items: Items, antecedents: list[tuple[int, ...]]) -> pl.DataFrame:
    texts = [" & ".join(items.names[item] for item in antecedents[row]) for row in rules["antecedent"]]
    words = [listed([items.words[item] for item in antecedents[row]]) for row in rules["antecedent"]]
    named = rules.select(
        antecedent=pl.Series(texts, dtype=pl.String),
        consequent=pl.Series(items.names).gather(rules["consequent"]),
        antecedentWords=pl.Series(words, dtype=pl.String),
        consequentWords=pl.Series(items.words).gather(rules["consequent"]),
        support=pl.col("support").round(4),
        confidence=pl.col("confidence").round(4),
        lift=pl.col("lift").round(4),
        correctedP=pl.col("p_value").round_sig_figs(3),
        groupSize="both",
    ).sort(-pl.col("lift"), "antecedent", "consequent")
    return named.with_columns(id=pl.int_range(1, pl.len() + 1).cast(pl.String))


MINER = Miner(
    "associations",
    "Apriori rules between attributes and engagement or outcome",
    mine,
    options=Options,
    needs=[
        Need(partial(_has_variables, 1), NOTHING_KNOWN),
        Need(lambda run: len(run.events) > 0 or _has_variables(2, run), NOTHING_TO_RELATE),
    ],
    after=["engagement"],
    weekly=True,
)
