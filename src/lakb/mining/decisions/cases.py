"""What rules are learnt from: students' levels of activity, and how they did."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.habits.levels import GRADE_BAND, GRADE_BANDS, TIME_OF_DAY, levels
from lakb.mining.habits.tallies import ACTIVITIES, counts_of, in_use
from lakb.mining.habits.times import connection_time
from lakb.mining.scaling import standardise

AMOUNT = "amount:"
"""A column whose name starts with this holds an activity as a number, for the models of comparison."""
COLUMNS = (*ACTIVITIES, TIME_OF_DAY)
"""The columns of levels that cases may have."""
UNKNOWN = -1
OUTCOMES = ("withdrawn", "fail", "pass", "distinction")


@dataclass(frozen=True)
class Target:
    name: str
    conclusions: tuple[str, ...]
    """From worst to best."""
    first_good: int


GRADE = Target("grade band", GRADE_BANDS, 1)
OUTCOME = Target("outcome", tuple(outcome.title() for outcome in OUTCOMES), 2)


def cases_of(students: pl.DataFrame) -> pl.DataFrame:
    """A run's `levels` with each student's `person`, `grade`, `outcome`, and amounts.

    The amounts are the standardised log counts and connection time.
    """
    names = in_use(students)
    amounts = dict(zip(names, np.log1p(counts_of(students, names)).T, strict=True))
    if not np.isnan(hours := connection_time(students)).all():
        amounts[TIME_OF_DAY] = hours
    columns = [pl.Series(AMOUNT + name, standardise(values)) for name, values in amounts.items()]
    return students[["person", "grade", "outcome"]].hstack([*columns, *levels(students)])


def level_matrix(cases: pl.DataFrame) -> np.ndarray:
    """The levels of the `cases`, with a column for each of COLUMNS."""
    values = np.full((len(cases), len(COLUMNS)), UNKNOWN, dtype=np.int8, order="F")
    for column in cases:
        if column.name in COLUMNS:
            values[:, COLUMNS.index(column.name)] = np.nan_to_num(column.to_numpy(), nan=UNKNOWN)
    return values


def labelled(runs: Sequence[pl.DataFrame], wanted: str) -> tuple[Target, pl.DataFrame]:
    """The cases whose result is known, with its position among the conclusions (`label`) and its `value`."""
    cases = pl.concat(runs, how="diagonal")
    if wanted == "grade" or (wanted == "auto" and 2 * cases["grade"].count() > cases["outcome"].count()):
        return GRADE, cases.drop_nulls("grade").with_columns(label=GRADE_BAND, value="grade")
    rank = pl.col("outcome").replace_strict(
        {name: n for n, name in enumerate(OUTCOMES)}, return_dtype=pl.Int8
    )
    return OUTCOME, cases.drop_nulls("outcome").with_columns(label=rank, value=rank)
