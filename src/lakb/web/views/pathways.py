"""How a run's students move between resources within a session."""

from lakb.queries.pathways import Graphs, Step, graphs_of, resources_of
from lakb.queries.snapshot import Snapshot
from lakb.text import counted
from lakb.web import charts
from lakb.web.views.group_lists import distinct_names
from lakb.web.views.groupings import Group
from lakb.web.views.rows import Data, Row, grouped, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

MAX_STEPS = 30


def pathways(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s sessions as a whole and by cluster, their commonest steps, where they end, and the pauses."""
    miner = miner_statuses(snapshot, run.id, "pathways")["pathways"]
    # A row with no cluster is about all sessions, and comes first.
    if not (sessions := query_rows(snapshot, "session-clusters", run=run.id)):
        return {"miner": miner, "found": False}
    whole, *clusters = sessions
    resources = resources_of(snapshot, run.id)
    graphs = graphs_of(snapshot, run.id, resources)
    # A pseudonymous export has no graphs, but it has the steps that many students took.
    steps = graphs.steps.get(None) or [
        Step(resources[row["source"]], resources[row["target"]], row["times"], row["students"])
        for row in query_rows(snapshot, "page-steps", run=run.id)
    ]
    return {
        "miner": miner,
        "found": True,
        "whole": whole | {"duration": _duration(whole)},
        "clusters": [
            row | _drawn(graphs, row["cluster"]) | {"share": row["sessions"] / whole["sessions"]}
            for row in _described(clusters)
        ],
        "coloured_by": graphs.coloured_by,
        "steps": [
            {"ends": (step.source.name, step.target.name), "times": step.times, "students": step.students}
            for step in steps[:MAX_STEPS]
        ],
        "exportable": None in graphs.steps,
        "endings": [
            row | {"resource": resources[row["resource"]], "share": row["ended"] / row["sessions"]}
            for row in query_rows(snapshot, "page-endings", run=run.id)
        ],
        "gaps": next((_gaps(row["gaps"]) for row in query_rows(snapshot, "page-gaps", run=run.id)), None),
    }


def session_clusters(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """The students who have sessions in each of the `run`'s clusters, those with the most first."""
    clusters = [row for row in query_rows(snapshot, "session-clusters", run=run.id) if row["cluster"]]
    mix = sorted(query_rows(snapshot, "session-mix", run=run.id), key=lambda row: -row["sessions"])
    tallies, groups = grouped(mix, "cluster"), []
    for cluster in _described(clusters):
        members: dict[str, str | None] = {
            row["student"]: f"{counted(row['sessions'], 'session')} of this kind"
            for row in tallies.get(cluster["cluster"], [])
        }
        groups.append(Group(str(cluster["cluster"]), cluster["name"], cluster["definition"], members, True))
    return groups


def _described(clusters: list[Row]) -> list[Row]:
    """The rows of `session-clusters` for a run's `clusters`, each with its `name` and `definition`."""
    names = distinct_names([[f"Sessions of about {_size(row)}"] for row in clusters])
    return [
        row | {"name": name, "definition": f"Sessions of like size. A typical one lasts {_duration(row)}."}
        for row, name in zip(clusters, names, strict=True)
    ]


def _size(sessions: Row) -> str:
    clicks, resources = round(sessions["mean_transitions"]) + 1, round(sessions["mean_resources"])
    return f"{counted(clicks, 'click')} on {counted(resources, 'resource')}"


def _duration(sessions: Row) -> str:
    minutes = sessions["median_minutes"]
    return counted(round(minutes), "minute") if minutes >= 1 else "under a minute"


def _drawn(graphs: Graphs, cluster: int) -> Row:
    """The `drawing` of a `cluster`'s graph and its `legend`, if it has one."""
    if cluster not in graphs.steps:
        return {"drawing": None}
    # The layout's libraries are slow to import, and few pages need them.
    from lakb.web.layouts import session_drawing

    drawing = session_drawing(graphs, cluster)
    numbers = {resource["colour"] for resource in drawing.resources}
    coloured = sorted(number for number in numbers if number and number <= charts.COLOURS)
    legend = [(charts.colour(number), graphs.kinds[number - 1]) for number in coloured]
    return {
        "drawing": drawing,
        "legend": legend + [(charts.colour(None), "other")] * (len(coloured) < len(numbers)),
    }


def _gaps(text: str) -> Row | None:
    """A histogram of the pauses in the `text` of `lakb:visitGaps`, and the share of them under five minutes."""
    counts = {int(minutes): int(count) for minutes, count in (pair.split(":") for pair in text.split())}
    if not (total := sum(counts.values())):
        return None
    return {
        "shares": [count / total for count in counts.values()],
        "edges": [f"{m // 60}h" if m >= 60 else f"{m}m" if m else "0" for m in counts],
        "brief": sum(count for minutes, count in counts.items() if minutes < 5) / total,
        "total": total,
    }
