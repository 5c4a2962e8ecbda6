"""Metrics and cross-validation folds, with which `risk` and `mastery` choose and describe their models."""

from importlib.util import find_spec
from zlib import crc32

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from lakb.mining.learning_graph.edges import ranks

NO_EXTRA = "The graph network was not used, because the gcn extra is missing: pip install 'lakb[gcn]'."
NOBODY = "No student is still enrolled."
LEFT_OUT = "students of the same runs, each judged by a model that had not learnt from them"
BLEND = "blend"
CALIBRATION_BINS = 10


def has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("torch_geometric"))


def fold(people: pl.Series, folds: int) -> np.ndarray:
    """A fold for each person, the same in every run and on every day."""
    return np.array([crc32(person.encode()) % folds for person in people])


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve. NaN unless both classes occur."""
    positive = labels > 0.5
    if positive.all() or not positive.any():
        return float("nan")
    return float(roc_auc_score(positive, scores))


def auc_error(labels: np.ndarray, scores: np.ndarray) -> float:
    """The standard error of the AUC, by DeLong's method. NaN without two students of each class."""
    positive, places = labels > 0.5, ranks(scores) * len(scores)
    variance = 0.0
    for side in (positive, ~positive):
        if not 2 <= side.sum() <= len(side) - 2:
            return float("nan")
        others_below = (places[side] - ranks(scores[side]) * side.sum()) / (~side).sum()
        variance += others_below.var(ddof=1) / side.sum()
    return float(np.sqrt(variance))


def calibration_bins(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error: the mean gap between forecast and outcome over bins of equal width."""
    return float(
        np.abs(np.bincount(calibration_bins(probabilities), probabilities - labels)).sum() / len(labels)
    )
