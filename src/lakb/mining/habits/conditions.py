"""Conditions on levels, of which decision rules and descriptions of clusters are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.habits.levels import LEVELS, TIME_OF_DAY, habit_names
from lakb.mining.habits.tallies import ACTIVITIES, TIMES
from lakb.mining.wording import listed
from lakb.records.findings import Table

TOP = len(LEVELS) - 1
VERBS = {
    "CourseAccess": ("visit", "visited", "the course's home page"),
    "Agenda": ("look at", "looked at", "calendars and overviews"),
    "News": ("read", "read", "announcements"),
    "Content": ("open", "opened", "course material"),
    "Email": ("use", "used", "messages"),
    "Chat": ("join", "joined", "chats"),
    "WorkgroupDocuments": ("use", "used", "shared documents"),
    "Exercises": ("do", "did", "exercises"),
    "Achievement": ("work on", "worked on", "assessments"),
    "Forum": ("use", "used", "the forum"),
}
"""How a teacher would say that someone used each activity class: a verb, its past tense, and its object."""
FREQUENCIES = {
    (0, 0): "never {did}",
    (0, 1): "rarely or never {did}",
    (0, 2): "did not often {do}",
    (0, 3): "did not very often {do}",
    (1, 1): "{did} only rarely",
    (1, 2): "{did} but not often",
    (1, 3): "{did} but not very often",
    (1, 4): "{did} at least once",
    (2, 2): "{did} now and then",
    (2, 3): "{did} now and then or fairly often",
    (2, 4): "{did} more than rarely",
    (3, 3): "{did} fairly often",
    (3, 4): "often {did}",
    (4, 4): "very often {did}",
}
"""The words for each range of levels."""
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
        """What follows "students who", such as "rarely or never used the forum"."""
        if self.column == TIME_OF_DAY:
            return f"studied mostly {TIME_WORDS[self.lowest]}"
        do, did, thing = VERBS[self.column]
        return FREQUENCIES[self.lowest, self.highest].format(do=f"{do} {thing}", did=f"{did} {thing}")


def all_hold(conditions: Sequence[Condition], levels: pl.DataFrame) -> np.ndarray:
    """Whether each row of `levels` meets all the `conditions`."""
    return np.all([np.ones(len(levels), dtype=bool), *(c.holds(levels) for c in conditions)], axis=0)


def conjunction(owner: str, conditions: Sequence[Condition]) -> dict[str, object]:
    """The properties that join the node `owner` to its rows of `condition_table`."""
    return {
        "condition": [f"{owner}-{condition.column}" for condition in conditions],
        "conditionCount": len(conditions),
        "conditionText": " & ".join(map(str, conditions)),
        "conditionWords": listed([condition.words for condition in conditions]),
    }


def condition_table(owners: Mapping[str, Sequence[Condition]]) -> Table:
    """The conditions of each rule or cluster in `owners`, by its id."""
    rows = [
        (f"{owner}-{condition.column}", condition.habits)
        for owner, conditions in owners.items()
        for condition in conditions
    ]
    schema = {"id": pl.String(), "metBy": pl.List(pl.String)}
    return Table("HabitCondition", pl.DataFrame(rows, schema=schema, orient="row"))
