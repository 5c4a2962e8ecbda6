"""A run's engagement bands and levels, learner groups and behaviour clusters, named and defined in plain words."""

from dataclasses import replace
from statistics import fmean, median

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, RDF, RDFS, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.text import counted, percent
from lakb.web.views.group_lists import (
    activity_figures,
    by_node,
    distinct_names,
    figure_of,
    percent_of_group,
    with_rest,
)
from lakb.web.views.groupings import Group
from lakb.web.views.rows import query_rows
from lakb.web.views.runs import RunSummary

BANDS = (LAKB.LowBand, LAKB.UsualBand, LAKB.HighBand)
LEVELS = {
    LAKB.LowEngagement: "the fewest",
    LAKB.FairlyLowEngagement: "the second fewest",
    LAKB.LowerMiddleEngagement: "just under a middling number",
    LAKB.MiddleEngagement: "a middling number",
    LAKB.UpperMiddleEngagement: "just over a middling number",
    LAKB.FairlyHighEngagement: "the second most",
    LAKB.HighEngagement: "the most",
}
"""How many clicks each level has, from the lowest."""
LEVEL_WORDS = {
    LAKB.markLevel: {LAKB.HighLevel: "passing on average", LAKB.LowLevel: "failing on average"},
    LAKB.forumLevel: {LAKB.HighLevel: "active in the forum", LAKB.LowLevel: "quieter in the forum"},
    LAKB.presenceLevel: {LAKB.HighLevel: "often online", LAKB.LowLevel: "less often online"},
}
COMPARISONS = {
    LAKB.academicPerformance: ("lower marks", "higher marks"),
    LAKB.networkPosition: ("fewer forum contacts", "more forum contacts"),
    LAKB.onlinePresence: ("fewer visits", "more visits"),
}
AMOUNTS = (
    (0.1, "barely active"),
    (0.5, "far less active"),
    (0.85, "less active"),
    (1.15, "about as active as usual"),
    (2, "more active"),
)
"""The words for a cluster whose activity is under each multiple of the class's."""
STANDS_OUT = 1.3
"""An activity is in a cluster's name if it is this many times its usual activity, or as far below."""


