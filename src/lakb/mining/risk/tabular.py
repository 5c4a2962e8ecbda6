"""The models that see only each student's own features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import filled
from lakb.mining.learning_graph.linear import LinearModel

MOST_ROWS = 20_000


@dataclass(frozen=True)
class Trees:
    """Boosted trees. A feature whose rank is also given is left out, since trees use only its order.

    scikit-learn can save trees only as a pickle, so the training rows are kept and fitted on first use.
    """

    features: np.ndarray
    labels: np.ndarray
    columns: list[int]
    seed: int

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, names: list[str], seed: int) -> "Trees":
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(labels)))[:MOST_ROWS])
        seen = ~np.isnan(features[rows]).all(axis=0)
        columns = [n for n, name in enumerate(names) if seen[n] and f"{name} rank" not in names]
        return cls(features[rows][:, columns], labels[rows], columns, seed)

    @cached_property
    def model(self) -> HistGradientBoostingClassifier:
        rows = len(self.labels)
        return HistGradientBoostingClassifier(
            max_iter=100 if rows > 5000 else 50,
            learning_rate=0.08,
            max_leaf_nodes=12 if rows > 5000 else 6,
            min_samples_leaf=int(np.clip(rows / 30, 5, 80)),
            max_features=0.2,
            max_bins=24,
            l2_regularization=20,
            early_stopping=False,
            random_state=self.seed,
        ).fit(self.features, self.labels)

    def on(self, graph: Graph) -> Callable[[np.ndarray], np.ndarray]:
        return lambda features: self.model.decision_function(features[:, self.columns])


@dataclass(frozen=True)
class Logistic:
    """Strongly penalised logistic regression: the best that a few hundred students can support."""

    model: LinearModel

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, enrolments: int) -> "Logistic":
        known = ~np.isnan(labels)
        # An enrolment that was cut at several days is still one piece of evidence.
        return cls(LinearModel.fit(filled(features[known]), labels[known], 0.01 * enrolments / known.sum()))

    def on(self, graph: Graph) -> Callable[[np.ndarray], np.ndarray]:
        return lambda features: self.model(filled(features))
