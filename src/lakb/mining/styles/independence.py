"""The paper's first ICA: which of the activities, the grade and the connection time are independent of the rest."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from lakb.mining.habits.times import connection_time
from lakb.mining.scaling import standardise
from lakb.mining.styles.ica import Source
from lakb.mining.styles.matching import independent_activities

FEWEST_STUDENTS = 30
VARIABLES = ("AverageGrade", "ConnectionTime")
KNOWN_FOR = 0.5
"""The grade or the connection time takes part if more than this share of the students have one."""
RELATED = 0.3
"""A variable that correlates this much with any other is not independent."""

Ica = Callable[[np.ndarray, int, Callable[[Source], object]], list[Source]]
"""`find_sources`, given its `points`, `most` and `useful`."""


def independence(
    space: np.ndarray, activities: list[str], runs: Sequence[pl.DataFrame], ica: Ica
) -> dict[str, list[str]]:
    """By ontology property, the activities and the other variables that have a source to themselves.

    Args:
        space: The students' standardised activity.
        activities: The names of its columns.
        runs: Its students' rows of the activity table, run by run.
        ica: Finds the sources.
    """
    names = list(activities)
    kept = np.ones(len(space), dtype=bool)
    for name, values in zip(VARIABLES, np.hstack([_variables(students) for students in runs]), strict=True):
        # A student who lacks a variable is left out, since filled-in values would make a source of their own.
        known = kept & ~np.isnan(values)
        if known.mean() > KNOWN_FOR and known.sum() >= FEWEST_STUDENTS and np.ptp(values[known]):
            space, names, kept = np.column_stack([space, values]), [*names, name], known
    points = standardise(space[kept])
    # ICA gives a variable with many zeros a source of its own even where it does go with the others.
    closest = np.abs(points.T @ points / len(points) - np.eye(len(names))).max(axis=1)
    unrelated = [name for name, correlation in zip(names, closest, strict=True) if correlation < RELATED]
    if not unrelated:
        return {}

    def independent(sources: list[Source]) -> list[str]:
        return [name for name in independent_activities(sources, names) if name in unrelated]

    found = independent(ica(points, len(names), lambda source: independent([source])))
    properties = {
        "independentActivity": [name for name in found if name in activities],
        "independentVariable": [name for name in found if name in VARIABLES],
    }
    return {term: values for term, values in properties.items() if values}


def _variables(students: pl.DataFrame) -> np.ndarray:
    """A row for each of VARIABLES, standardised within the run. Unknown values are NaN."""
    rows = np.array([students["average_grade"].to_numpy(), connection_time(students)], dtype=float)
    for row in rows:
        if (known := ~np.isnan(row)).any():
            row[known] = standardise(row[known])
    return rows
