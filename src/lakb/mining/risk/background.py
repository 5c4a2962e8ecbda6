"""What was known of students before the run: allowed attributes, and their other enrolments."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from lakb.mining.learning_graph.edges import Columns, Groups, by_student, numbers, ranks, signed_log
from lakb.mining.learning_graph.graph import Graph

ATTRIBUTE = "attribute "
"""The start of an attribute's topic."""
VALUES = 12
"""This many of an attribute's commonest values get a feature."""


class History:
    """Every run's `enrolment_history`, indexed by person."""

    def __init__(self, runs: Iterable[pl.DataFrame]) -> None:
        self._rows = pl.concat(runs, rechunk=True)
        self._places = dict(self._rows.with_row_index().group_by("person").agg("index").iter_rows())

    def of(self, people: pl.Series) -> pl.DataFrame:
        places = sorted(place for person in people for place in self._places.get(person, ()))
        return self._rows[np.array(places, dtype=np.uint32)]


def with_background(graph: Graph, allowed: Sequence[str], history: History) -> Graph:
    """The graph with these features added. An attribute that is not in `allowed` is never read."""
    early = numbers((graph.start - graph.enrolments["enrolled"]).dt.total_days())
    past = _history(graph, history)
    features = {"enrolled/days early": early.clip(-60, 365), "enrolled/rank": ranks(early), **past}
    for name in sorted(set(allowed) & set(graph.enrolments.columns)):
        features |= _attribute(graph.enrolments[name])
    lost = past["history/failed"] + past["history/withdrawn"] + past["history/dropped"]
    figures = {"enrolled": early, "history": lost, "success": past["success/passed"]}
    return replace(graph, students=graph.students | features, figures=graph.figures | figures)


def attributes_among(features: Collection[str], attributes: Collection[str]) -> list[str]:
    """Those of the attributes from which any of the features were made."""
    return sorted(a for a in set(attributes) if any(name.startswith(f"{ATTRIBUTE}{a}/") for name in features))


def amounts(values: pl.Series) -> np.ndarray | None:
    """An attribute as numbers, if most of its values are numbers."""
    found = numbers(values.cast(pl.Float64, strict=False))
    return (
        np.where(np.isfinite(found), found, np.nan) if np.isfinite(found).sum() * 2 > values.count() else None
    )


def _attribute(values: pl.Series) -> Columns:
    topic = ATTRIBUTE + values.name
    if (found := amounts(values)) is not None:
        return {f"{topic}/amount": signed_log(found), f"{topic}/rank": ranks(found)}
    counts = values.drop_nulls().alias("value").value_counts().sort("count", "value", descending=True)
    return {f"{topic}/is={value}": numbers(values == value) for value in counts["value"].head(VALUES)}


def _history(graph: Graph, history: History) -> Columns:
    """Each student's other enrolments, as they stood on the graph's calendar date."""
    today = graph.start + timedelta(days=graph.day)
    others = history.of(graph.people).filter(pl.col("run") != graph.run, pl.col("joined") <= today)
    others = by_student(others, graph.people)
    over, left = (pl.col("ended") < today).fill_null(False), (pl.col("withdrawn") <= today).fill_null(False)
    counted = others.select(
        **{
            "success/passed": over & pl.col("outcome").is_in(["pass", "distinction"]),
            "success/distinction": over & (pl.col("outcome") == "distinction"),
            "history/failed": over & (pl.col("outcome") == "fail"),
            "history/withdrawn": over & (pl.col("outcome") == "withdrawn"),
            "history/dropped": ~over & left,
            "workload/other runs": ~over & ~left,
        }
    )
    each = Groups(others["student"].to_numpy(), len(graph.people))
    work = others.select(pl.when(over).then(name).alias(f"success/{name}") for name in ("marks", "handed_in"))
    totals = {column.name: each.total(numbers(column)) for column in counted}
    return totals | {column.name: each.mean(numbers(column)) for column in work}
