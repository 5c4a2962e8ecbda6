"""Conditions on levels, of which decision rules and descriptions of clusters are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.habits.levels import LEVELS, TIME_OF_DAY, habit_names
from lakb.mining.habits.tallies import ACTIVITIES, TIMES
from lakb.records.findings import Table

TOP = len(LEVELS) - 1
PLAIN_NAMES = {
    "CourseAccess": "the course's home page",
    "Agenda": "calendars and overviews",
    "News": "announcements",
    "Content": "course material",
    "Email": "messages",
    "Chat": "chats",
    "WorkgroupDocuments": "shared documents",
    "Exercises": "exercises",
    "Achievement": "assessed work",
    "Forum": "the forum",
}
"""What a tutor would call each activity class. The ontology has the same words, as `skos:altLabel`."""
AMOUNTS = {(0, 1): "little or no", (1, TOP): "some", (0, TOP - 1): "less than heavy"}
"""Plain words for ranges of levels. The other ranges are spelt out."""
LEVEL_WORDS = ("no", "light", "occasional", "regular", "heavy")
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
        """The condition as a noun phrase, such as "little or no use of the forum"."""
        if self.column == TIME_OF_DAY:
            return f"most activity {TIME_WORDS[self.lowest]}"
        low, high = LEVEL_WORDS[self.lowest], LEVEL_WORDS[self.highest]
        if (self.lowest, self.highest) in AMOUNTS:
            amount = AMOUNTS[self.lowest, self.highest]
        elif low == high:
            amount = low
        elif self.lowest == 0:
            amount = f"at most {high}"
        else:
            amount = f"at least {low}" if self.highest == TOP else f"{low} to {high}"
        if self.column == "Achievement":
            return f"{amount} work on assessments"
        return f"{amount} use of {PLAIN_NAMES[self.column]}"


def all_hold(conditions: Sequence[Condition], levels: pl.DataFrame) -> np.ndarray:
    """Whether each row of `levels` meets all the `conditions`."""
    return np.all([np.ones(len(levels), dtype=bool), *(c.holds(levels) for c in conditions)], axis=0)


def conjunction(owner: str, conditions: Sequence[Condition]) -> dict[str, object]:
    """The properties that join the node `owner` to its rows of `condition_table`."""
    return {
        "condition": [f"{owner}-{condition.column}" for condition in conditions],
        "conditionCount": len(conditions),
        "conditionText": " & ".join(map(str, conditions)),
        "conditionWords": _listed([condition.words for condition in conditions]),
    }


def _listed(phrases: list[str]) -> str:
    return ", and ".join([", ".join(phrases[:-1]), phrases[-1]]) if len(phrases) > 1 else phrases[0]


def condition_table(owners: Mapping[str, Sequence[Condition]]) -> Table:
    """The conditions of each rule or cluster in `owners`, by its id."""
    rows = [
        (f"{owner}-{condition.column}", condition.habits)
        for owner, conditions in owners.items()
        for condition in conditions
    ]
    schema = {"id": pl.String(), "metBy": pl.List(pl.String)}
    return Table("HabitCondition", pl.DataFrame(rows, schema=schema, orient="row"))
