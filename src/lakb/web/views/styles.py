"""A run's learning styles."""

from dataclasses import replace

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.web import charts
from lakb.web.views.group_lists import (
    activity_figures,
    by_node,
    class_figures,
    distinct_names,
    figure_of,
    group_rows,
    plain_name,
    statuses_after_habits,
    with_rest,
)
from lakb.web.views.groupings import Group
from lakb.web.views.rows import Data, Row, query_rows
from lakb.web.views.runs import RunSummary

FOLLOWS_CLICKS = 0.4
"""From this correlation with total activity, the page warns that a dimension partly measures that."""
FOLLOWS_PASSING = 0.5
"""From this gap between its poles' pass shares, the page warns that a dimension mostly measures who kept going."""


def styles(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s dimensions and who leans which way, its style groups, and what is independent of the rest."""
    node, sources = snapshot.run(run.id), _sources(snapshot, run)
    data = {
        "miner": statuses_after_habits(snapshot, run, "styles")["styles"],
        "independent": [
            plain_name(snapshot, value)
            for term in (LAKB.independentActivity, LAKB.independentVariable)
            for value in snapshot.objects(node, term)
        ],
    }
    if not sources:
        return data | {"dimensions": []}
    students = class_figures(snapshot, run)
    leaning = {row["value"]: row for row in group_rows(poles(snapshot, run), students, run)}
    enrolled = snapshot.subjects(LAKB.inRun, node)
    weights = [
        {"dimension": snapshot.label(dimension), "activity": activity, "weight": weight}
        for dimension, source in sources.items()
        for activity, weight in activity_figures(snapshot, source, LAKB.ofSource, LAKB.mixingWeight).items()
    ]
    return data | {
        "dimensions": [
            _dimension(snapshot, dimension, source, enrolled, leaning)
            for dimension, source in sources.items()
        ],
        "weights": charts.grid(weights, "activity", "dimension", "weight"),
        "groups": group_rows(style_groups(snapshot, run), students, run),
    }


def poles(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """For each pole to which any of the `run`'s students lean, those students."""
    found, groups = by_node(snapshot, run, "leansTo")[0], []
    for dimension, source in _sources(snapshot, run).items():
        used = activity_figures(snapshot, source, LAKB.ofSource, LAKB.mixingWeight)
        shown = sorted(
            {plain_name(snapshot, a) for a in snapshot.objects(dimension, LAKB.shownBy)} & set(used)
        )
        for end, size in ((LAKB.lowPole, "smaller"), (LAKB.highPole, "larger")):
            if (pole := snapshot.one(dimension, end)) in found:
                definition = f"These were a {size} part of their activity than is usual: {', '.join(shown)}."
                groups.append(
                    replace(found[pole], name=f"leaning {snapshot.label(pole)}", definition=definition)
                )
    return groups


def style_groups(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s clusters in the space of its dimensions, the largest first."""
    found, rest = by_node(snapshot, run, "inStyleGroup")
    nodes = sorted(found, key=lambda node: -len(found[node].students))
    leanings = [
        " and ".join(map(snapshot.label, snapshot.objects(node, LAKB.groupLeansTo))) for node in nodes
    ]
    names = distinct_names([[f"mostly {words}" if words else "no strong leaning"] for words in leanings])
    places = [f"well toward {words}" if words else "near the middle" for words in leanings]
    groups = [
        replace(
            found[node],
            name=name,
            definition=f"Students with a like mix of activities. On average, their scores are {place}.",
        )
        for node, name, place in zip(nodes, names, places, strict=True)
    ]
    definition = f"They were not active, had left, or are in a group of under {run.minimum_group}."
    return with_rest(groups, rest, "in no style group", definition)


def _sources(snapshot: Snapshot, run: RunSummary) -> dict[NamedNode, NamedNode]:
    """By dimension, the source that was found in the `run` itself."""
    rows = query_rows(snapshot, "page-style-sources", run=run.id)
    return {NamedNode(row["dimension"]): NamedNode(row["source"]) for row in rows}


def _dimension(
    snapshot: Snapshot,
    dimension: NamedNode,
    source: NamedNode,
    enrolled: list[NamedNode],
    leaning: dict[str, Row],
) -> Row:
    ends = [snapshot.one(dimension, end) for end in (LAKB.lowPole, LAKB.highPole)]
    term = snapshot.one(dimension, LAKB.scoreProperty)
    scores = (figure_of(snapshot, enrolment, term) for enrolment in enrolled)
    with_clicks = figure_of(snapshot, source, LAKB.clicksCorrelation) or 0
    found = [leaning[pole.value] for pole in ends if pole.value in leaning]
    passed = [row["passed"] for row in found if row["passed"] is not None]
    return {
        "name": snapshot.label(dimension),
        "meaning": snapshot.text(dimension, SKOS.definition),
        "ends": [snapshot.label(pole) for pole in ends],
        "poles": found,
        "follows_passing": len(passed) == len(ends) and max(passed) - min(passed) >= FOLLOWS_PASSING,
        "teaching": [
            snapshot.label(style)
            for pole in ends
            for style in snapshot.subjects(LAKB.correspondsToStyle, pole)
        ],
        "busier_end": snapshot.label(ends[with_clicks > 0]) if abs(with_clicks) >= FOLLOWS_CLICKS else None,
        "histogram": charts.histogram((score for score in scores if score is not None), -3, 3, 12),
    }
