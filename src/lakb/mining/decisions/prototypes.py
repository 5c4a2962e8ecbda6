"""LVQ's groups: the students who are nearest to each prototype, described like clusters."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.clusters.describing import Description, describe
from lakb.mining.decisions.cases import COLUMNS


@dataclass(frozen=True)
class PrototypeGroup:
    label: int
    """The result that its prototype stands for."""
    size: int
    accuracy: float
    """The share of the group that had that result."""
    base_rate: float
    description: Description


def prototype_groups(
    cases: pl.DataFrame, nearest: np.ndarray, classes: np.ndarray, fewest: int
) -> list[PrototypeGroup]:
    """The groups in which their prototype's result is commoner than usual, and most of which can be described.

    Args:
        cases: The students' levels and `label`.
        nearest: Each student's nearest prototype.
        classes: Each prototype's label.
        fewest: The fewest students in a group, and that a description must fit.
    """
    labels = cases["label"].to_numpy()
    members = [nearest == prototype for prototype in range(len(classes))]
    levels = cases[[name for name in COLUMNS if name in cases.columns]]
    groups = [
        PrototypeGroup(
            int(label),
            int(inside.sum()),
            round(float(np.mean(labels[inside] == label)), 3),
            round(float(np.mean(labels == label)), 3),
            description,
        )
        for label, inside, description in zip(
            classes, members, describe(levels, members, fewest), strict=True
        )
        if description and description.coverage > 0.5
    ]
    return [group for group in groups if group.accuracy > group.base_rate]
