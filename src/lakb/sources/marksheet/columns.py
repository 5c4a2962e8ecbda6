"""Which columns of a mark sheet are assessments, which are totals, and what each is out of."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.sources.marks import parse_marks
from lakb.sources.marksheet import headers
from lakb.sources.marksheet.grid import Grid
from lakb.sources.table import fold, is_called

SCALES = (10, 20, 100)
NEAR_THE_TOP = 0.8
"""A column is taken to be on a scale only if its best mark is at least this share of it."""
EXTRA_CREDIT = 1.25
"""A mark may be this many times its maximum. A greater one is a mistake."""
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


@dataclass(frozen=True)
class Marks:
    """The assessments of a sheet, its final grade, and the totals that are not read."""

    items: list[Column]
    final: Column | None
    totals: list[Column]

    @property
    def used(self) -> list[Column]:
        return [*self.items, *([self.final] if self.final and self.final not in self.items else [])]


def marks_in(grid: Grid, people: Collection[int], maxima: Mapping[str, float], name: str) -> Marks | None:
    """The sheet's marks; None unless some header or stated maximum shows that its numbers are marks.

    Args:
        grid: The sheet.
        people: The columns that identify students.
        maxima: `reading.maxima`.
        name: What the sheet or its file is called, which may show that it holds marks, or one assessment.
    """
    columns = [
        column for at in range(grid.cells.width) if at not in people and (column := _column(grid, at, maxima))
    ]
    totals = [each for at, each in enumerate(columns) if _is_total(each, columns[:at], columns)]
    titled = any(words.search(each.title) for each in columns for words in (headers.WORK, headers.MARK))
    # Columns may be named after subjects or topics, in a file that is called marks or has an overall result.
    overall = any(headers.FINALS[1].fullmatch(fold(each.title)) for each in columns)
    if not (titled or overall or headers.MARK.search(name) or any(each.maximum for each in columns)):
        return None
    items = [each for each in columns if each not in totals]
    ranked = [
        each for form in headers.FINALS for each in reversed(totals) if form.fullmatch(fold(each.title))
    ]
    final = next((each for each in ranked if not np.isnan(each.points).all()), next(iter(ranked), None))
    _settle_maxima(items, final, totals)
    if (
        final
        and headers.WORK.search(name)
        and all(headers.QUESTION.fullmatch(fold(each.title)) for each in items)
    ):
        final.title = name
        return Marks([final], None, [])
    if not items and not final:
        return None
    return Marks(items or [final], final, [each for each in totals if each is not final])  # type: ignore[list-item]


def _column(grid: Grid, at: int, maxima: Mapping[str, float]) -> Column | None:
    header, folded = grid.table.header[at], grid.table.folded
    heading, cells = headers.heading(header), parse_marks(grid.column(at))
    given = next(
        (
            value
            for name, value in maxima.items()
            if is_called(header, name) or is_called(heading.title, name)
        ),
        None,
    )
    beside = folded.index(key) if (key := fold(f"{header} Max Points")) in folded else None
    stated = given or heading.maximum or grid.maxima[at]
    if beside is not None:  # Gradescope
        stated = stated or max(parse_marks(grid.column(beside))["points"].drop_nulls(), default=None)
    if "enrollmenttrack" in folded and cells["points"].count():  # Open edX's grade report gives shares.
        stated = stated or 1
    is_work = headers.WORK.search(heading.title)
    if (headers.COUNTER.fullmatch(fold(header)) or " Text]" in header) and not stated:  # Blackboard's notes
        return None
    # The last word decides: "Group project" and "Attendance /5" are marks, and "Lab group" and "Quiz time" not.
    word = max(headers.NO_MARK.finditer(heading.title), key=lambda found: found.end(), default=None)
    if word and not given:
        of_marks = is_work or headers.MARK.search(heading.title)
        is_mark = (
            re.search(r"[^\W\d_]", heading.title[word.end() :]) if of_marks else stated not in (None, 100)
        )
        if not is_mark:
            return None
    numbers = (
        cells.select(pl.coalesce("points", "percent", "letter" if is_work else None)).to_series().count()
    )
    if (2 * numbers < cells["marked"].sum() or not numbers) and not (stated and not cells["marked"].any()):
        return None
    column = Column(at, heading.title, cells["points"].to_numpy(), heading, stated)
    if not stated and heading.bracketed and max(5, column.top) <= heading.bracketed <= 1000:
        column.maximum = heading.bracketed
    elif heading.bracketed and not stated:
        column.title = header
    if (key := folded[at].replace("numerator", "denominator")) != folded[at] and key in folded:  # Brightspace
        column.denominator = folded.index(key)
    return column if column.maximum or column.top <= 1000 else None


def _is_total(column: Column, before: list[Column], every: list[Column]) -> bool:
    title = fold(column.title)
    if title == "final":  # An exam, unless it comes last and follows from the other marks.
        return (
            column is every[-1]
            and (not before or _lies_between(column, before) or _is_sum(column, before))
            and not any("midterm" in fold(each.title) for each in before[-1:])
        )
    if headers.TOTAL.search(column.title) or any(form.fullmatch(title) for form in headers.FINALS):
        return True
    varied = len(set(column.points[column.points > 0])) >= 3
    return varied and any(
        _is_sum(column, before[start:], 0.011) for start in range(max(0, len(before) - 30), len(before) - 1)
    )


def _is_sum(total: Column, parts: list[Column], tolerance: float = ROUNDING) -> bool:
    known = ~np.isnan(total.points)
    sums = np.nansum([each.points for each in parts], axis=0)
    return len(parts) > 1 and known.any() and bool(np.abs(sums - total.points)[known].max() <= tolerance)


def _lies_between(total: Column, parts: list[Column]) -> bool:
    """Whether it could be a weighted mean of the parts, which would then share its scale."""
    known, points = ~np.isnan(total.points), np.nan_to_num([each.points for each in parts])
    if len(parts) < 2 or not known.any():
        return False
    return bool(
        ((points.min(0) - ROUNDING <= total.points) & (total.points <= points.max(0) + ROUNDING))[known].all()
    )


def _settle_maxima(items: list[Column], final: Column | None, totals: list[Column]) -> None:
    """Work out the maxima that are not stated, where the marks leave little doubt."""

    def infer(columns: list[Column], maximum: float | None) -> None:
        for each in columns:
            if each.lacks_maximum and maximum and each.top <= maximum:
                each.maximum, each.inferred = maximum, True

    weighted = [each for each in items if each.heading.weight and each.lacks_maximum]
    within_weights = all(each.top <= (each.heading.weight or 0) for each in weighted)
    for each in weighted:
        infer([each], each.heading.weight if within_weights else 100 if each.top > 50 else None)
    adds_up = any(_is_sum(total, items) for total in totals)
    if final and _is_sum(final, items):
        if final.lacks_maximum and all(each.maximum for each in items):
            final.maximum = sum(each.maximum or 0 for each in items)
        return
    both = [*items, *filter(None, [final])]
    top = max((each.top for each in both), default=0)
    scale = next((scale for scale in SCALES if top <= scale), None)
    if final and scale and top > scale / 2 and _lies_between(final, items) and _is_mean(final, items):
        infer(both, final.maximum or scale)
    # Several columns whose best mark is exactly 10, or 20, and none with more.
    if scale and (scale == 100 or sum(each.top == scale for each in items) >= max(3, len(items) / 2)):
        near = [
            each for each in (both[len(items) :] if adds_up else both) if each.top >= NEAR_THE_TOP * scale
        ]
        infer(near, scale)
    if final and fold(final.title).startswith(("note", "nota", "moyenne")) and 7 < final.top <= 20:
        infer([final], 20 if final.top > 10 else 10 if "nota" in fold(final.title) else None)
    if final and final.top > 50 and not headers.FINALS[3].fullmatch(fold(final.title)):
        infer([final], 100)


def _is_mean(final: Column, items: list[Column]) -> bool:
    """Whether weights that sum to 1 fit. If one part were out of 50 and the rest of 100, they would not."""
    points = np.nan_to_num([each.points for each in items]).T
    known = ~np.isnan(final.points)
    weights = np.linalg.lstsq(points[known], final.points[known], rcond=None)[0]
    return bool(known.sum() <= len(items) or abs(weights.sum() - 1) < 0.05)
