"""Connection time: when in the day a student works, as a number."""

import numpy as np
import polars as pl

from lakb.mining.habits.tallies import TIMES, counts_of


def connection_time(students: pl.DataFrame) -> np.ndarray:
    """By how many hours each student's mean time of day follows that of the class. NaN with no timed event.

    The means are circular, so that 23:00 and 01:00 average to midnight. An event counts at the middle of its
    quarter of the day.
    """
    counts = counts_of(students, TIMES)
    own = counts @ np.exp(2j * np.pi * (np.arange(len(TIMES)) + 0.5) / len(TIMES))
    hours = np.angle(own * own.sum().conjugate()) * 12 / np.pi
    return np.where(counts.any(axis=1), hours.round(6), np.nan)
