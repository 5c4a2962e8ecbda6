"""Groups of a run's students, each with a name and a definition: by the value of a property, or by a rule."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError
from lakb.ontology.terms import LAKB, RDFS, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import grouped, query_rows
from lakb.web.views.runs import RunSummary


@dataclass(frozen=True)
class Group:
    value: str | None
    """What tells it from the other groups of its kind in an address. None is for the students in no group."""
    name: str
    definition: str
    students: dict[str, str | None]
    """By each member's id, what else there is to say of them, such as why a rule fired."""
    ordered: bool = False
    """Whether `students` are in the order in which to list them. If not, the highest risk comes first."""


def by_property(snapshot: Snapshot, run: RunSummary, name: str) -> list[Group]:
    """A group for each value that the `run`'s students have of the property `name`, and one for those with none.

    A node is described by its `lakb:groupName` and `lakb:groupDefinition`, or else by its label and definition.
    """
    term = LAKB[name] if name.isascii() and name.isalpha() else None
    if term is None or snapshot.one(term, LAKB.shareable) is None:
        raise LakbError(f"Students cannot be grouped by {name!r}.")
    members: dict[Any, dict[str, str | None]] = defaultdict(dict)
    for enrolment in snapshot.subjects(LAKB.inRun, snapshot.run(run.id)):
        if snapshot.one(enrolment, LAKB.role) == LAKB.StudentRole:
            student = snapshot.one(snapshot.one(enrolment, LAKB.person), LAKB.personId).value
            for value in snapshot.objects(enrolment, term) or [None]:
                members[value][student] = None
    return [
        Group(value and value.value, *_described(snapshot, term, value), students)
        for value, students in members.items()
    ]


def by_rule(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """For each action rule that fired in the `run`, the students whom it flagged and why, the most first."""
    groups = [
        Group(
            rule,
            snapshot.label(NamedNode(rule)),
            snapshot.text(NamedNode(rule), SKOS.definition) or "",
            {row["student"]: row["reason"] for row in rows},
        )
        for rule, rows in grouped(query_rows(snapshot, "page-flagged", run=run.id), "rule").items()
    ]
    return sorted(groups, key=lambda group: (-len(group.students), group.name))


def _described(snapshot: Snapshot, term: NamedNode, value: NamedNode | Literal | None) -> tuple[str, str]:
    """The name and definition of the students who have this `value` of the property `term`."""
    kind, meaning = snapshot.label(term), snapshot.text(term, SKOS.definition) or ""
    if value is None:
        return f"{kind}: none", f"The students for whom nothing is recorded under “{kind}”. {meaning}"
    if isinstance(value, Literal):
        return kind if value == Literal(True) else f"{kind}: {value.value}", meaning
    if name := snapshot.text(value, LAKB.groupName):
        return name, snapshot.text(value, LAKB.groupDefinition) or meaning
    if snapshot.one(value, RDFS.label):
        return f"{kind}: {snapshot.label(value)}", snapshot.text(value, SKOS.definition) or meaning
    of_class = snapshot.text(snapshot.one(term, RDFS.range) or term, SKOS.definition)
    return f"{kind} {snapshot.label(value)}", of_class or meaning
