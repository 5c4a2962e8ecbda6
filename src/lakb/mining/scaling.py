"""Standardisation (z-scores), for matrices and for columns of data frames."""

import numpy as np
import polars as pl

CONSTANT = 1e-9
"""Values with a smaller standard deviation than this differ only by rounding."""


def standardise(values: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and standard deviation 1. A constant column becomes all zeros.

    Args:
        values: A row for each case. An unknown value (NaN) is given its column's mean, and so becomes 0.
    """
    centred = values - values.mean(axis=0)
    if np.isnan(centred).any():
        centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    deviation = centred.std(axis=0)
    return centred / np.where(deviation > CONSTANT, deviation, np.inf)


def z_score(values: pl.Expr, damping: float = CONSTANT) -> pl.Expr:
    """Each value's distance from the mean, in sample standard deviations. Nulls stay null.

    Args:
        values: The column. Put `.over(group)` on the result to standardise within groups.
        damping: Added to the standard deviation, so that small differences stay small where all are alike.
    """
    return (values - values.mean()) / (values.std() + damping)
