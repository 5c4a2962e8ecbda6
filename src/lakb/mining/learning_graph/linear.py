"""Logistic regression, kept as plain weights so that it can be cached without a pickle."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression


@dataclass(frozen=True)
class LinearModel:
    weights: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, c: float = 1.0) -> "LinearModel":
        """`c` is the inverse strength of the L2 penalty, as in scikit-learn."""
        model = LogisticRegression(C=c, max_iter=500).fit(features, labels)
        return cls(model.coef_[0], float(model.intercept_[0]))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The log odds of each row."""
        return features @ self.weights + self.intercept
