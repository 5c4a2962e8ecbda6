"""Final grades from a gradebook's course total, which may be in points and does not state its weights."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lakb.sources.moodle import totals
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.site.outline import Outline, Range
from lakb.sources.reader import Tally

LONGEST_SCALE = 10
ADVICE = "Add a backup of the course, export the gradebook with the Percentage display type, or set reading.maxima."
LETTERS_ADVICE = "Export the gradebook with the Percentage display type."


@dataclass(frozen=True)
class Marks:
    """One item's marks."""

    assessment: str
    range: Range
    cells: pl.DataFrame
    """A row for each student: whether it is `marked`, and its `points`, `percent`, `letter` and `word`."""

    @cached_property
    def points(self) -> pl.Series:
        """A scale's words are worth 1, 2 and so on."""
        if not self.range.scale:
            return self.cells["points"]
        places = {word: float(place) for place, word in enumerate(self.range.scale, 1)}
        words = self.cells["word"].replace_strict(places, default=None, return_dtype=pl.Float64)
        return words.fill_null(self.cells["points"])

    @property
    def in_letters(self) -> bool:
        return not self.points.count() and self.cells["letter"].count() == self.cells["marked"].sum()

    @cached_property
    def scores(self) -> pl.Series:
        """Out of 100, where the cell or the maximum says so. Extra credit counts as 100."""
        scores, (low, high, _) = self.cells["percent"], self.range
        if high is not None and high > low:
            scores = scores.fill_null((self.points - low) * 100 / (high - low))
        return scores.clip(0, 100).round(6)


def final_grades(
    students: pl.DataFrame, items: list[Marks], total: Marks, context: Context, tally: Tally
) -> pl.DataFrame:
    """The `students`, in the gradebook's order, who have a final `grade`. `tally` is told why others have none."""
    outline = context.outline if context.outline and len(context.outline.shares) else None
    marked = [item for item in items if item.cells["marked"].any()]
    in_points = not total.cells["percent"].count()
    # A sum of points is taken out of the whole course's maximum, where a percentage is of the marked items'.
    is_sum = in_points and (outline.total_is_sum if outline else _is_sum(total, marked))
    highs = [item.range.high or 0 for item in marked]
    if is_sum and not total.range.high and all(highs):
        total = Marks(total.assessment, Range(0, sum(highs)), total.cells)
    students = students.with_columns(percent=total.scores)
    if not students["percent"].count() and total.cells["marked"].any():
        why = f"is in letters. {LETTERS_ADVICE}" if total.in_letters else f"has no known maximum. {ADVICE}"
        tally.notes.append(f"No final grades were taken: the course total {why}")
    if not (marked and students["percent"].count()):
        return students.with_columns(grade="percent").drop_nulls("grade")

    if outline:
        covered = _with_coverage(students, marked, _stated_shares(outline, items, context.run))
        if is_sum:
            covered = covered.with_columns(pl.col("percent") / pl.when(pl.col("covers") > 0).then("covers"))
    elif not is_sum and (solved := _solved_shares(students, marked, context.run)) is not None:
        misfit = (pl.col("percent") - pl.col("without_missing")).abs() > totals.TOLERANCE
        covered = _without_doubtful(_with_coverage(students, marked, solved), misfit, context, tally)
    else:
        covered = _with_coverage(students, marked, _equal_shares(marked, context.run))
        covered = covered if is_sum else _without_doubtful(covered, pl.lit(True), context, tally)
        # These shares only show who lacks a mark, so no total is scaled by them.
        covered = covered.with_columns(
            missing=pl.when(pl.col("percent").is_null()).then("missing").otherwise(0)
        )
    return totals.final_grades(covered)


def sum_of_points(items: list[Marks]) -> pl.Series:
    return pl.select(pl.sum_horizontal(item.points for item in items)).to_series()


def _is_sum(total: Marks, items: list[Marks]) -> bool:
    """Whether the totals are the sums of the points. A scale's word adds its place, which the file does not show."""
    if not (items and total.points.count()):
        return False
    words = sum((item.cells["marked"] & item.points.is_null()).cast(pl.Int32) for item in items)
    return ((total.points - sum_of_points(items)).abs() < 0.01 * len(items) + LONGEST_SCALE * words).all()


def _stated_shares(outline: Outline, items: list[Marks], run: str) -> pl.DataFrame:
    """The backup's shares. An item that was not exported is in the total all the same, so nobody lacks it."""
    exported = pl.col("assessment").is_in([item.assessment for item in items])
    return outline.shares.with_columns(run=pl.lit(run), counts_empty=pl.col("counts_empty") | ~exported)


def _equal_shares(items: list[Marks], run: str) -> pl.DataFrame:
    shares = pl.DataFrame({"run": run, "assessment": [item.assessment for item in items]})
    return shares.with_columns(
        share=1 / len(items), category=0, spare=0.0, counts_empty=False, fixed_weight=False
    )


def _solved_shares(students: pl.DataFrame, items: list[Marks], run: str) -> pl.DataFrame | None:
    if any(item.scores.count() < item.cells["marked"].sum() for item in items):
        return None
    scores = pl.DataFrame({item.assessment: item.scores for item in items})
    known = students["percent"].is_not_null()
    solved = totals.solve_shares(scores.filter(known).to_numpy(), students["percent"].drop_nulls().to_numpy())
    if solved is None:
        return None
    return _equal_shares(items, run).with_columns(share=pl.Series(solved[0]), counts_empty=solved[1])


def _with_coverage(students: pl.DataFrame, items: list[Marks], shares: pl.DataFrame) -> pl.DataFrame:
    given = pl.concat(
        students.select(*WHO, assessment=pl.lit(item.assessment), score=item.scores).filter(
            item.cells["marked"]
        )
        for item in items
    )
    given = given.unique(["person", "assessment"], keep="last").with_columns(excused=False)
    covered = totals.coverage(students.unique("person"), shares, given)
    return students.join(covered, on=WHO, how="left", maintain_order="left")


def _without_doubtful(
    students: pl.DataFrame, unexplained: pl.Expr, context: Context, tally: Tally
) -> pl.DataFrame:
    """A total that the weights leave `unexplained` stands only if it is complete, or a fail whatever is missing."""
    doubtful = unexplained & (pl.col("missing") > 0) & (pl.col("percent") >= context.settings.pass_mark)
    if count := students.select(doubtful.sum()).item():
        tally.notes.append(
            f"{count:,} of the students have no final grade: their course total may leave out work that they "
            "did not do, and the items' weights are unknown. Add a backup of the course."
        )
    return students.filter(~doubtful.fill_null(False))
