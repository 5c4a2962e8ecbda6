"""Put counts, times and grades into named levels."""

import numpy as np
import polars as pl

from lakb.mining.habits.tallies import TIMES, counts_of, in_use

LEVELS = ("None", "Rare", "Occasional", "Usual", "Frequent")
PERCENTILES = np.array([0.2, 0.5, 0.8])
TIME_OF_DAY = "TimeOfDay"
GRADE_BANDS = ("UnsatisfactoryGrade", "FairGrade", "GoodGrade", "ExcellentGrade")
GRADE_LIMITS = (50, 70, 90)
GRADE_BAND = sum(((pl.col("grade") >= limit).cast(pl.Int8) for limit in GRADE_LIMITS), pl.lit(0, pl.Int8))
"""The position of `grade` in GRADE_BANDS."""


def limits(counts: np.ndarray) -> np.ndarray:
    """The 20th, 50th and 80th percentiles among the students who have a count at all."""
    used = np.sort(counts[counts > 0])
    if not len(used):
        return np.full(len(PERCENTILES), np.nan)
    return np.interp(PERCENTILES * (len(used) - 1), np.arange(len(used)), used).round(2)


def levels(students: pl.DataFrame) -> pl.DataFrame:
    """Each student's position in LEVELS for each class in use, and in TIMES if events have times."""
    table = {}
    for name in in_use(students):
        counts = students[name].to_numpy()
        low, median, high = limits(counts)
        passed = (counts > 0, counts >= low, counts >= median, counts > high)
        table[name] = pl.Series(np.count_nonzero(passed, axis=0).astype(np.int8))
    times = counts_of(students, TIMES)
    if times.any():
        usual = pl.Series(times.argmax(axis=1).astype(np.int8))
        table[TIME_OF_DAY] = usual.scatter(np.flatnonzero(~times.any(axis=1)), None)
    return pl.DataFrame(table)


def habit_names(column: str) -> list[str]:
    """The ontology's habit for each value of a column of `levels`."""
    return (
        [f"{time}Study" for time in TIMES] if column == TIME_OF_DAY else [column + level for level in LEVELS]
    )
