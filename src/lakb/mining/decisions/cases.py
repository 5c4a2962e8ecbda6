"""What rules are learnt from: students' levels of activity, and how they did."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from lakb.mining.habits.levels import GRADE_BAND, GRADE_BANDS, levels
from lakb.mining.habits.tallies import in_use
from lakb.mining.scaling import z_score

AMOUNT = "amount:"
"""A column whose name starts with this holds an activity as a number, for the models of comparison."""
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
    """A run's `levels` with each student's `person`, `grade`, `outcome` and standardised log counts."""
    amounts = {AMOUNT + name: z_score(pl.col(name).log1p()) for name in in_use(students)}
    return students.select("person", "grade", "outcome", **amounts).with_columns(levels(students))


def labelled(runs: Sequence[pl.DataFrame], wanted: str) -> tuple[Target, pl.DataFrame]:
    """The cases whose result is known, with its position among the conclusions (`label`) and its `value`."""
    cases = pl.concat(runs, how="diagonal")
    if wanted == "grade" or (wanted == "auto" and 2 * cases["grade"].count() > cases["outcome"].count()):
        return GRADE, cases.drop_nulls("grade").with_columns(label=GRADE_BAND, value="grade")
    rank = pl.col("outcome").replace_strict(
        {name: n for n, name in enumerate(OUTCOMES)}, return_dtype=pl.Int8
    )
    return OUTCOME, cases.drop_nulls("outcome").with_columns(label=rank, value=rank)
