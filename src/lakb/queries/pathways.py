"""The graphs of a run's sessions, in which resources are nodes and steps between them are edges."""

import io
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from lakb.errors import LakbError
from lakb.ontology.terms import local_name
from lakb.queries.library import parse_query
from lakb.queries.snapshot import Snapshot

RESOURCES = parse_query("""
    SELECT ?iri ?title ?activity ?site ?number WHERE {
        ?r lakb:runId ?run .
        LATERAL { ?iri lakb:inRun ?r ; a lakb:Resource }
        OPTIONAL { ?iri lakb:title ?title }
        OPTIONAL { ?iri lakb:activity ?activity }
        OPTIONAL { ?iri lakb:site ?site }
        OPTIONAL { ?iri lakb:nodeNumber ?number }
    } ORDER BY ?iri""")
EDGES = parse_query("""
    SELECT ?cluster ?edges WHERE {
        ?r lakb:runId ?run .
        LATERAL { ?sessions lakb:inRun ?r ; lakb:edgeList ?edges }
        OPTIONAL { ?sessions lakb:sessionClusterNumber ?cluster }
    }""")
COLOURS = ("0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00", "f0e442")
"""Okabe and Ito's, in the order of the pages' stylesheet."""
GREY = "9aa4b2"


@dataclass(frozen=True)
class Resource:
    name: str
    """Its title and, where another resource of the run has that title too, what tells them apart."""
    activity: str | None
    site: str | None
    number: int | None
    """Its node in the run's graphs."""


@dataclass(frozen=True)
class Step:
    source: Resource
    target: Resource
    times: int
    students: int


@dataclass(frozen=True)
class Graphs:
    steps: dict[int | None, list[Step]]
    """By session cluster, or None for the whole run: its edges, the most travelled first."""
    coloured_by: str
    """`site` or, in a run with fewer than two sites, `activity`."""
    kinds: list[str]
    """The values of that field, the commonest first. A colour goes with a place in this list."""

    def colour_number(self, resource: Resource) -> int | None:
        """The place of the `resource`'s site or activity in `kinds`, from 1."""
        kind = getattr(resource, self.coloured_by)
        return self.kinds.index(kind) + 1 if kind else None


def resources_of(snapshot: Snapshot, run: str) -> dict[str, Resource]:
    """By IRI, the resources of the run with the id `run`, each with a name of its own."""
    rows: list[dict[str, Any]] = [
        row | {"id": unquote(local_name(row["iri"]))} for row in snapshot.rows(RESOURCES, run=run)
    ]
    titles = Counter(row["title"] for row in rows)
    pairs = Counter((row["title"], row["activity"]) for row in rows)
    resources = {}
    for row in rows:
        name = row["title"] or row["id"]
        if row["title"] and titles[name] > 1:
            kind_tells = row["activity"] and pairs[name, row["activity"]] == 1
            name += f" ({row['activity' if kind_tells else 'id']})"
        resources[row["iri"]] = Resource(name, row["activity"], row["site"], row["number"])
    return resources


def graphs_of(snapshot: Snapshot, run: str, resources: dict[str, Resource]) -> Graphs:
    """The graphs of the run with the id `run`, whose nodes are among its `resources`."""
    nodes = {resource.number: resource for resource in resources.values() if resource.number is not None}
    steps = {}
    for row in snapshot.rows(EDGES, run=run):
        edges = (map(int, edge.split()) for edge in row["edges"].split(","))
        steps[row["cluster"]] = [Step(nodes[a], nodes[b], times, people) for a, b, times, people in edges]
    field = "site" if len({node.site for node in nodes.values()} - {None}) > 1 else "activity"
    kinds = Counter(filter(None, (getattr(node, field) for node in nodes.values())))
    return Graphs(steps, field, [kind for kind, _ in kinds.most_common()])


def gexf(snapshot: Snapshot, run: str, cluster: str | None) -> bytes:
    """For Gephi, the directed graph of one session `cluster` of the run with the id `run`, or of all its sessions."""
    import networkx as nx

    graphs = graphs_of(snapshot, run, resources_of(snapshot, run))
    steps = {number and str(number): steps for number, steps in graphs.steps.items()}.get(cluster)
    if not steps:
        raise LakbError(f"{run} has no such graph of sessions. Its Pathways page shows those that it has.")
    graph = nx.DiGraph()
    for step in steps:
        graph.add_edge(step.source.number, step.target.number, weight=step.times, students=step.students)
    for node in {end for step in steps for end in (step.source, step.target)}:
        number = graphs.colour_number(node)
        colour = bytes.fromhex(COLOURS[number - 1] if number and number <= len(COLOURS) else GREY)
        values = {"label": node.name, "site": node.site, "activity": node.activity}
        graph.nodes[node.number].update(
            {key: value for key, value in values.items() if value},
            viz={"color": dict(zip("rgb", colour, strict=True))},
        )
    stream = io.BytesIO()
    nx.write_gexf(graph, stream)
    return stream.getvalue()
