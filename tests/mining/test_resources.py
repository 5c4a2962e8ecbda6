"""The comparison of a resource's users with the other students."""

import numpy as np
import polars as pl
import pytest
from factories import at, context, make_run, table
from statsmodels.stats.contingency_tables import StratifiedTable

from lakb.mining.standing import MINER


def compared(opened, passed):
    """The miner's rows by resource, from (student, resource, day) and whether each student passed."""
    run = make_run(
        day=200,
        enrolments=[{"person": str(n), "outcome": "pass" if p else "fail"} for n, p in enumerate(passed)],
        events=[{"person": str(n), "resource": name, "time": at(day)} for n, name, day in opened],
    )
    rows = table(MINER.mine(run, context(MINER)), "Resource")
    return {row["id"]: row for row in rows.to_dicts()}


def test_only_a_resource_that_helps_stands_out_where_the_keen_stay_on_and_open_more():
    random = np.random.default_rng(0)
    keen = random.uniform(0.2, 0.9, 600)
    weeks = np.where(random.random(600) < keen, 10, random.integers(1, 8, 600))
    opened = [
        (n, f"{week}-{item}", 7 * week)
        for n in range(600)
        for week in range(weeks[n])
        for item in np.flatnonzero(random.random(6) < keen[n])
    ]
    helped = np.isin(range(600), [n for n, name, _ in opened if name == "4-0"])
    passed = (weeks == 10) & (random.random(600) < 0.1 + 0.5 * keen + 0.35 * helped)

    rows = pl.DataFrame(list(compared(opened, passed).values())).drop_nulls()
    assert len(rows) >= 40
    assert rows.filter(pl.col("passDifferenceZ").abs() > 3.3)["id"].to_list() == ["4-0"]
    assert abs((rows["userPassRate"] - rows["nonUserPassRate"]).median()) < 0.03


def test_the_difference_is_tested_as_statsmodels_does_and_those_who_left_are_not_compared():
    # In each stratum: users who passed and failed, then others who passed and failed.
    strata = [[[6, 6], [4, 14]], [[15, 5], [5, 5]]]
    opened, passed = [], []
    for number, (users, others) in enumerate(strata):
        for name, counts in (("notes", users), ("slides", others)):
            for success in np.repeat([True, False], counts):
                names = [name, "home", *("abc" * number)]
                opened += [(len(passed), each, 1) for each in names] + [(len(passed), "home", 30)]
                passed.append(success)
    opened += [(len(passed) + n, "home", 1) for n in range(20)]

    found = compared(opened, passed + [False] * 20)
    expected = StratifiedTable(np.moveaxis(strata, 0, -1)).test_null_odds().statistic
    assert found["notes"]["passDifferenceZ"] == pytest.approx(expected**0.5, abs=0.005)
    assert (found["notes"]["users"], found["notes"]["groupSize"]) == (32, 28)
    assert found["notes"]["userPassRate"] == pytest.approx(
        (7.2 * 0.5 + 20 / 3 * 0.75) / (7.2 + 20 / 3), abs=1e-3
    )
    assert found["home"]["userPassRate"] is None
