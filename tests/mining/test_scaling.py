import numpy as np
import polars as pl
import pytest
from scipy.stats import zscore
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from lakb.mining.scaling import standardise, z_score


@pytest.mark.parametrize("unknown", [0, 0.2])
def test_standardise_equals_scikit_learns_mean_imputation_and_scaling(unknown):
    random = np.random.default_rng(0)
    values = np.column_stack([random.lognormal(size=(50, 3)), np.full(50, 0.1)])
    values[random.random(values.shape) < unknown] = np.nan
    assert standardise(values) == pytest.approx(scale(SimpleImputer().fit_transform(values)))


def test_z_score_works_within_groups_and_keeps_nulls():
    rows = pl.DataFrame({"group": list("aaaabb"), "value": [1, 2, 6, None, 5, 5]})
    scores = rows.select(z_score(pl.col("value")).over("group"))["value"].to_list()
    assert scores == pytest.approx([*zscore([1, 2, 6], ddof=1), None, 0, 0])
    assert rows[:3].select(z_score(pl.col("value"), damping=2))["value"][2] == pytest.approx(3 / (7**0.5 + 2))
