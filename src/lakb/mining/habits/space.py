"""Students as points: their activity on a scale that suits PCA, ICA and distances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.habits.tallies import ACTIVITIES, in_use
from lakb.mining.miner import UnsupportedError
from lakb.mining.scaling import standardise

POWERS = (1, 0.5, 0)


def active(students: pl.DataFrame) -> pl.DataFrame:
    """The students who have used any activity class. The others have no habits to describe."""
    return students.filter(pl.sum_horizontal(pl.lit(0), *in_use(students)) > 0)


def varied(students: pl.DataFrame) -> list[str]:
    """The classes in use in which the active students differ."""
    students = active(students)
    return [name for name in in_use(students) if students[name].n_unique() > 1]


def require(students: pl.DataFrame, fewest_students: int, fewest_activities: int) -> None:
    """Raise `UnsupportedError` unless enough of `students` are active, and differ in enough classes."""
    if len(active(students)) < fewest_students:
        raise UnsupportedError(
            f"Only {len(active(students))} students were active. It takes {fewest_students}."
        )
    if len(used := varied(students)) < fewest_activities:
        raise UnsupportedError(
            f"Students differ in {len(used)} of the {len(ACTIVITIES)} activity classes. "
            f"It takes a log with {fewest_activities} or more."
        )


def points(students: pl.DataFrame, activities: Sequence[str]) -> np.ndarray:
    """Standardised counts, square roots or logarithms: whichever a joint Box-Cox likelihood prefers.

    Real counts are so skewed that a few students would decide everything, but a fixed logarithm would
    distort counts that are not skewed, and make structure where there is none.
    """
    counts = students.select(activities).to_numpy().astype(float) + 1
    logs = np.log(counts)

    def scaled(power: float) -> np.ndarray:
        return counts**power / power if power else logs

    def likelihood(power: float) -> float:
        values = scaled(power)
        spread = np.linalg.slogdet(np.corrcoef(values.T) + 1e-6 * np.eye(len(activities)))[1] / 2
        return (power - 1) * logs.mean(axis=0).sum() - spread - np.log(values.std(axis=0)).sum()

    return standardise(scaled(max(POWERS, key=likelihood)))


def sample(values: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """At most `most` rows of `values`, drawn without replacement."""
    return values if len(values) <= most else random.choice(values, most, replace=False)
