"""The members of one group of a run's students: a cluster, a community, a level or a rule that fired."""

from collections.abc import Callable

from lakb.errors import LakbError
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.web.views import student_groups
from lakb.web.views.forum import forum_communities, forum_parts
from lakb.web.views.groupings import Group, by_property, by_rule
from lakb.web.views.leavers import leavers_by_week
from lakb.web.views.pathways import session_clusters
from lakb.web.views.rows import Data, Row, paginate, query_rows
from lakb.web.views.rules import decision_rules, prototype_groups
from lakb.web.views.runs import RunSummary
from lakb.web.views.styles import poles, style_groups

GROUPINGS: dict[str, Callable[[Snapshot, RunSummary], list[Group]]] = {
    "rule": by_rule,
    "engagementBand": student_groups.bands,
    "engagementLevel": student_groups.levels,
    "inLearnerGroup": student_groups.learner_groups,
    "inCluster": student_groups.clusters,
    "leansTo": poles,
    "inStyleGroup": style_groups,
    "coveredBy": decision_rules,
    "prototype": prototype_groups,
    "forumPart": forum_parts,
    "community": forum_communities,
    "sessionCluster": session_clusters,
    "leftInWeek": leavers_by_week,
}
"""The kinds of group that have a function of their own. Any other is the local name of a property."""


def members(snapshot: Snapshot, run: RunSummary, by: str, value: str | None, page: int | None) -> Data:
    """A group's name and definition, and a page of its members.

    Args:
        snapshot: The build.
        run: The run whose students are grouped.
        by: A key of `GROUPINGS`, or the local name of a property of enrolments.
        value: The group's `value`. A term of the ontology may be given by its local name.
        page: The page to show, from 1, or None for the whole list.
    """
    groups = GROUPINGS[by](snapshot, run) if by in GROUPINGS else by_property(snapshot, run, by)
    group = next((group for group in groups if group.value in (value, f"{LAKB.iri}{value}")), None)
    if group is None:
        raise LakbError(
            f"No student of {run.id} is in this group. A newer build may have changed the groups."
        )
    rows: list[Row] = [
        row | {"detail": group.students[row["student"]]}
        for row in query_rows(snapshot, "page-students", run=run.id)
        if row["student"] in group.students
    ]
    if group.ordered:
        places = {student: place for place, student in enumerate(group.students)}
        rows.sort(key=lambda row: places[row["student"]])
    return {
        "summary": run,
        "by": by,
        "value": value,
        "name": group.name,
        "definition": group.definition,
        "listed": len(rows),
        "page": paginate(rows, page),
    }
