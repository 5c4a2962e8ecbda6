"""A column of marks, and what the marks show about a maximum that is not stated."""

from dataclasses import dataclass

import numpy as np

from lakb.sources.marksheet import headers
from lakb.sources.table import fold

SCALES = (10, 20, 100)
NEAR_THE_TOP = 0.8
"""A column is taken to be on a scale only if its best mark is at least this share of it."""
ROUNDING = 0.51


@dataclass(eq=False)
class Column:
    """A column of marks."""

    at: int
    title: str
    points: np.ndarray
    """Each student's number, or NaN."""
    heading: headers.Heading
    maximum: float | None = None
    inferred: bool = False
    """The maximum follows from the marks, and is not stated."""
    denominator: int | None = None
    """The column that gives each student's own maximum."""

    @property
    def top(self) -> float:
        return float(np.nanmax(self.points, initial=0))

    @property
    def lacks_maximum(self) -> bool:
        return not self.maximum and self.denominator is None and not np.isnan(self.points).all()

    @property
    def is_course_grade(self) -> bool:
        """Whether its title says that it is the result of the whole course."""
        return any(form.fullmatch(fold(self.title)) for form in (headers.OVERRIDE, headers.OVERALL))


def is_sum(total: Column, parts: list[Column], tolerance: float = ROUNDING) -> bool:
    """Whether each student's `total` is the sum of their `parts`, to within the `tolerance`."""
    known = ~np.isnan(total.points)
    sums = np.nansum([each.points for each in parts], axis=0)
    return len(parts) > 1 and known.any() and bool(np.abs(sums - total.points)[known].max() <= tolerance)


def lies_between(total: Column, parts: list[Column]) -> bool:
    """Whether it could be a weighted mean of the parts, which would then share its scale."""
    known, points = ~np.isnan(total.points), np.nan_to_num([each.points for each in parts])
    if len(parts) < 2 or not known.any():
        return False
    return bool(
        ((points.min(0) - ROUNDING <= total.points) & (total.points <= points.max(0) + ROUNDING))[known].all()
    )


def settle_maxima(items: list[Column], final: Column | None, totals: list[Column]) -> None:
    """Work out the maxima that are not stated, where the marks leave little doubt.

    Args:
        items: The assessments. Their `maximum` and `inferred` are set, and so are those of `final`.
        final: The final grade, if there is one.
        totals: All the columns that are totals.
    """

    def infer(columns: list[Column], maximum: float | None) -> None:
        for each in columns:
            if each.lacks_maximum and maximum and each.top <= maximum:
                each.maximum, each.inferred = maximum, True

    weighted = [each for each in items if each.heading.weight and each.lacks_maximum]
    if all(each.top <= (each.heading.weight or 0) for each in weighted):
        for each in weighted:
            infer([each], each.heading.weight)
    elif all(each.top > max(50, each.heading.weight or 0) for each in weighted):
        infer(weighted, 100)
    adds_up = any(is_sum(total, items) for total in totals)
    if final and is_sum(final, items):
        if final.lacks_maximum and all(each.maximum for each in items):
            final.maximum = sum(each.maximum or 0 for each in items)
        return
    both = [*items, *filter(None, [final])]
    top = max((each.top for each in both), default=0)
    scale = next((scale for scale in SCALES if top <= scale), None)
    if final and scale and top > scale / 2 and lies_between(final, items) and _is_mean(final, items):
        infer(both, final.maximum or scale)
    unstated = [each for each in (both[len(items) :] if adds_up else both) if each.lacks_maximum]
    if scale:
        near = [each for each in unstated if each.top >= NEAR_THE_TOP * scale]
        reach_it = sum(each.top == scale for each in items) >= max(3, len(items) / 2)
        if reach_it or (scale == 100 and len(near) == len(unstated) > 1):
            infer(near, scale)
    if not final:
        return
    if fold(final.title).startswith(("note", "nota", "moyenne")) and 7 < final.top <= 20:
        infer([final], 20 if final.top > 10 else 10 if "nota" in fold(final.title) else None)
    # A lone Mark may be that of one paper, out of 60. A Total may be out of anything.
    least = 50 if items or final.is_course_grade else 60
    if final.top > least and not headers.SUM.fullmatch(fold(final.title)):
        infer([final], 100)


def _is_mean(final: Column, items: list[Column]) -> bool:
    """Whether weights that sum to 1 fit. If one part were out of 50 and the rest of 100, they would not."""
    points = np.nan_to_num([each.points for each in items]).T
    known = ~np.isnan(final.points)
    points, grades = points[known], final.points[known]
    # With no more students than assessments some weights always fit, so only stated or equal ones are tried.
    stated = np.array([each.heading.weight or 1 for each in items])
    weights = (
        np.linalg.lstsq(points, grades, rcond=None)[0] if len(grades) > len(items) else stated / stated.sum()
    )
    return bool(abs(weights.sum() - 1) < 0.05 and np.median(np.abs(points @ weights - grades)) <= ROUNDING)
