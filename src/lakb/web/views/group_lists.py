"""What the Groups, Styles and Rules pages share: names that differ, and the figures beside each group."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, SKOS
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot
from lakb.text import percent
from lakb.web.views.groupings import Group, by_property
from lakb.web.views.rows import Row, query_rows
from lakb.web.views.runs import MinerStatus, RunSummary, miner_statuses


def distinct_names(phrases: Sequence[Sequence[str]]) -> list[str]:
    """A name for each group: its first phrase, and as many more as it takes to tell it from the others.

    Groups that are alike in all their `phrases` are numbered.
    """
    names = [first for first, *_ in phrases]
    for depth in range(1, max(map(len, phrases), default=0)):
        uses = Counter(names)
        names = [
            f"{name}, {own[depth]}" if uses[name] > 1 and depth < len(own) else name
            for name, own in zip(names, phrases, strict=True)
        ]
    return [
        f"{name} ({names[: place + 1].count(name)} of {names.count(name)})" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]


def by_node(snapshot: Snapshot, run: RunSummary, name: str) -> tuple[dict[NamedNode, Group], Group | None]:
    """The `run`'s groups by their value of the property `name`, and the students who have none, if any do."""
    if snapshot.one(LAKB[name], LAKB.shareable) is None:  # A build by an older version lacks the term.
        return {}, None
    groups = {group.value: group for group in by_property(snapshot, run, name)}
    rest = groups.pop(None, None)
    return {NamedNode(str(value)): groups[value] for value in sorted(groups, key=str)}, rest


def with_rest(groups: list[Group], rest: Group | None, name: str, definition: str) -> list[Group]:
    """The `groups` and then, under this `name` and `definition`, the `rest` of the class. Empty with no group."""
    return [*groups, replace(rest, name=name, definition=definition)] if groups and rest else groups


def figure_of(snapshot: Snapshot, node: NamedNode, term: NamedNode) -> Any:
    """The Python value of the `node`'s property `term`, or None."""
    return value_of(snapshot.one(node, term))


def percent_of_group(snapshot: Snapshot, node: NamedNode, term: NamedNode) -> str:
    """The share `term` of the `node`'s students. It is taken back to a count, so as not to be rounded twice."""
    size = figure_of(snapshot, node, LAKB.groupSize)
    return percent(round(figure_of(snapshot, node, term) * size) / size)


def plain_name(snapshot: Snapshot, activity: NamedNode) -> str:
    """What a teacher would call an `activity` class."""
    return snapshot.text(activity, SKOS.altLabel) or snapshot.label(activity)


def activity_figures(
    snapshot: Snapshot, owner: NamedNode, link: NamedNode, term: NamedNode
) -> dict[str, float]:
    """By the plain name of each activity class, the figure `term` of the node that has this `link` to `owner`."""
    figures = {
        plain_name(snapshot, activity): figure_of(snapshot, node, term)
        for node in snapshot.subjects(link, owner)
        if (activity := snapshot.one(node, LAKB.activityClass))
    }
    return dict(sorted(figures.items()))


def statuses_after_habits(snapshot: Snapshot, run: RunSummary, *miners: str) -> dict[str, MinerStatus]:
    """As `miner_statuses`. The `miners` build on `habits`, so if that was skipped, its reason is theirs."""
    statuses = miner_statuses(snapshot, run.id, "habits", *miners)
    if statuses["habits"].status == "skipped":
        for miner in miners:
            if statuses[miner].status == "skipped":
                statuses[miner] = replace(statuses[miner], details=statuses["habits"].details)
    return statuses


def class_figures(snapshot: Snapshot, run: RunSummary) -> dict[str, Row]:
    """By id, each of the `run`'s students' own figures."""
    return {row["student"]: row for row in query_rows(snapshot, "page-students", run=run.id)}


def group_rows(groups: Iterable[Group], students: Mapping[str, Row], run: RunSummary) -> list[Row]:
    """Each group with its size and share of the `students`, and its members' figures if there are enough."""
    rows, logged = [], any(row["events"] for row in students.values())
    for group in groups:
        known = {
            key: [value for student in group.students if (value := students[student][key]) is not None]
            for key in ("events", "mean_score", "outcome")
        }
        clicks, scores, outcomes = (
            found if len(found) >= run.minimum_group else [] for found in known.values()
        )
        passed = [outcome in ("pass", "distinction") for outcome in outcomes]
        rows.append(
            {
                "value": group.value,
                "name": group.name,
                "definition": group.definition,
                "students": len(group.students),
                "share": len(group.students) / len(students),
                "clicks": round(median(clicks)) if clicks and logged else None,
                "score": round(fmean(scores)) if scores else None,
                "passed": fmean(passed) if 2 * len(passed) > len(group.students) and not run.live else None,
            }
        )
    return rows
