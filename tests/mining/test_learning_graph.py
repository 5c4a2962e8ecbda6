import tempfile
from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from scipy.stats import rankdata
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Ridge
from torch_geometric.nn import SAGEConv

from lakb.mining.learning_graph import encoder
from lakb.mining.learning_graph.edges import Relation, ranks
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import Scaler
from lakb.mining.learning_graph.metrics import auc, auc_error, calibration_error
from lakb.mining.learning_graph.peers import PENALTY, peers


def forecasts(seed, size=400):
    random = np.random.default_rng(seed)
    risks = random.random(size).round(2) * 0.97 + 0.013
    return (random.random(size) < risks) * 1.0, risks


@pytest.mark.parametrize("seed", range(5))
def test_the_calibration_error_agrees_with_scikit_learn(seed):
    labels, risks = forecasts(seed)
    observed, predicted = calibration_curve(labels, risks, n_bins=10)
    sizes, _ = np.histogram(risks, np.linspace(0, 1, 11))
    assert calibration_error(labels, risks) == pytest.approx(
        np.average(abs(observed - predicted), weights=sizes)
    )


def test_the_aucs_standard_error_agrees_with_a_bootstrap():
    labels, risks = forecasts(0)
    samples = np.random.default_rng(0).integers(0, len(labels), (600, len(labels)))
    assert auc_error(labels, risks) == pytest.approx(
        np.std([auc(labels[s], risks[s]) for s in samples]), rel=0.1
    )


def test_one_class_has_no_auc():
    assert np.isnan([auc(np.ones(5), np.arange(5)), auc_error(np.ones(5), np.arange(5))]).all()


def test_peers_equal_a_ridge_regression_that_never_saw_the_student():
    random = np.random.default_rng(0)
    counts, marks = random.poisson(1, (30, 8)), random.normal(size=30)
    student, node = np.nonzero(counts)
    opened = pl.DataFrame({"student": student, "node": node, "count": counts[student, node]})
    [found] = peers(opened, {"marks/standard": marks}, 30).values()
    use = np.log1p(np.log1p(counts))
    use, marks = use - use.mean(axis=0), marks - marks.mean()
    for n in range(30):
        ridge = Ridge(PENALTY, fit_intercept=False).fit(np.delete(use, n, 0), np.delete(marks, n))
        assert found[n] == pytest.approx(ridge.predict(use[[n]])[0], abs=1e-6)


def test_with_open_gates_the_layer_is_graphsage():
    ours, theirs = encoder.EdgeSAGE(3, 2), SAGEConv((3, 3), encoder.HIDDEN, root_weight=False, bias=False)
    ours.gate.weight.data[:], ours.gate.bias.data[:] = 0, 1
    theirs.lin_l.weight.data = ours.out.weight.data
    nodes, index = torch.randn(4, 3), torch.tensor([[0, 1, 3, 3], [0, 0, 0, 2]])
    assert torch.allclose(ours(nodes, index, torch.randn(4, 2), 3), theirs((nodes, None), index, size=(4, 3)))


def test_the_device_is_a_gpu_when_torch_finds_one(monkeypatch):
    for found, kind in [(True, "cuda"), (False, "cpu")]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda found=found: found)
        assert encoder.device().type == kind


def test_a_new_run_is_held_to_the_ranges_and_categories_of_training():
    scaler = Scaler.fit([{"x": np.array([0.0, 2.0]), "same": np.ones(2), "course=a": np.array([0.0, 1.0])}])
    assert scaler.names == ["course=a", "x"]
    assert scaler({"x": np.array([99.0]), "course=b": np.ones(1)}).tolist() == [[-1, 1]]


def test_a_layer_leaves_no_file_in_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    type("Fresh", (encoder.EdgeSAGE,), {})(3, 2)
    assert not list(tmp_path.iterdir())


def test_an_edge_feature_that_training_never_saw_is_not_passed_on():
    def graph(score):
        edges = Relation.of({"reach": np.ones(1)}, np.zeros(1), np.zeros(1), np.ones(1), np.array([score]))
        return Graph("R", None, date.min, 0, pl.DataFrame({"person": ["a"]}), {}, {}, {"page": edges})

    seen = encoder.seen_in([graph(np.nan)], ["page"])
    assert encoder.neighbours_of([graph(0.9)], seen)["page"].edges.tolist() == [[1, 0]]


def test_ranks_equal_scipys():
    values = np.random.default_rng(0).integers(0, 9, 60).astype(float)
    values[::7] = np.nan
    expected = (rankdata(values, nan_policy="omit") - 0.5) / np.isfinite(values).sum()
    assert np.allclose(ranks(values), expected, equal_nan=True)
