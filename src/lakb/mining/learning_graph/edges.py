"""Edges between students and other nodes, as arrays, so that memory follows what students did."""

from dataclasses import dataclass

import numpy as np
import polars as pl

Columns = dict[str, np.ndarray]
"""Figures by name, one value a row. NaN stands for unknown."""


@dataclass(frozen=True)
class Groups:
    """Which of `size` groups each row belongs to. Statistics skip unknown values."""

    index: np.ndarray
    size: int

    def count(self) -> np.ndarray:
        return np.bincount(self.index, minlength=self.size).astype(float)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.index, np.where(np.isnan(values), 0, values), self.size).astype(float)

    def mean(self, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        return ratio(self.total(values * weights), self.total(~np.isnan(values) * weights))

    def greatest(self, values: np.ndarray) -> np.ndarray:
        found = np.full(self.size, np.nan)
        np.fmax.at(found, self.index, values.astype(float))
        return found

    def median(self, values: np.ndarray) -> np.ndarray:
        rows = pl.DataFrame({"group": self.index, "value": values.astype(float)}, nan_to_null=True)
        medians = rows.group_by("group").agg(pl.median("value"))
        found = np.full(self.size, np.nan)
        found[medians["group"].to_numpy()] = medians["value"].to_numpy()
        return found

    def standardised(self, scores: np.ndarray) -> np.ndarray:
        """Each score in standard deviations from its group's mean, damped where all score alike."""
        deviation = scores - self.mean(scores)[self.index]
        return np.clip(deviation / (np.sqrt(self.mean(deviation**2))[self.index] + 2), -4, 3)


@dataclass(frozen=True)
class Relation:
    """Nodes of one kind and students' edges to them, sorted by student and then by node."""

    nodes: Columns
    student: np.ndarray
    node: np.ndarray
    edges: np.ndarray
    """A row of features for each edge, each near the range -1 to 1, with 0 for unknown."""

    @classmethod
    def of(cls, nodes: Columns, student: np.ndarray, node: np.ndarray, *features: np.ndarray) -> "Relation":
        edges = np.nan_to_num(np.column_stack(features).astype(np.float32))
        return cls(nodes, student.astype(np.int32), node.astype(np.int32), edges)

    @property
    def size(self) -> int:
        return len(next(iter(self.nodes.values())))


def position(column: str, ids: pl.Series) -> pl.Expr:
    """Where each id of a column stands in `ids`; null if it is not there."""
    return pl.col(column).cast(pl.Enum(ids), strict=False).to_physical().cast(pl.Int32)


def by_student(rows: pl.DataFrame, people: pl.Series) -> pl.DataFrame:
    """The rows of these people, each with the `student`'s place among them."""
    return rows.with_columns(student=position("person", people)).drop_nulls("student")


def numbers(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Float64).to_numpy()


def ratio(part: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
    """`part / whole`, unknown where the whole is nothing."""
    return part / np.where(np.greater(whole, 0), whole, np.nan)


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place among the known ones, from 0 to 1. Ties share their mean place."""
    known, places = ~np.isnan(values), np.full(len(values), np.nan)
    rounded = values[known].astype(float).round(9)
    # A graph needs a hundred of these, and scipy's `rankdata` spends ten times as long on checking its arguments.
    _, which, ties = np.unique(rounded, return_inverse=True, return_counts=True)
    places[known] = (ties.cumsum() - ties / 2)[which] / max(len(rounded), 1)
    return places
