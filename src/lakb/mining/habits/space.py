"""Students as points: their activity on a scale that suits PCA, ICA and distances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.habits.tallies import counts_of, in_use
from lakb.mining.miner import UnsupportedError
from lakb.mining.scaling import standardise
from lakb.text import counted

POWERS = (1, 0.5, 0)


def is_active(students: pl.DataFrame) -> np.ndarray:
    """Whether each student has used any activity class. The others have no habits to describe."""
    return counts_of(students, in_use(students)).sum(axis=1) > 0


def active(students: pl.DataFrame) -> pl.DataFrame:
    return students[np.flatnonzero(is_active(students))]


def varied(students: pl.DataFrame) -> list[str]:
    """The classes in use in which the active students differ."""
    students = active(students)
    return [name for name in in_use(students) if np.ptp(students[name].to_numpy())]


def require(students: pl.DataFrame, fewest_students: int, fewest_activities: int) -> None:
    """Raise `UnsupportedError` unless enough of `students` are active, and differ in enough classes."""
    if (count := is_active(students).sum()) < fewest_students:
        raise UnsupportedError(
            f"It takes {fewest_students} active students to tell a pattern from chance, and there are {count}."
        )
    if len(used := varied(students)) < fewest_activities:
        raise UnsupportedError(
            f"The log shows students differing in only {counted(len(used), 'kind')} of activity, and it takes "
            f"{fewest_activities}. Use a log that covers all of the course's tools."
        )


def points(students: pl.DataFrame, activities: Sequence[str]) -> np.ndarray:
    """Standardised counts, square roots or logarithms: whichever a joint Box-Cox likelihood prefers.

    Real counts are so skewed that a few students would decide everything, but a fixed logarithm would
    distort counts that are not skewed, and make structure where there is none.
    """
    counts = counts_of(students, activities) + 1.0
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
