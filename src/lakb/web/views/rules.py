"""The action rules that fired in a run, and the rules that were mined from it."""

from dataclasses import replace

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.text import counted, percent
from lakb.web.views import student_groups
from lakb.web.views.group_lists import (
    by_node,
    distinct_names,
    figure_of,
    percent_of_group,
    statuses_after_habits,
)
from lakb.web.views.groupings import Group, by_rule
from lakb.web.views.rows import Data, Row, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

SCOPES = {
    LAKB.LiveScope: "earlier runs",
    LAKB.CourseScope: "this course's finished runs",
    LAKB.GlobalScope: "all finished runs",
    LAKB.ClusterScope: "one cluster of this run",
}
"""From whom each kind of rule set was learnt, in the order in which the page shows them."""
FEWEST_OTHERS = 0.02
"""A smaller share of a class cannot be worked out from an association's rounded figures."""
OUTCOMES = {
    LAKB.Pass: "passed",
    LAKB.Fail: "failed",
    LAKB.Withdrawn: "withdrew",
    LAKB.Distinction: "had a distinction",
}


def rules(snapshot: Snapshot, run: RunSummary) -> Data:
    """Whom each action rule flagged in the `run`, its sets of decision rules, LVQ's groups, and its associations."""
    sets = _rule_sets(snapshot, run)
    covered = {group.value: group for group in _decision_rules(snapshot, run, sets)}
    return {
        "miners": miner_statuses(snapshot, run.id, "associations")
        | statuses_after_habits(snapshot, run, "decisions"),
        "fired": [_row(group) for group in by_rule(snapshot, run)],
        "sets": [
            {
                "learnt_from": learnt_from,
                "cases": figure_of(snapshot, node, LAKB.groupSize),
                "right": figure_of(snapshot, node, LAKB.heldOutAccuracy),
                "guess": figure_of(snapshot, node, LAKB.majorityAccuracy),
                "rules": [_row(covered[rule.value]) for rule in _rules_of(snapshot, node)],
            }
            for node, learnt_from in sets.items()
        ],
        "prototypes": [_row(group) for group in prototype_groups(snapshot, run)],
        "associations": [
            row | _comparison(row, run.minimum_group)
            for row in query_rows(snapshot, "page-associations", run=run.id)
        ],
    }


