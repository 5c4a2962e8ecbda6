"""Place the people of a forum, or the resources of a graph of sessions, with a force-directed layout."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
import scipy.optimize  # noqa: F401 (its BLAS must be loaded before its threads can be limited)
from threadpoolctl import threadpool_limits

from lakb.queries.pathways import Graphs, Resource
from lakb.records.ties import Forum

MAX_PEOPLE = 200
TIES_EACH = 3
"""Everyone in a thread is tied to everyone else, so a drawing of all ties would be unreadable."""
WEAK_SPRING = 0.15
"""The weight of a spring that only keeps parts together, such as a tie between two communities. Others weigh 1."""
MAX_RESOURCES = 40
STEPS_EACH = 2

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Drawing:
    people: list[Row]
    """Each with `x` and `y` from 0 to 1."""
    ties: list[tuple[Row, Row]]
    ties_each: int = TIES_EACH


def drawing(people: Sequence[Row], posted: Sequence[Row]) -> Drawing:
    """Lay out the best connected `people` (rows of `network`), with ties from `posted` (rows of `forum-threads`)."""
    tied = sorted((row for row in people if row["degree"]), key=lambda row: -row["weighted_degree"])
    kept = {row["person"]: row for row in tied[:MAX_PEOPLE]}
    forum = Forum.of(pl.from_dicts([row for row in posted if row["person"] in kept]))
    weights = forum.ties().toarray()
    communities = [kept[person]["community"] for person in forum.people]
    graph = nx.empty_graph(len(weights))
    for one, strongest in enumerate(np.argsort(-weights, kind="stable")[:, :TIES_EACH]):
        for other in map(int, strongest[weights[one, strongest] > 0]):
            graph.add_edge(one, other, weight=1 if communities[one] == communities[other] else WEAK_SPRING)
    # On vectors this short, several threads are slower than one.
    with threadpool_limits(1):
        points = _points(graph, "energy")
    placed = [{**kept[person], **point} for person, point in zip(forum.people, points, strict=True)]
    return Drawing(list(placed), [(placed[one], placed[other]) for one, other in graph.edges])


@dataclass(frozen=True)
class SessionDrawing:
    resources: list[Row]
    """The busiest first, each with its `name`, its `steps` in and out, its `colour` number, and `x` and `y`."""
    steps: list[tuple[Row, Row, int]]
    """Each one's source, target and number of times."""
    steps_each: int = STEPS_EACH


def session_drawing(graphs: Graphs, cluster: int | None) -> SessionDrawing:
    """Lay out the busiest resources of the graph of one session `cluster`, with the commonest steps from each."""
    traffic: Counter[Resource] = Counter()
    for step in graphs.steps[cluster]:
        traffic.update({step.source: step.times, step.target: step.times})
    places = {resource: place for place, (resource, _) in enumerate(traffic.most_common(MAX_RESOURCES))}
    graph = nx.empty_graph(len(places), nx.DiGraph)
    for step in graphs.steps[cluster]:
        if step.source in places and step.target in places:
            source, target = places[step.source], places[step.target]
            if graph.out_degree(source) < STEPS_EACH or not graph.in_degree(target):
                graph.add_edge(source, target, times=step.times)
    # A weak spring from the busiest resource to each other one stops separate parts from drifting apart.
    springs = nx.star_graph(len(places) - 1)
    nx.set_edge_attributes(springs, WEAK_SPRING, "weight")
    springs.add_edges_from(graph.edges, weight=1)
    placed: list[Row] = [
        {"name": resource.name, "steps": traffic[resource], "colour": graphs.colour_number(resource)} | point
        for resource, point in zip(places, _points(springs, "force"), strict=True)
    ]
    return SessionDrawing(
        placed, [(placed[a], placed[b], times) for a, b, times in graph.edges(data="times")]
    )


def _points(graph: nx.Graph, method: str) -> list[dict[str, float]]:
    """Each node's `x` and `y`, from 0 to 1. The `method` "energy" keeps communities apart, and "force" is quicker."""
    places = nx.spring_layout(graph, seed=0, iterations=100, method=method)
    points = np.array([places[node] for node in graph])
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9)
    return [{"x": x, "y": y} for x, y in points.tolist()]
