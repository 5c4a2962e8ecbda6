"""Cases for a live run: finished runs as they stood at the same point in the course."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np
import polars as pl

from lakb.mining.decisions.cases import AMOUNT, COLUMNS, cases_of
from lakb.mining.habits.levels import TIME_OF_DAY
from lakb.mining.habits.tallies import after_weeks
from lakb.mining.miner import Institution, Outline

ENOUGH_CASES = 10_000
"""Runs are added to a pool, the largest first, until it has this many students."""
COMPARABLE = 0.25
"""The most by which two runs' shares of students with no use of a class may differ."""


@dataclass
class Pool:
    """Finished runs, as they stood after their first `weeks`."""

    institution: Institution
    runs: list[str]
    weeks: int
    course: str | None
    """None if the runs are of any course."""

    @cached_property
    def usual_unused(self) -> dict[str, float]:
        """The median of the runs' `shares_unused`, for each column that at least half of them have."""
        shares = [shares_unused(cases) for cases in self._cases]
        by_name = {name: [run[name] for run in shares if name in run] for name in COLUMNS}
        return {name: median(found) for name, found in by_name.items() if 2 * len(found) >= len(shares)}

    def cases(self, columns: tuple[str, ...]) -> list[pl.DataFrame]:
        """Each run's cases, with those of the `columns` of levels in which it is like the rest of the pool."""
        selected = []
        for cases in self._cases:
            unlike = set(COLUMNS) - (set(columns) & set(comparable(shares_unused(cases), self.usual_unused)))
            selected.append(
                cases[[name for name in cases.columns if name.removeprefix(AMOUNT) not in unlike]]
            )
        return selected

    @cached_property
    def _cases(self) -> list[pl.DataFrame]:
        return self.institution.remember(
            f"cases {self.weeks}", self.runs, lambda: list(map(self._cases_in, self.runs))
        )

    def _cases_in(self, run: str) -> pl.DataFrame:
        habits = self.institution.findings("habits", run)
        assert habits is not None
        return cases_of(after_weeks(habits.handover["students"], habits.handover["weekly"], self.weeks))


class History:
    """The pools from which live runs learn. Each is made once, however many runs use it."""

    def __init__(self, institution: Institution, sizes: Mapping[Outline, int]) -> None:
        self.institution, self.sizes = institution, sizes
        self.largest_first: dict[str | None, list[Outline]] = defaultdict(list)
        for run in sorted(sizes, key=lambda run: -sizes[run]):
            self.largest_first[run.course].append(run)
            self.largest_first[None].append(run)
        self.made: dict[tuple[str | None, int], Pool] = {}

    def pools(self, course: str, weeks: int) -> Iterator[Pool]:
        """The finished runs that lasted `weeks` or more: first those of the `course`, then those of any."""
        own, pooled = self._pool(course, weeks), self._pool(None, weeks)
        if own.runs:
            yield own
        if pooled.runs != own.runs:
            yield pooled

    def _pool(self, course: str | None, weeks: int) -> Pool:
        if (course, weeks) not in self.made:
            runs, students = [], 0
            for run in self.largest_first[course]:
                if run.day >= 7 * weeks - 1 and students < ENOUGH_CASES:
                    runs.append(run.id)
                    students += self.sizes[run]
            self.made[course, weeks] = Pool(self.institution, runs, weeks, course)
        return self.made[course, weeks]


def shares_unused(cases: pl.DataFrame) -> dict[str, float]:
    """For each column of levels in `cases`, the share of the students who are at its lowest level."""
    names = [name for name in COLUMNS if name in cases.columns]
    return {name: np.count_nonzero(cases[name].to_numpy() == 0) / len(cases) for name in names}


def comparable(one: Mapping[str, float], other: Mapping[str, float]) -> tuple[str, ...]:
    """The columns whose levels mean the same in two runs, given their `shares_unused`.

    Levels above none are percentiles, and so carry over. None does not: having submitted nothing is normal
    in a run whose first deadline is still to come.
    """
    return tuple(
        name
        for name, share in one.items()
        if name in other and (name == TIME_OF_DAY or abs(share - other[name]) <= COMPARABLE)
    )
