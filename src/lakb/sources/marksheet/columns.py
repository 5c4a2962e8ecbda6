"""Which columns of a mark sheet are assessments, which are totals, and which maxima are stated."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.sources.marks import parse_marks
from lakb.sources.marksheet import headers
from lakb.sources.marksheet.grid import Grid
from lakb.sources.marksheet.maxima import Column, is_sum, lies_between, settle_maxima
from lakb.sources.table import fold, is_called

EXTRA_CREDIT = 1.25
"""A mark may be this many times its maximum. A greater one is a mistake."""
GERMAN_GRADES = {1, 1.3, 1.7, 2, 2.3, 2.7, 3, 3.3, 3.7, 4, 5, 6}


@dataclass(frozen=True)
class Marks:
    """The assessments of a sheet, its final grade, and the totals that are not read."""

    items: list[Column]
    final: Column | None
    totals: list[Column]
    why_no_final: str | None = None
    """Why a total that looks like the final grade is not."""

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
    if not _are_marks(grid, columns, totals, name):
        return None
    items = [each for each in columns if each not in totals]
    ranked = [
        each for form in headers.FINALS for each in reversed(totals) if form.fullmatch(fold(each.title))
    ]
    final = next((each for each in ranked if not np.isnan(each.points).all()), next(iter(ranked), None))
    settle_maxima(items, final, totals)
    is_gradescope = {"totalscore", "maxpoints", "status"} <= set(grid.table.folded)
    if final and (is_gradescope or headers.WORK.search(name)) and not final.is_course_grade:
        if all(headers.QUESTION.fullmatch(fold(each.title)) for each in items):
            final.title = name
            return Marks([final], None, [])
        if all(headers.QUESTION.fullmatch(fold(each.title)) or not _is_work(each.title) for each in items):
            return Marks(items, None, totals, f"{name!r} is the name of one assessment")
    if final and final.denominator is None and items and (unmarked := _unmarked(grid, final)):
        return Marks(items, None, totals, f"nobody has a mark for {unmarked!r} yet")
    if not items and not final:
        return None
    return Marks(items or [final], final, [each for each in totals if each is not final])  # type: ignore[list-item]


def _are_marks(grid: Grid, columns: list[Column], totals: list[Column], name: str) -> bool:
    """Whether anything shows that these numbers are marks, and not a register or the answers to a survey."""
    if "attendance" in fold(name) and not headers.MARK.search(name):
        return False
    # Columns may be named after subjects or topics, in a file that is called marks or has an overall result.
    if headers.MARK.search(name) or any(each.is_course_grade for each in columns):
        return True
    if totals and any(map(headers.BARE_MARK.fullmatch, grid.table.folded)):  # A Grade in letters, say.
        return True
    is_assessment = totals or _is_work(name)
    return any(
        headers.MARK.search(each.title)
        or (each.maximum and (each.title != "Percentage" or len(columns) == 1))
        or (_is_work(each.title) and (is_assessment or not re.fullmatch(r"q(uestion)?\d+", fold(each.title))))
        for each in columns
    )


def _is_work(title: str) -> bool:
    return bool(headers.WORK.search(title))


def _unmarked(grid: Grid, final: Column) -> str | None:
    """The title of an assessment that is yet to be marked, and which a total would therefore count as 0."""
    if "up to" in grid.table.header[final.at]:  # Blackboard's running total leaves such work out.
        return None
    for at, header in enumerate(grid.table.header):
        heading = headers.heading(header)
        title, last_word = heading.title, re.sub(r".*\s(?=[^\W\d])", "", heading.title)
        # "Final exam" and "Lab 3" are assessments, and "Lab partner" is not.
        is_owed = _is_work(title if heading.maximum or grid.maxima[at] else last_word)
        if (
            is_owed
            and not headers.OPTIONAL.search(title)
            and not parse_marks(grid.column(at))["marked"].any()
        ):
            return title
    return None


def _column(grid: Grid, at: int, maxima: Mapping[str, float]) -> Column | None:
    header, folded = grid.table.header[at], grid.table.folded
    heading, cells = headers.heading(header), parse_marks(grid.column(at))
    named = (name for name in maxima if is_called(header, name) or is_called(heading.title, name))
    given = next(map(maxima.get, named), None)
    stated = given or heading.maximum or grid.maxima[at] or _maximum_beside(grid, at)
    is_open_edx = "enrollmenttrack" in folded or any(name.endswith("earned") for name in folded)
    if is_open_edx and "username" in folded and max(cells["points"].drop_nulls(), default=2) <= 1:
        stated = stated or 1  # Its grade reports give shares.
    if not given and not _may_be_marks(header, heading, stated):
        return None
    letter = "letter" if _is_work(heading.title) else None
    numbers = cells.select(pl.coalesce("points", "percent", letter)).to_series().count()
    if (2 * numbers < cells["marked"].sum() or not numbers) and not (stated and not cells["marked"].any()):
        return None
    column = Column(at, heading.title, cells["points"].to_numpy(), heading, stated)
    if heading.number and not stated:
        if column.top <= heading.number and _is_maximum(heading, grid):
            column.maximum, column.inferred = heading.number, not heading.is_bracketed
        else:
            column.title = header
    # A spreadsheet holds 75% as 0.75.
    if not given and stated == 100 and "%" in header and column.top <= 1 and (cells["points"] % 1 > 0).any():
        column.maximum = 1
    if (key := folded[at].replace("numerator", "denominator")) != folded[at] and key in folded:  # Brightspace
        column.denominator = folded.index(key)
    if not column.maximum and (column.top > 1000 or _is_best_at_one(column)):
        return None
    return column


def _maximum_beside(grid: Grid, at: int) -> float | None:
    """From a column such as `Out of`, Gradescope's `Max Points` or Open edX's `(Possible)`."""
    if at + 1 < grid.cells.width and headers.ITS_MAXIMUM.fullmatch(grid.table.folded[at + 1]):
        values = parse_marks(grid.column(at + 1))["points"].drop_nulls().unique()
        return values.item() if len(values) == 1 else None
    return None


def _may_be_marks(header: str, heading: headers.Heading, stated: float | None) -> bool:
    """Whether the header allows that the column holds marks of this course."""
    if headers.ITS_MAXIMUM.fullmatch(fold(header)) and not heading.maximum:
        return False
    if not stated and (headers.COUNTER.fullmatch(fold(header)) or " Text]" in header):  # Blackboard's notes
        return False
    if headers.NOT_EARNED_HERE.search(heading.title) and not _is_work(heading.title):
        return False
    # The last word decides: "Group project" and "Attendance /5" are marks, and "Lab group" and "Quiz time" not.
    if not (word := max(headers.NO_MARK.finditer(heading.title), key=re.Match.end, default=None)):
        return True
    if _is_work(heading.title) or headers.MARK.search(heading.title):
        return bool(re.search(r"[^\W\d_]", heading.title[word.end() :])) or stated not in (None, 100)
    return stated not in (None, 100)


def _is_maximum(heading: headers.Heading, grid: Grid) -> bool:
    """Whether a heading's `number` is a maximum, going by all the sheet's headings of that form."""
    alike = [
        each
        for each in map(headers.heading, grid.table.header)
        if each.number and each.is_bracketed == heading.is_bracketed
    ]
    if heading.is_bracketed:
        is_serial = any(each.title == heading.title and each.number != heading.number for each in alike)
        return 5 <= (heading.number or 0) <= 1000 and not is_serial
    return all((each.number or 0) % 5 == 0 for each in alike)


def _is_best_at_one(column: Column) -> bool:
    """Whether they are German grades, whose order is the reverse of that of marks."""
    values = set(column.points[~np.isnan(column.points)])
    is_german = fold(column.title).endswith("note") or any(value % 1 for value in values)
    return bool(values) and values <= GERMAN_GRADES and is_german


def _is_total(column: Column, before: list[Column], every: list[Column]) -> bool:
    if fold(column.title) == "final":  # An exam, unless it comes last and follows from the other marks.
        return (
            column is every[-1]
            and (not before or lies_between(column, before) or is_sum(column, before))
            and not any("midterm" in fold(each.title) for each in before[-1:])
        )
    # "Essay %" after "Essay /20" repeats it.
    repeats = any(
        each.title == column.title and each.maximum != column.maximum == 100 for each in before[-1:]
    )
    if repeats or headers.is_total(column.title):
        return True
    varied = len(set(column.points[column.points > 0])) >= 3
    return varied and any(
        is_sum(column, before[start:], 0.011) for start in range(max(0, len(before) - 30), len(before) - 1)
    )
