"""The estimator, against statsmodels and against effects that are known."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from lakb.effects import estimator
from lakb.effects.estimator import Sample, estimate_effect


def trial(seed, effect=0.0, strata=60, size=4, students=None, chance=lambda need: 0.5, passing=0.5):
    """Strata of `size` rows. Staff reach most of the assigned and some others, and the needy pass less."""
    rng = np.random.default_rng(seed)
    rows = strata * size
    student = np.arange(rows) if students is None else rng.integers(students, size=rows)
    need, luck = rng.random((2, rows))[:, student]
    assigned = rng.random(rows) < chance(need)
    reached = rng.random(rows) < np.where(assigned, 0.8, 0.3)
    outcome = luck < passing + (1 - passing) * 0.6 * (0.5 - need) + effect * reached
    return Sample(np.arange(rows) // size, student, assigned, reached * 1.0, outcome * 1.0, need[:, None])


def regression(sample, outcome):
    """Of `outcome` on the assignment, need and a dummy for each stratum, with errors clustered by student."""
    dummies = sample.stratum[:, None] == np.unique(sample.stratum)
    design = np.column_stack([sample.assigned, sample.covariates, dummies])
    return sm.OLS(outcome, design).fit(cov_type="cluster", cov_kwds={"groups": sample.student})


def test_the_figures_are_those_of_statsmodels():
    sample = trial(1, effect=0.2, size=2, strata=400, students=150)
    sample = sample.where(np.repeat(sample.assigned[::2] != sample.assigned[1::2], 2))
    found = estimate_effect(sample, randomised=True)
    critical = stats.t.ppf(0.975, min(found.contacted, found.compared) - 1)

    as_assigned, first_stage = regression(sample, sample.outcome), regression(sample, sample.exposure)
    assert found.difference == pytest.approx(as_assigned.params[0])
    assert found.difference_high - found.difference == pytest.approx(critical * as_assigned.bse[0])
    assert found.estimate == pytest.approx(as_assigned.params[0] / first_stage.params[0])
    for limit, side in ((found.low, 1), (found.high, -1)):
        without_it = regression(sample, sample.outcome - limit * sample.exposure)
        assert without_it.tvalues[0] == pytest.approx(side * critical)


@pytest.mark.parametrize(
    "world",
    [
        {"strata": 20},
        {"strata": 200, "students": 100},
        {"strata": 100, "chance": lambda need: 0.15 + 0.7 * need},
        {"strata": 25, "size": 12, "chance": lambda need: 0.1, "passing": 0.94},
    ],
    ids=["few", "repeated students", "the neediest favoured", "nearly all pass"],
)
def test_with_no_effect_the_interval_covers_zero(world):
    found = [estimate_effect(trial(seed, **world), randomised=False) for seed in range(300)]
    covered = [each.low <= 0 <= each.high for each in found if each.reason is None]
    assert len(covered) > 150 and 0.92 <= np.mean(covered) < 0.995


def test_an_effect_of_the_detectable_size_is_recovered_and_found_four_times_in_five():
    world = {"strata": 500, "chance": lambda need: 0.15 + 0.7 * need}
    size = estimate_effect(trial(0, **world), randomised=False).detectable
    found = [estimate_effect(trial(seed, size, **world), randomised=False) for seed in range(200)]
    assert np.mean([each.estimate for each in found]) == pytest.approx(size, abs=0.01)
    assert np.mean([each.low > 0 for each in found]) == pytest.approx(0.8, abs=0.08)


def changed(sample, **columns):
    return Sample(**(vars(sample) | columns))


SAMPLE = trial(0)
NEEDIEST = SAMPLE.covariates.reshape(-1, 4).argsort().argsort().ravel() >= 2


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        (changed(SAMPLE, assigned=NEEDIEST), estimator.NO_OVERLAP),
        (changed(SAMPLE, assigned=SAMPLE.stratum % 2 == 0), estimator.NO_OVERLAP),
        (changed(SAMPLE, outcome=SAMPLE.outcome * np.nan), estimator.NOT_KNOWN),
        (changed(SAMPLE, outcome=SAMPLE.outcome * 0), estimator.NO_VARIATION),
        (changed(SAMPLE, exposure=SAMPLE.exposure * 0 + 1), estimator.NO_GAP),
        (trial(0, strata=8), estimator.TOO_FEW.format(20)),
        (trial(0, strata=0), estimator.TOO_FEW.format(20)),
    ],
)
def test_no_figure_is_given_where_none_is_supported(sample, reason):
    found = estimate_effect(sample, randomised=False)
    assert (found.reason, found.estimate, found.low, found.difference) == (reason, None, None, None)


def test_a_lottery_that_changed_no_contact_still_shows_what_a_place_did():
    found = estimate_effect(changed(SAMPLE, exposure=SAMPLE.exposure * 0), randomised=True)
    assert found.estimate is None and found.difference_low < found.difference < found.difference_high
