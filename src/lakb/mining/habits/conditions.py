"""Conditions on levels, of which decision rules and descriptions of clusters are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.habits.levels import LEVELS, TIME_OF_DAY, habit_names
from lakb.mining.habits.tallies import ACTIVITIES, TIMES
from lakb.records.findings import Table

TOP = len(LEVELS) - 1
LEVEL_WORDS = ("no", *(level.lower() for level in LEVELS[1:]))
TIME_WORDS = ("before 6:00", "in the morning", "in the afternoon", "after 18:00")


@dataclass(frozen=True)
class Condition:
    """A column of `levels` has a value from `lowest` to `highest`."""

    column: str
    lowest: int
    highest: int

    def holds(self, levels: pl.DataFrame) -> np.ndarray:
        if self.column not in levels.columns:
            return np.zeros(len(levels), dtype=bool)
        values = levels[self.column].to_numpy()
        return (values >= self.lowest) & (values <= self.highest)

    @property
    def habits(self) -> list[str]:
        return habit_names(self.column)[self.lowest : self.highest + 1]

    def __str__(self) -> str:
        if self.column == TIME_OF_DAY:
            return f"time of day={TIMES[self.lowest].lower()}"
        name, low, high = ACTIVITIES[self.column], LEVELS[self.lowest].lower(), LEVELS[self.highest].lower()
        if low == high:
            return f"{name}={low}"
        if self.lowest == 0:
            return f"{name}<={high}"
        return f"{name}>={low}" if self.highest == TOP else f"{low}<={name}<={high}"

    @property
    def words(self) -> str:
        if self.column == TIME_OF_DAY:
            return f"most activity {TIME_WORDS[self.lowest]}"
        low, high = LEVEL_WORDS[self.lowest], LEVEL_WORDS[self.highest]
        if low == high:
            amount = low
        elif self.lowest == 0:
            amount = f"at most {high}"
        else:
            amount = f"at least {low}" if self.highest == TOP else f"{low} to {high}"
        return f"{amount} use of {ACTIVITIES[self.column]}"


def all_hold(conditions: Sequence[Condition], levels: pl.DataFrame) -> np.ndarray:
    return np.all([np.ones(len(levels), dtype=bool), *(c.holds(levels) for c in conditions)], axis=0)


def conjunction(owner: str, conditions: Sequence[Condition]) -> dict[str, object]:
    """The properties that join the node `owner` to its rows of `condition_table`."""
    return {
        "condition": [f"{owner}-{condition.column}" for condition in conditions],
        "conditionCount": len(conditions),
        "conditionText": " & ".join(map(str, conditions)),
        "conditionWords": " and ".join(condition.words for condition in conditions),
    }


def condition_table(owners: Mapping[str, Sequence[Condition]]) -> Table:
    rows = [
        (f"{owner}-{condition.column}", condition.habits)
        for owner, conditions in owners.items()
        for condition in conditions
    ]
    schema = {"id": pl.String(), "metBy": pl.List(pl.String)}
    return Table("HabitCondition", pl.DataFrame(rows, schema=schema, orient="row"))
