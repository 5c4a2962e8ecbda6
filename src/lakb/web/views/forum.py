"""A run's forum: who takes part and who does not, how that goes with marks, and the network."""

from functools import partial
from statistics import fmean

from lakb.casework.users import Role
from lakb.ontology.terms import LAKB, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.text import counted
from lakb.web import charts
from lakb.web.views.groupings import Group
from lakb.web.views.rows import Data, Row, grouped, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

PARTS = ("InDiscussion", "PostedUnanswered", "OnlyReads", "NeverOpenedForum", "NeverPosted")
MEASURES = {
    "posts": "Posts",
    "degree": "People met in threads",
    "weighted degree": "Exchanges with them",
    "betweenness": "Go-between for others",
    "closeness": "Nearness to everyone",
    "harmonic closeness": "Nearness, summed over people",
    "eccentricity": "Steps to the farthest person",
    "eigenvector centrality": "Ties to the well connected",
    "authority": "The same, as a share",
    "PageRank": "Influence",
}
"""By each measure's label, what it is in plain words. Hub is left out, since it equals authority."""


def forum(snapshot: Snapshot, run: RunSummary) -> Data:
    """Everything on the `run`'s forum, if it has one."""
    miner = miner_statuses(snapshot, run.id, "network")["network"]
    if not (forums := query_rows(snapshot, "forums", run=run.id)):
        return {"miner": miner, "forum": None}
    # The layout's libraries are slow to import, and few pages need them.
    from lakb.web.layouts import drawing

    everyone = _people(snapshot, run)
    tied = [row for row in everyone if row["degree"]]
    students = {row["student"]: row for row in query_rows(snapshot, "forum-participation", run=run.id)}
    parts = _parts(snapshot, students, everyone)
    unanswered = next((part.students for part in parts if part.value == "PostedUnanswered"), {})
    names = {group.value: group for group in _communities(tied, named=True)}
    communities = [
        row | {"group": names.get(str(row["community"]))}
        for row in query_rows(snapshot, "forum-communities", run=run.id)
    ]
    marks = partial(_marks, minimum_group=run.minimum_group)
    return {
        "miner": miner,
        "forum": forums[0],
        "remaining": len(students),
        "parts": [{"group": part} | marks([students[id_] for id_ in part.students]) for part in parts],
        "unanswered": [row for row in everyone if row["person"] in unanswered],
        "posters": marks([row for row in students.values() if row["posts"]]),
        "others": marks([row for row in students.values() if not row["posts"]]),
        "assessments": query_rows(snapshot, "forum-marks", run=run.id),
        "drawing": drawing(tied, query_rows(snapshot, "forum-threads", run=run.id)),
        "legend": _legend(communities),
        "central": tied,
        "communities": communities,
        "roles": _by_role(query_rows(snapshot, "forum-roles", run=run.id)),
    }


def forum_parts(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The `run`'s remaining students by how they take part in its forum, the most central of each group first."""
    students = {row["student"]: row for row in query_rows(snapshot, "forum-participation", run=run.id)}
    return _parts(snapshot, students, _people(snapshot, run))


def forum_communities(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The students of each community in the `run`'s forum, the most central first."""
    tied = [row for row in _people(snapshot, run) if row["degree"]]
    # Someone who sees only part of a class cannot tell who is at a community's centre.
    return _communities(tied, named=snapshot.allows(Role.LEAD, run.id))


def _people(snapshot: Snapshot, run: RunSummary) -> list[Row]:
    """The rows of `network`, with each person's `name`, the most central first."""
    names = {row["student"]: row["name"] for row in query_rows(snapshot, "page-names", run=run.id)}
    rows = query_rows(snapshot, "network", run=run.id)
    rows.sort(key=lambda row: (-row["pagerank"], -row["posts"], -(row["views"] or 0)))
    return [row | {"name": names.get(row["person"])} for row in rows]


def _parts(snapshot: Snapshot, students: dict[str, Row], people: list[Row]) -> list[Group]:
    groups = []
    for part in PARTS:
        name = snapshot.label(LAKB[part])
        members = {
            row["person"]: _activity(row)
            for row in people
            if row["person"] in students and students[row["person"]]["part"] == name
        }
        if members:
            groups.append(Group(part, name, snapshot.text(LAKB[part], SKOS.definition) or "", members, True))
    return groups


def _communities(tied: list[Row], named: bool) -> list[Group]:
    groups = []
    for number, people in grouped([row for row in tied if row["role"] == "student"], "community").items():
        centre = f", around {people[0]['name'] or 'student ' + people[0]['person']}" if named else ""
        definition = (
            "Students who share more threads with each other than with the rest of the class. "
            "Communities are numbered from the largest, and the best connected student comes first."
        )
        members = {row["person"]: _activity(row) for row in people}
        groups.append(Group(str(number), f"Community {number}{centre}", definition, members, ordered=True))
    return groups


def _activity(person: Row) -> str | None:
    counts = ((person["posts"], "post"), (person["degree"], "tie"), (person["views"], "forum view"))
    return ", ".join(counted(count, noun) for count, noun in counts if count) or None


def _marks(students: list[Row], minimum_group: int) -> Row:
    """How many `students` there are and, if enough have one, their mean mark: a final grade, or else a mean score."""
    marks = [row["mean_score"] if row["grade"] is None else row["grade"] for row in students]
    known = [mark for mark in marks if mark is not None]
    return {
        "students": len(students),
        "marked": len(known),
        "mean": round(fmean(known), 1) if len(known) >= minimum_group else None,
    }


def _by_role(rows: list[Row]) -> list[Row]:
    """A row for each measure, with its mean among students and among staff."""
    measures = grouped(rows, "measure")
    return [
        {"words": words, "measure": measure, "student": None, "staff": None}
        | {row["role"]: float(row["mean"]) for row in measures[measure]}
        for measure, words in MEASURES.items()
        if measure in measures
    ]


def _legend(communities: list[Row]) -> list[tuple[str, str]]:
    """Pairs of a CSS class and a label. Communities beyond the last colour share one entry."""
    entries = [("ink square", "staff")] if any(row["staff"] for row in communities) else []
    for number in (row["community"] for row in communities):
        if number and number <= charts.COLOURS + 1:
            label = f"community {number}" if number <= charts.COLOURS else "smaller ones"
            entries.append((charts.colour(number), label))
    return entries
