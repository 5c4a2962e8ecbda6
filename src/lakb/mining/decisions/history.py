"""Cases for a live run: finished runs as they stood at the same point in the course."""

from collections.abc import Iterator, Mapping

import polars as pl

from lakb.mining.decisions.cases import AMOUNT, cases_of
from lakb.mining.habits.levels import TIME_OF_DAY
from lakb.mining.habits.tallies import ACTIVITIES, after_weeks
from lakb.mining.miner import Institution, Outline

ENOUGH_CASES = 10_000
"""Runs of other courses are added until there are this many students."""
COMPARABLE = 0.25
"""The most by which two runs' shares of students with no use of a class may differ."""


def weeks_into(run: Outline) -> int:
    return max(round((run.day + 1) / 7), 1)


def training_runs(run: Outline, finished: Mapping[Outline, pl.DataFrame]) -> Iterator[list[Outline]]:
    """The runs to learn from: those of the same course, or failing that, those of any."""
    long_enough = [other for other in finished if other.day >= run.day]
    own = [other for other in long_enough if other.course == run.course]
    if own:
        yield own
    pooled, students = [], 0
    for other in sorted(long_enough, key=lambda other: (other.course != run.course, -len(finished[other]))):
        if students < ENOUGH_CASES:
            pooled.append(other)
            students += len(finished[other])
    if len(pooled) > len(own):
        yield pooled


def cases_after(institution: Institution, run: str, weeks: int) -> pl.DataFrame:
    findings = institution.findings("habits", run)
    assert findings is not None
    return cases_of(after_weeks(findings.handover["students"], findings.handover["weekly"], weeks))


def comparable(past: pl.DataFrame, live: pl.DataFrame) -> pl.DataFrame:
    """`past` without the levels that mean something else in the live run.

    Levels above none are percentiles, and so carry over. None does not: having submitted nothing is normal
    in a run whose first deadline is still to come.
    """

    def alike(name: str) -> bool:
        if name not in live.columns:
            return False
        unused = [cases[name].eq(0).arg_true().len() / len(cases) for cases in (past, live)]
        return name == TIME_OF_DAY or abs(unused[0] - unused[1]) <= COMPARABLE

    unlike = [name for name in (*ACTIVITIES, TIME_OF_DAY) if name in past.columns and not alike(name)]
    return past.drop(*unlike, *(AMOUNT + name for name in unlike), strict=False)
