"""Place the people of a forum with a force-directed layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import polars as pl

from lakb.records.ties import Forum

MAX_PEOPLE = 200
TIES_EACH = 3
"""Everyone in a thread is tied to everyone else, so a drawing of all ties would be unreadable."""
WEIGHT_BETWEEN_COMMUNITIES = 0.15
"""The spring weight of a tie between two communities. A tie within one has the weight 1."""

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
            graph.add_edge(
                one, other, weight=1 if communities[one] == communities[other] else WEIGHT_BETWEEN_COMMUNITIES
            )
    places = nx.spring_layout(graph, seed=0, iterations=100, method="energy")
    points = np.array([places[node] for node in graph])
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9)
    placed = [
        {**kept[person], "x": float(x), "y": float(y)}
        for person, (x, y) in zip(forum.people, points, strict=True)
    ]
    return Drawing(list(placed), [(placed[one], placed[other]) for one, other in graph.edges])
