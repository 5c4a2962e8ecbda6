"""Which resources of a finished run go with passing, among students who were still active at the time.

Whoever stays on opens more and passes more often, so a plain comparison says that nearly every resource helps.
This is a landmark analysis, with the students stratified by how much they had opened, and Mantel-Haenszel weights.
"""

import numpy as np
import polars as pl

from lakb.records import Run

WEEKS = 2
"""A resource's period is this long, from the week in which its median user first opened it."""
STRATA = 5
FEWEST_IN_STRATUM = 8


def resource_figures(run: Run, daily: pl.DataFrame, passed: pl.Series, minimum_group: int) -> pl.DataFrame:
    """A row for each resource that a student opened: its `users`, and how they did beside the others.

    Args:
        run: A finished run.
        daily: Each student's events on each day.
        passed: Whether each of `run.students` passed, or null if that is not known.
        minimum_group: The fewest users, and the fewest others, that a comparison takes.
    """
    numbered = run.students.select("person").with_row_index("student")
    firsts = (
        run.events.lazy()
        .filter(pl.col("count") > 0)
        .group_by("resource", "person")
        .agg(week=pl.min("day").clip(0) // 7)
        .drop_nulls()
        .join(numbered.lazy(), on="person")
        .group_by(id="resource")
        .agg("student", "week", users=pl.len(), start=pl.col("week").quantile(0.5, "lower").cast(pl.Int64))
        .sort("id")
        .collect()
    )
    resources = firsts.select("id", "users")
    if passed.count() < 2 * minimum_group or resources.is_empty():
        return resources
    starts, period = np.unique(firsts["start"].to_numpy(), return_inverse=True)
    resource = np.repeat(np.arange(len(firsts)), firsts["users"].to_numpy())
    student, week = (firsts[name].explode().to_numpy() for name in ("student", "week"))

    compared = (
        _still_active(daily.join(numbered, on="person"), starts, len(passed))
        & passed.is_not_null().to_numpy()
    )
    opened = (np.bincount(student, week < start + WEEKS, len(passed)) for start in starts)
    strata = np.array(list(map(_strata, opened, compared)))
    success = passed.fill_null(False).to_numpy().astype(int)

    in_time = week < starts[period[resource]] + WEEKS
    resource, student = resource[in_time], student[in_time]
    users = _tallies(resource, strata[period[resource], student], success[student], len(resources))
    everyone = _tallies(np.arange(len(starts))[:, None], strata, success, len(starts))[period]
    return resources.hstack(_compared(users, everyone - users, minimum_group))


def _still_active(daily: pl.DataFrame, starts: np.ndarray, students: int) -> np.ndarray:
    """Periods by students: whether they were active both in the period and after it."""
    end = starts.max() + WEEKS
    active = np.zeros((end + 2, students), dtype=bool)
    # The days before the run fall in the last row, which is not read.
    active[(daily["day"].to_numpy() // 7).clip(-1, end), daily["student"].to_numpy()] = True
    return np.array(
        [
            active[start : start + WEEKS].any(axis=0) & active[start + WEEKS : -1].any(axis=0)
            for start in starts
        ]
    )


def _strata(opened: np.ndarray, compared: np.ndarray) -> np.ndarray:
    """Each student's stratum from 1, by the number of resources that they had `opened`, or 0 if not `compared`."""
    ranked = np.sort(opened[compared])
    levels = np.clip(len(ranked) // FEWEST_IN_STRATUM, 1, STRATA)
    return compared * (1 + levels * np.searchsorted(ranked, opened) // max(len(ranked), 1))


def _tallies(row: np.ndarray, stratum: np.ndarray, success: np.ndarray, rows: int) -> np.ndarray:
    """Rows by strata by failed and passed: the numbers of students, without those who are not compared."""
    cells = (row * (STRATA + 1) + stratum) * 2 + success
    return np.bincount(cells.ravel(), minlength=rows * (STRATA + 1) * 2).reshape(rows, STRATA + 1, 2)[:, 1:]


def _compared(users: np.ndarray, others: np.ndarray, minimum_group: int) -> pl.DataFrame:
    """The figures of each resource whose `users` and `others` are enough."""
    user_rate, other_rate, z = _mantel_haenszel(users, others)
    # Among students who opened equally much, opening one resource means skipping another, which alone can make
    # a difference. So it counts only as far as it also shows without the strata.
    *_, plain = _mantel_haenszel(users.sum(axis=1, keepdims=True), others.sum(axis=1, keepdims=True))
    weaker = np.median([z, plain, np.zeros_like(z)], axis=0)
    # A stratum with only users, or only others, tells nothing.
    mixed = users.any(axis=2) & others.any(axis=2)
    figures = pl.DataFrame(
        {
            "userPassRate": user_rate.round(3),
            "nonUserPassRate": other_rate.round(3),
            "passDifferenceZ": weaker.round(2),
            "groupSize": np.minimum(*((group.sum(axis=2) * mixed).sum(axis=1) for group in (users, others))),
        }
    )
    return figures.select(pl.when(pl.col("groupSize") >= minimum_group).then(pl.all()))


def _mantel_haenszel(users: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two pass rates as weighted means over strata, and the Cochran-Mantel-Haenszel z of their difference."""
    n_users, n_others = users.sum(axis=2), others.sum(axis=2)
    both, passes = n_users + n_others, users[..., 1] + others[..., 1]
    weights = n_users * n_others / both.clip(1)
    user_sum, other_sum = (
        (weights * group[..., 1] / size.clip(1)).sum(axis=1)
        for group, size in ((users, n_users), (others, n_others))
    )
    variance = (weights * passes * (both - passes) / (both * (both - 1)).clip(1)).sum(axis=1)
    total = weights.sum(axis=1).clip(1e-9)
    return user_sum / total, other_sum / total, (user_sum - other_sum) / np.sqrt(variance).clip(1e-9)
