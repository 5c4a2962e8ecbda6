"""Conceptual clustering: the short conjunction of levels that best picks out a cluster."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.habits.conditions import TOP, Condition, conjunction
from lakb.mining.habits.levels import TIME_OF_DAY
from lakb.mining.habits.tallies import counts_of

LONGEST = 3
BEAM = 5
WORTH_A_CONDITION = 0.02


@dataclass(frozen=True)
class Description:
    conditions: tuple[Condition, ...]
    precision: float
    """The share of the students who fit it that are in the cluster."""
    coverage: float
    """The share of the cluster that fits it."""

    def properties(self, owner: str) -> dict[str, object]:
        """What the node with the id `owner` says of its description."""
        return conjunction(owner, self.conditions) | {
            "descriptionPrecision": round(self.precision, 3),
            "descriptionCoverage": round(self.coverage, 3),
        }


def describe(levels: pl.DataFrame, clusters: list[np.ndarray], fewest: int) -> list[Description | None]:
    """For each mask of members, a description that fits `fewest` of them, by beam search on the F1 score."""
    spans = [(low, high) for low in range(TOP + 1) for high in range(low, TOP + 1) if high - low < TOP]
    names = [name for name in levels.columns if name != TIME_OF_DAY]
    if not names:
        return [None] * len(clusters)
    candidates = [Condition(name, *span) for name in names for span in spans]
    # Of two conditions that pick the same students, the one with an open end is easier to read.
    candidates.sort(key=lambda condition: condition.lowest > 0 and condition.highest < TOP)
    columns, lowest, highest = np.array([(names.index(c.column), c.lowest, c.highest) for c in candidates]).T
    values = counts_of(levels, names).T[columns]
    holds = ((values >= lowest[:, None]) & (values <= highest[:, None])).astype(np.float32)
    return [_search(candidates, columns, holds, members, fewest) for members in clusters]


def _search(
    candidates: list[Condition], columns: np.ndarray, holds: np.ndarray, members: np.ndarray, fewest: int
) -> Description | None:
    beam: list[list[int]] = [[]]
    best, best_score = None, 0.0
    for _ in range(LONGEST):
        fit = np.array([holds[chosen].prod(axis=0) for chosen in beam])
        fitting, hits = (fit @ holds.T).astype(float), ((fit * members) @ holds.T).astype(float)
        unused = np.array([(columns != columns[chosen][:, None]).all(axis=0) for chosen in beam])
        scores = np.where(unused & (hits >= fewest), 2 * hits / (fitting + members.sum()).clip(1), 0)
        top = [divmod(int(n), len(candidates)) for n in np.argsort(-scores.ravel(), kind="stable")[:BEAM]]
        if scores[top[0]] <= best_score + WORTH_A_CONDITION:
            break
        beam = [[*beam[row], added] for row, added in top]
        best_score = scores[top[0]]
        conditions = tuple(candidates[position] for position in beam[0])
        best = Description(conditions, hits[top[0]] / fitting[top[0]], hits[top[0]] / members.sum())
    return best