def bands(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s engagement bands, from the lowest."""
    found, rest = by_node(snapshot, run, "engagementBand")
    few, few_days, many = (
        figure_of(snapshot, term, RDF.value)
        for term in (LAKB.fewClicksBelow, LAKB.fewDaysBelow, LAKB.manyClicksAbove)
    )
    groups = [replace(found[band], name=snapshot.label(band)) for band in BANDS if band in found]
    if None not in (few, few_days, many):
        definitions = {
            LAKB.LowBand.value: f"Under {few:.0%} of the clicks of the class's middle student, and under "
            f"{few_days:.0%} of the active days.",
            LAKB.UsualBand.value: f"At least {few:.0%} of the middle student's clicks, and not well above the class.",
            LAKB.HighBand.value: f"Over {many:g} times the middle student's clicks, and more active days.",
        }
        groups = [replace(group, definition=definitions[str(group.value)]) for group in groups]
    definition = (
        "No band fits them: they have few clicks on the usual number of days, have changed since the last whole "
        "week, or joined after it or left before the start."
    )
    return with_rest(groups, rest, "in no band", definition)


def levels(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s k-means levels, from the lowest, however small."""
    found, rest = by_node(snapshot, run, "engagementLevel")
    groups = [
        replace(
            found[level],
            name=f"{snapshot.label(level)} level of clicks",
            definition=f"With the class split by clicks into groups of like students, the one with {clicks}.",
        )
        for level, clicks in LEVELS.items()
        if level in found
    ]
    return with_rest(
        groups, rest, "at no level", "They left before the start, or joined after the last whole week."
    )


def learner_groups(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s learner groups, in the order of their numbers."""
    found, rest = by_node(snapshot, run, "inLearnerGroup")
    nodes = sorted(found, key=lambda node: figure_of(snapshot, node, LAKB.learnerGroupNumber))
    kinds = {node: _levels_in_words(snapshot, node) for node in nodes}
    phrases = [
        [
            kinds[node],
            *_comparisons(snapshot, node, [other for other in nodes if kinds[other] == kinds[node]]),
        ]
        for node in nodes
    ]
    groups = [
        replace(found[node], name=name, definition=_participation(snapshot, node))
        for node, name in zip(nodes, distinct_names(phrases), strict=True)
    ]
    definition = "They withdrew, have too little on record to compare, or are unlike every group."
    return with_rest(groups, rest, "in no learner group", definition)


def clusters(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s behaviour clusters, from the least active."""
    found, rest = by_node(snapshot, run, "inCluster")
    nodes = sorted(found, key=lambda node: figure_of(snapshot, node, LAKB.clusterNumber))
    means = [activity_figures(snapshot, node, LAKB.ofCluster, LAKB.normalisedActivity) for node in nodes]
    sizes = [len(found[node].students) for node in nodes]
    usual = {name: fmean([own[name] for own in means], sizes) for name in (means[0] if means else ())}
    phrases = [
        _activity_in_words({name: own[name] / usual[name] for name in usual if usual[name]}) for own in means
    ]
    if len(nodes) == 1:
        phrases = [["the main body of the class"]]
    groups = [
        replace(found[node], name=name, definition=_description(snapshot, node))
        for node, name in zip(nodes, distinct_names(phrases), strict=True)
    ]
    measures = query_rows(snapshot, "measures", run=run.id, miner="clusters")
    formed = next((int(row["value"]) for row in measures if row["measure"] == "clusters"), 0)
    definition = "They were not active, or had left."
    if formed > len(groups):
        definition = (
            f"They are in {counted(formed - len(groups), 'cluster')} of under {run.minimum_group}, which is too "
            "few to describe, or were not active, or had left."
        )
    return with_rest(groups, rest, "in no cluster", definition)


def _levels_in_words(snapshot: Snapshot, group: NamedNode) -> str:
    found = (words.get(snapshot.one(group, term)) for term, words in LEVEL_WORDS.items())
    return ", ".join(filter(None, found)) or "little on record"


def _comparisons(snapshot: Snapshot, group: NamedNode, alike: list[NamedNode]) -> list[str]:
    """How a learner `group` compares with those that are `alike` in their levels, the widest difference first."""
    differences = []
    for term, words in COMPARISONS.items():
        scores = [figure_of(snapshot, other, term) for other in alike]
        if None not in scores and (spread := max(scores) - min(scores)):
            differences.append((spread, words[figure_of(snapshot, group, term) > fmean(scores)]))
    return [words for _, words in sorted(differences, reverse=True)]


def _participation(snapshot: Snapshot, group: NamedNode) -> str:
    sentences = ["Students who are alike in these measures, on the whole."]
    for kind in snapshot.objects(group, RDF.type):
        if LAKB.LearnerGroup in snapshot.objects(kind, RDFS.subClassOf):
            # The kinds are defined by the forum, for which presence stands in where there is none.
            if snapshot.one(group, LAKB.forumLevel) != LAKB.UnmeasuredLevel:
                sentences = [str(snapshot.text(kind, SKOS.definition))]
            sentences.append(f"Its name in the research is “{snapshot.label(kind)}”.")
    if (mark := figure_of(snapshot, group, LAKB.meanMark)) is not None:
        sentences.append(f"With missed work as 0, their mean mark is {mark:.0f}.")
    return " ".join(sentences)


def _activity_in_words(ratios: dict[str, float]) -> list[str]:
    """Phrases for a cluster, from its activity in each class as a multiple of the run's."""
    amount = median(ratios.values())
    name = next((words for limit, words in AMOUNTS if amount < limit), "far more active")
    least, *_, most = sorted([*ratios, *ratios], key=ratios.__getitem__)
    if ratios[most] >= STANDS_OUT * max(amount, 1):
        name += f", keen on {most}"
    light = [f"little use of {least}"] if ratios[least] * STANDS_OUT <= min(amount, 1) else []
    return [name, *light, f"at {percent(amount)} of the usual activity"]


def _description(snapshot: Snapshot, cluster: NamedNode) -> str:
    if not (words := snapshot.text(cluster, LAKB.conditionWords)):
        return "Students who use the course's activities in like amounts. No short description fits enough of them."
    return f"Of these students, {percent_of_group(snapshot, cluster, LAKB.descriptionCoverage)} {words}."
