"""Final grades. Moodle's course total leaves out empty grades, so work that was never done is put back as 0.

Without that, a student who left after one good mark would pass.
"""

import numpy as np
import polars as pl

from lakb.sources.moodle.enrolments import WHO

ITEMS = pl.Schema(
    {
        "run": pl.String(),
        "assessment": pl.String(),
        "share": pl.Float64(),
        "category": pl.Int64(),
        "spare": pl.Float64(),
        "counts_empty": pl.Boolean(),
        "fixed_weight": pl.Boolean(),
    }
)
"""How each item counts: its `share` of the total, the fraction of its category that is `spare` because the
lowest marks are dropped, whether Moodle already `counts_empty` grades in it as 0, and whether the category has a
`fixed_weight`, so that one mark in it weighs as much as all would."""
EXPECTED_SHARE = 0.5
"""An item is required of everyone if this share of the students with any mark have one for it."""
TOLERANCE, FITTING_SHARE = 1.0, 0.9
"""Weights are accepted if they give this share of the totals to within this many percentage points."""


def coverage(students: pl.DataFrame, items: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """For each student, the shares of the course that their total `covers`, and that are `missing` from it.

    Their weighted mean is given twice: `without_missing`, as Moodle works it out, and `with_missing` as 0.

    Args:
        students: run and person.
        items: The columns of `ITEMS`.
        marks: run, person, assessment, score and `excused`, for each mark and each exemption.
    """
    marked = pl.col("excused").eq_missing(False)
    grid = students.select(WHO).join(items, on="run").join(marks, on=[*WHO, "assessment"], how="left")
    with_marks = pl.col("person").filter(marked).n_unique().over("run")
    grid = grid.with_columns(expected=marked.sum().over("run", "assessment") >= EXPECTED_SHARE * with_marks)
    share, empty = pl.col("share"), pl.col("excused").is_null()
    lacking = share.filter(empty & pl.col("expected") & ~pl.col("counts_empty")).sum()
    categories = grid.group_by(*WHO, "category").agg(
        covers=share.filter(marked | (empty & pl.col("counts_empty"))).sum(),
        missing=(lacking - (share * pl.col("spare")).sum()).clip(0),
        earned=(share * pl.col("score")).filter(marked).sum(),
        fixed_share=pl.when(pl.col("fixed_weight").first()).then(share.sum()),
    )

    def weight(counted: pl.Expr) -> pl.Expr:
        return pl.when(counted > 0).then(pl.coalesce("fixed_share", counted))

    def mean(counted: pl.Expr) -> pl.Expr:
        return (weight(counted) * pl.col("earned") / counted).sum() / weight(counted).sum()

    covers = pl.col("covers")
    return categories.group_by(WHO).agg(
        pl.sum("missing"),
        covers=weight(covers).sum(),
        without_missing=mean(covers).fill_nan(0),
        with_missing=mean(covers + pl.col("missing")).fill_nan(0),
    )


def final_grades(totals: pl.DataFrame) -> pl.DataFrame:
    """Each student's `grade`, from their `coverage` and Moodle's total as a `percent`, which may be null.

    A student with no total has 0 only in a class in which most have one.
    """
    percent, covers, missing = pl.col("percent"), pl.col("covers"), pl.col("missing")
    nothing_done = (
        (covers == 0) & (missing > 0) & (percent.is_not_null().mean().over("run") >= EXPECTED_SHARE)
    )
    # Moodle's own total is scaled, and not replaced, since it also has extra credit and dropped marks.
    mean = pl.col("without_missing")
    factor = pl.when(mean > 0).then(pl.col("with_missing") / mean).otherwise(covers / (covers + missing))
    grade = pl.when(missing > 0).then(percent * factor).otherwise(percent)
    grade = grade.fill_null(pl.when(nothing_done).then(0.0))
    return totals.with_columns(grade=grade.clip(0, 100).round(2)).drop_nulls("grade")


def solve_shares(scores: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, bool] | None:
    """Recover the items' shares from a gradebook that does not state them, by non-negative least squares.

    Args:
        scores: Percentages, with a row for each student and a column for each item. NaN is no mark.
        totals: Each student's total, as a percentage.

    Returns:
        The shares, and whether the totals count empty grades as 0. None if no weighted mean gives the totals.
    """
    from scipy.optimize import nnls  # It takes half a second to import.

    students, items = scores.shape
    if not 0 < items < students - 1:
        return None
    marked, filled = ~np.isnan(scores), np.nan_to_num(scores)
    fits = []
    for counts_empty in (True, False):
        counted = marked | counts_empty
        # A weighted mean's deviations sum to 0. The last, heavy row makes the shares sum to 1.
        deviations = np.vstack([(filled - totals[:, None]) * counted, np.full(items, 1e4)])
        shares = nnls(deviations, np.append(np.zeros(students), 1e4))[0]
        errors = abs(filled @ shares / np.maximum(counted @ shares, 1e-9) - totals)
        if np.mean(errors <= TOLERANCE) >= FITTING_SHARE:
            fits.append((float(errors.mean()), counts_empty, shares))
    if not fits:
        return None
    _, counts_empty, shares = min(fits, key=lambda fit: fit[0])
    return shares, counts_empty
