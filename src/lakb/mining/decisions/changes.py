"""The smallest change of behaviour that would put a student under a better rule."""

import numpy as np
import polars as pl

from lakb.mining.decisions.cases import COLUMNS, UNKNOWN, level_matrix
from lakb.mining.decisions.learning import RuleSet
from lakb.mining.habits.levels import TIME_OF_DAY


def smallest_changes(rules: RuleSet, levels: pl.DataFrame) -> pl.DataFrame:
    """For each student, the position of that rule (`better`) and the habits to take up (`changeTo`).

    A change only ever adds activity. Its size is the number of levels gained; the more valid rule wins a tie.
    """
    values = level_matrix(levels)
    now = rules.conclude(values)
    fixed = (values == UNKNOWN) | (np.array(COLUMNS) == TIME_OF_DAY)
    fewest, better = np.full(len(levels), np.inf), np.full(len(levels), -1)
    for position, rule in sorted(enumerate(rules.rules), key=lambda pair: -pair[1].figures["validity"]):
        if rule.label < rules.target.first_good:
            continue
        changed = np.where(fixed, values, np.maximum(values, rule.bounds[0]))
        steps = (changed - values).sum(axis=1)
        rows = np.flatnonzero(rule.covers(changed) & (rule.label > now) & (steps > 0) & (steps < fewest))
        rows = rows[rules.conclude(changed[rows]) >= rule.label]
        fewest[rows], better[rows] = steps[rows], position

    habits: list[list[str]] = [[] for _ in better]
    for position in np.unique(better[better >= 0]):
        for condition in rules.rules[position].conditions:
            short = values[:, COLUMNS.index(condition.column)] < condition.lowest
            habit = condition.habits[0]
            for row in np.flatnonzero(short & (better == position)):
                habits[row].append(habit)
    return pl.DataFrame(
        {
            "better": pl.Series(better).scatter(np.flatnonzero(better < 0), None),
            "changeTo": pl.Series(habits, dtype=pl.List(pl.String)),
        }
    )