def decision_rules(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """For each decision rule that applies in the `run`, the students whom it covers, if any."""
    return _decision_rules(snapshot, run, _rule_sets(snapshot, run))


def prototype_groups(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """For each of LVQ's groups in the narrowest set that has any, the `run`'s students who fit its description."""
    by_set = (snapshot.subjects(LAKB.prototypeOf, node) for node in _applying(snapshot, run))
    if not (nodes := next(filter(None, by_set), None)):
        return []
    nodes.sort(key=lambda node: -figure_of(snapshot, node, LAKB.groupSize))
    habits = by_node(snapshot, run, "habit")[0]
    phrases = [
        [
            f"a type of student who {snapshot.text(node, LAKB.conditionWords)}",
            f"and often {_result(snapshot, node)}",
        ]
        for node in nodes
    ]
    groups = []
    for node, name in zip(nodes, distinct_names(phrases), strict=True):
        meeting = [
            {
                s
                for habit in snapshot.objects(condition, LAKB.metBy)
                if habit in habits
                for s in habits[habit].students
            }
            for condition in snapshot.objects(node, LAKB.condition)
        ]
        fits = percent_of_group(snapshot, node, LAKB.descriptionCoverage)
        definition = f"{_record(snapshot, node, 'of this type')} The description fits {fits} of them."
        groups.append(Group(node.value, name, definition, dict.fromkeys(set.intersection(*meeting))))
    return groups


def _comparison(rule: Row, minimum_group: int) -> Row:
    """The `usual` share to set beside an association's confidence, and `among` whom.

    It is the other students' if there are enough, since a group that is most of a class is always near the class.
    """
    everyone, inside = (round(rule["students"] / rule[share]) for share in ("support", "confidence"))
    in_class = rule["confidence"] / rule["lift"]
    if everyone - inside < max(minimum_group, FEWEST_OTHERS * everyone):
        return {"usual": in_class, "among": "class"}
    others = (round(in_class * everyone) - rule["students"]) / (everyone - inside)
    return {"usual": min(max(others, 0), 1), "among": "others"}


def _applying(snapshot: Snapshot, run: RunSummary) -> list[NamedNode]:
    sets = snapshot.subjects(LAKB.appliesInRun, snapshot.run(run.id))
    return sorted(sets, key=lambda node: list(SCOPES).index(snapshot.one(node, LAKB.ruleScope)))


def _rule_sets(snapshot: Snapshot, run: RunSummary) -> dict[NamedNode, str]:
    """Each set that applies in the `run`, and in words, from whom it was learnt."""
    sets = {node: SCOPES[snapshot.one(node, LAKB.ruleScope)] for node in _applying(snapshot, run)}
    of_cluster = {node: cluster for node in sets if (cluster := snapshot.text(node, LAKB.ofCluster))}
    clusters = (
        {group.value: group.name for group in student_groups.clusters(snapshot, run)} if of_cluster else {}
    )
    for node in sets:
        if weeks := figure_of(snapshot, node, LAKB.afterWeeks):
            sets[node] = f"{sets[node]}, as they stood after {counted(weeks, 'week')}"
        elif node in of_cluster and of_cluster[node] in clusters:
            sets[node] = f"this run's cluster “{clusters[of_cluster[node]]}”"
    return sets


def _rules_of(snapshot: Snapshot, rule_set: NamedNode) -> list[NamedNode]:
    """The most interesting first."""
    found = snapshot.subjects(LAKB.inRuleSet, rule_set)
    return sorted(found, key=lambda rule: -figure_of(snapshot, rule, LAKB.interest))


def _decision_rules(snapshot: Snapshot, run: RunSummary, sets: dict[NamedNode, str]) -> list[Group]:
    found = by_node(snapshot, run, "coveredBy")[0] if sets else {}
    phrases = {
        rule: [f"students who {snapshot.text(rule, LAKB.conditionWords)}", f"as learnt from {learnt_from}"]
        for node, learnt_from in sets.items()
        for rule in _rules_of(snapshot, node)
    }
    groups = []
    for rule, name in zip(phrases, distinct_names(list(phrases.values())), strict=True):
        tested = percent(figure_of(snapshot, rule, LAKB.heldOutAccuracy))
        definition = (
            f"{_record(snapshot, rule, 'like this')} Among those kept back to test the rule, {tested} did."
        )
        group = found.get(rule) or Group(rule.value, "", "", {})
        groups.append(replace(group, name=name, definition=definition))
    return groups


def _record(snapshot: Snapshot, node: NamedNode, which: str) -> str:
    """How the cases of a rule or an LVQ group did."""
    cases, usual = (figure_of(snapshot, node, term) for term in (LAKB.groupSize, LAKB.baseRate))
    share = percent_of_group(snapshot, node, LAKB.accuracy)
    return f"Of {cases:,} past students {which}, {share} {_result(snapshot, node)}, against {percent(usual)} of all."


def _result(snapshot: Snapshot, node: NamedNode) -> str:
    """The conclusion of a rule or an LVQ group, as what students did."""
    conclusion = snapshot.one(node, LAKB.conclusion)
    if conclusion == LAKB.Pass and any(
        snapshot.store.quads_for_pattern(None, LAKB.outcome, LAKB.Distinction)
    ):
        return "passed without a distinction"
    if conclusion in OUTCOMES:
        return OUTCOMES[conclusion]
    return f"ended with {(snapshot.text(conclusion, SKOS.definition) or '').lower().replace(',', '').rstrip('.')}"


def _row(group: Group) -> Row:
    return {
        "value": group.value,
        "name": group.name,
        "definition": group.definition,
        "students": len(group.students),
    }
