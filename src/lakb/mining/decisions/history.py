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


def training_runs(
    run: Outline, weeks: int, finished: Mapping[Outline, pl.DataFrame]
) -> Iterator[list[Outline]]:
    """The finished runs that lasted `weeks` or more: first those of the same course, then those of any."""
    long_enough = [other for other in finished if other.day >= 7 * weeks - 1]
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
    """The cases of the finished `run` as it stood after its first `weeks`."""
    findings = institution.findings("habits", run)
    assert findings is not None
    return cases_of(after_weeks(findings.handover["students"], findings.handover["weekly"], weeks))


def shares_unused(cases: pl.DataFrame) -> dict[str, float]:
    """For each column of levels in `cases`, the share of the students who are at its lowest level."""
    names = [name for name in (*ACTIVITIES, TIME_OF_DAY) if name in cases.columns]
    return {name: cases[name].eq(0).arg_true().len() / len(cases) for name in names}


def comparable(past: pl.DataFrame, live: Mapping[str, float]) -> pl.DataFrame:
    """`past` without the levels that mean something else in the live run, whose `shares_unused` are `live`.

    Levels above none are percentiles, and so carry over. None does not: having submitted nothing is normal
    in a run whose first deadline is still to come.
    """
    unlike = [
        name
        for name, share in shares_unused(past).items()
        if name not in live or (name != TIME_OF_DAY and abs(share - live[name]) > COMPARABLE)
    ]
    return past.drop(*unlike, *(AMOUNT + name for name in unlike), strict=False)
