"""Rule sets, and the students whom they cover, as findings."""

from collections.abc import Mapping

import polars as pl

from lakb.mining.decisions.changes import smallest_changes
from lakb.mining.decisions.learning import RuleSet
from lakb.mining.habits.conditions import condition_table, conjunction
from lakb.records.findings import Table

PROPERTIES = {
    "held_out_accuracy": "heldOutAccuracy",
    "training_accuracy": "trainingAccuracy",
    "majority_accuracy": "majorityAccuracy",
    "regression_accuracy": "regressionAccuracy",
    "regression_r2": "regressionR2",
    "lvq_accuracy": "lvqAccuracy",
}


def rule_tables(name: str, rules: RuleSet, scope: Mapping[str, object]) -> list[Table]:
    """The set with the id `name` and the properties in `scope`, its rules and their conditions."""
    facts = {"id": name, **scope, "ruleTarget": rules.target.name, "groupSize": rules.cases}
    facts |= {PROPERTIES[measure]: value for measure, value in rules.measures.items()}
    facts["defaultConclusion"] = rules.target.conclusions[rules.default]
    ids = _ids(name, rules)
    rows = [
        {
            "id": ids[n],
            "inRuleSet": name,
            "ruleNumber": n + 1,
            "conclusion": rules.target.conclusions[rule.label],
        }
        | conjunction(ids[n], rule.conditions)
        | rule.figures
        for n, rule in enumerate(rules.rules)
    ]
    return [
        Table("RuleSet", pl.DataFrame([facts])),
        Table("DecisionRule", pl.DataFrame(rows)),
        condition_table({ids[n]: rule.conditions for n, rule in enumerate(rules.rules)}),
    ]


def group_tables(name: str, rules: RuleSet) -> list[Table]:
    """The LVQ groups of the set with the id `name`, and their conditions."""
    groups = {f"{name}-prototype-{number}": group for number, group in enumerate(rules.groups, 1)}
    rows = [
        {
            "id": node,
            "prototypeOf": name,
            "conclusion": rules.target.conclusions[group.label],
            "groupSize": group.size,
            "accuracy": group.accuracy,
            "baseRate": group.base_rate,
        }
        | group.description.properties(node)
        for node, group in groups.items()
    ]
    conditions = {node: group.description.conditions for node, group in groups.items()}
    return [Table("PrototypeGroup", pl.DataFrame(rows)), condition_table(conditions)] if rows else []


def covered(name: str, rules: RuleSet, cases: pl.DataFrame, across: bool = False) -> Table:
    student, rule = rules.covers(cases).nonzero()
    rows = pl.DataFrame(
        {"person": cases["person"].gather(student), "coveredBy": pl.Series(_ids(name, rules)).gather(rule)}
    )
    return Table(
        "Enrolment", rows.group_by("person", maintain_order=True).agg("coveredBy"), ("coveredBy",) * across
    )


def changes(name: str, rules: RuleSet, cases: pl.DataFrame, across: bool = False) -> Table:
    better, habits = smallest_changes(rules, cases)
    columns = {
        "person": cases["person"],
        "changeTo": habits,
        "betterRule": pl.Series(_ids(name, rules)).gather(better),
    }
    return Table("Enrolment", pl.DataFrame(columns).drop_nulls("betterRule"), ("betterRule",) * across)


def _ids(name: str, rules: RuleSet) -> list[str]:
    return [f"{name}-rule-{n + 1}" for n in range(len(rules.rules))]
