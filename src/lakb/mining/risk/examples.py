"""Training examples: graphs of earlier days, with what became of their students."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import Scaler

FEWEST = 25
FEWEST_OF_EACH = 5


@dataclass(frozen=True)
class Example:
    graph: Graph
    targets: np.ndarray
    """A row for each student, from 0 to 1 or NaN. The first column is the one to predict."""
    later: Graph | None = None
    """The same run on a later day, from which soft targets are made."""
    companion: bool = False
    """A second view of students from a day on which no live run stands. Only the network learns from it."""

    @classmethod
    def of(cls, graph: Graph, targets: pl.DataFrame) -> "Example":
        rows = graph.people.to_frame().join(targets, on="person", how="left", maintain_order="left")
        return cls(graph, rows.drop("person").cast(pl.Float32).to_numpy())

    @property
    def labels(self) -> np.ndarray:
        return self.targets[:, 0]

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.labels)

    def only(self, students: np.ndarray) -> "Example":
        """The same graph, with the targets of all other students hidden."""
        return replace(self, targets=np.where(students[:, None], self.targets, np.nan))


def stacked(examples: Sequence[Example], scaler: Scaler) -> tuple[np.ndarray, np.ndarray]:
    """The features and the labels of all the examples' students."""
    features = np.vstack([scaler(example.graph.students) for example in examples])
    return features, np.concatenate([example.labels for example in examples])


def enrolments(examples: Sequence[Example]) -> pl.DataFrame:
    """The labelled enrolments, each once however many days it was cut at, with their mean `label`."""
    frames = (
        example.graph.people.to_frame().with_columns(run=pl.lit(example.graph.run), label=example.labels)
        for example in examples
    )
    return pl.concat(frames).drop_nans("label").group_by("run", "person").agg(pl.mean("label"))


@dataclass(frozen=True)
class Evidence:
    """How many labelled enrolments there are, how many of them ever fell short, and how many ever did not."""

    students: int
    fell_short: int
    succeeded: int

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Evidence":
        return cls.of_labels(enrolments(examples)["label"]) if examples else cls(0, 0, 0)

    @classmethod
    def of_labels(cls, labels: pl.Series) -> "Evidence":
        """From each enrolment's mean label."""
        return cls(len(labels), int((labels > 0).sum()), int((labels < 1).sum()))

    def reaches(self, students: float, of_each: float) -> bool:
        return self.students >= students and min(self.fell_short, self.succeeded) >= of_each


def enough(examples: Sequence[Example], share: float = 1.0) -> bool:
    """Whether there are enough students of both kinds to learn from, or this `share` of that number."""
    return Evidence.of(examples).reaches(share * FEWEST, share * FEWEST_OF_EACH)
