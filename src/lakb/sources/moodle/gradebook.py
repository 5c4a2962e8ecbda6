"""The gradebook's export: a row for each student and a column for each display type of each item."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from lakb.sources.marks import marks
from lakb.sources.moodle import modules, participants, totals
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.gradebook_layout import Item, layout, recognise
from lakb.sources.moodle.site.outline import Range
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Rows, Table, is_called

__all__ = ["NAME", "read", "recognise"]

NAME = "gradebook"
ADVICE = "Add a backup of the course, export the gradebook with the Percentage display type, or set reading.maxima."


@dataclass(frozen=True)
class Marks:
    """One item's marks."""

    assessment: str
    range: Range
    cells: pl.DataFrame
    """A row for each student: whether it is `marked`, and its `points`, `percent`, `letter` and `word`."""

    @property
    def points(self) -> pl.Series:
        """A scale's words are worth 1, 2 and so on."""
        places = {word: float(place) for place, word in enumerate(self.range.scale, 1)}
        words = self.cells["word"].replace_strict(places, default=None, return_dtype=pl.Float64)
        return words.fill_null(self.cells["points"])

    @property
    def scores(self) -> pl.Series:
        """Out of 100, where the cell or the maximum says so. Extra credit counts as 100."""
        scores, (low, high, _) = self.cells["percent"], self.range
        if high is not None and high > low:
            scores = scores.fill_null((self.points - low) * 100 / (high - low))
        return scores.clip(0, 100).round(6)


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    at = layout(table)
    columns = [*at.items, *filter(None, [at.total])]
    known = context.outline.ranges if context.outline else {}
    ids = modules.match_labels((item.title for item in at.items), known)
    ranges = [_range(item, known.get(ids.get(item.title, "")), context) for item in at.items]
    if at.total:
        ranges.append(_range(at.total, context.outline.total if context.outline else None, context))

    listed, batches = [], []
    for rows in table.batches(tally, range(len(table.header)), [at.downloaded]):
        person, time = participants.people(rows, at.people), rows.time(at.downloaded)
        cells = [_cells(rows, item, range_) for item, range_ in zip(columns, ranges, strict=True)]
        suspended = rows.text(at.suspended).is_not_null()
        listed.append(rows.kept(run=pl.lit(context.run), **person, time=time, suspended=suspended))
        batches.append([frame.filter(rows.alive) for frame in cells])
    if not listed:
        return
    students = pl.concat(listed).with_columns(
        day=pl.col("time").dt.convert_time_zone(context.settings.timezone).dt.date()
    )
    items = [
        Marks(ids.get(item.title, item.title), range_, pl.concat(frames))
        for item, range_, frames in zip(columns, ranges, zip(*batches, strict=True), strict=True)
    ]
    total = items.pop() if at.total else None

    yield "enrolments", students.drop("time", "day", "suspended").with_columns(role=pl.lit("student"))
    yield "gradebook_rows", students.select("run", "person", "suspended", "day")
    if items:
        yield from _coursework(students, items, total, context, tally)
    if total:
        grades = _final_grades(students, items, total, context, tally)
        yield "enrolments", grades.select("run", "person", "grade", recorded="day")


def _range(item: Item, in_backup: Range | None, context: Context) -> Range:
    """The settings have the last word, and then the header. A maximum is never judged from the marks."""
    maxima, labels = context.settings.reading.maxima, (item.title, item.label)
    matching = (pattern for pattern in maxima if any(is_called(label, pattern) for label in labels))
    best = min(matching, key=lambda pattern: "*" in pattern, default=None)
    given = maxima[best] if best else item.maximum
    if in_backup and (in_backup.scale or not given):
        return in_backup
    return Range(0, given)


def _cells(rows: Rows, item: Item, range_: Range) -> pl.DataFrame:
    forms = [marks(rows, at, range_.high).with_columns(word=rows.text(at)) for at in item.columns]
    names = ("marked", "points", "percent", "letter", "word")
    return pl.select(pl.coalesce(form[name] for form in forms).alias(name) for name in names)


def _coursework(
    students: pl.DataFrame, items: list[Marks], total: Marks | None, context: Context, tally: Tally
) -> Iterator[Batch]:
    assessment = pl.col("assessment")
    listed = pl.DataFrame({"run": context.run, "assessment": [item.assessment for item in items]})
    recorded = pl.lit(students["day"].min(), pl.Date)
    yield (
        "assessments",
        listed.with_columns(title=assessment, kind=modules.marked_by(assessment), recorded=recorded),
    )
    yield "labels", listed.with_columns(label=assessment)
    rows = pl.concat(
        students.select("run", "person", marked="time", recorded="day")
        .with_columns(
            assessment=pl.lit(item.assessment), score=item.scores, points=_order(item, items, total)
        )
        .filter(item.cells["marked"])
        for item in items
    ).with_columns(pl.when(pl.col("score").is_null()).then("points"))
    yield "submissions", rows
    unscored = (
        rows.filter(pl.col("score").is_null())
        .group_by("assessment", maintain_order=True)
        .agg(pl.count("points"))
    )
    outcomes = {
        "the maximum is unknown, so only the order within the class is used": pl.col("points") > 0,
        "the marks are words of an unknown scale": pl.col("points") == 0,
    }
    for outcome, which in outcomes.items():
        if titles := ", ".join(unscored.filter(which)["assessment"].head(20)):
            tally.notes.append(f"No scores were taken for {titles}: {outcome}. {ADVICE}")


def _order(item: Marks, items: list[Marks], total: Marks | None) -> pl.Series:
    """Numbers that put an item's marks in order: its points, or the places of its letters or words."""
    if item.points.count():
        return item.points
    words = item.cells.select(pl.when("marked").then("word")).to_series()
    if item.cells["letter"].count() == words.count():
        return item.cells["letter"]
    if not total:
        return item.points
    # Moodle's default total is a sum, and what the other items leave of it is the word's place in its scale.
    rest = pl.DataFrame({"word": words, "place": (total.points - _sum(items)).round(1)})
    one_each = rest.drop_nulls("word").select(pl.col("place").n_unique().over("word") == 1).to_series().all()
    return rest.select(pl.when(pl.col("word").is_not_null() & one_each).then("place")).to_series()


def _sum(items: list[Marks]) -> pl.Series:
    return pl.select(pl.sum_horizontal(item.points for item in items)).to_series()


def _final_grades(
    students: pl.DataFrame, items: list[Marks], total: Marks, context: Context, tally: Tally
) -> pl.DataFrame:
    """The students who have a final grade, with it."""
    students = students.with_columns(percent=total.cells["percent"], points=total.points)
    marked = [item for item in items if item.cells["marked"].any()]
    if not marked:
        return students.with_columns(grade=total.scores).drop_nulls("grade")
    outline = context.outline
    if outline and len(outline.shares):
        shares, is_sum = outline.shares.with_columns(run=pl.lit(context.run)), outline.total_is_sum
    else:
        shares = None
        # Each of a scale's words adds its place in the scale, which the file does not show.
        worded = sum((item.cells["marked"] & item.points.is_null()).cast(pl.Int32) for item in marked)
        gap = (total.points - _sum(marked)).abs()
        is_sum = bool(total.points.count() and (gap < 0.01 * len(marked) + 10 * worded).all())
    highs = [item.range.high for item in marked]
    maximum = total.range.high or (sum(filter(None, highs)) if is_sum and all(highs) else None)

    if not total.cells["percent"].count():
        if not (maximum and total.points.count()):
            if total.cells["marked"].any():
                tally.notes.append(
                    f"No final grades were taken: the course total's maximum is unknown. {ADVICE}"
                )
            return students.clear().with_columns(grade=None)
        students = students.with_columns(percent=pl.col("points") * 100 / maximum)
    out_of_everything = is_sum and not total.cells["percent"].count()
    solved = (
        shares if shares is not None else _solved_shares(students, marked, context.run, out_of_everything)
    )
    covered = _coverage(students, marked, _equal_shares(marked, context.run) if solved is None else solved)
    if out_of_everything and shares is not None:
        covered = covered.with_columns(pl.col("percent") / pl.when(pl.col("covers") > 0).then("covers"))
    elif out_of_everything:
        covered = covered.with_columns(
            missing=pl.when(pl.col("percent").is_null()).then("missing").otherwise(0)
        )
    elif solved is None:
        covered = _without_doubtful(covered, context, tally)
    return totals.final_grades(covered)


def _equal_shares(items: list[Marks], run: str) -> pl.DataFrame:
    shares = pl.DataFrame(
        {"run": run, "assessment": [item.assessment for item in items], "share": 1 / len(items)}
    )
    return shares.with_columns(category=0, spare=0.0, counts_empty=False)


def _solved_shares(
    students: pl.DataFrame, items: list[Marks], run: str, needless: bool
) -> pl.DataFrame | None:
    if needless or any(item.scores.count() < item.cells["marked"].sum() for item in items):
        return None
    scores = pl.DataFrame({item.assessment: item.scores for item in items})
    known = students["percent"].is_not_null()
    solved = totals.solve_shares(scores.filter(known).to_numpy(), students["percent"].drop_nulls().to_numpy())
    if solved is None:
        return None
    return _equal_shares(items, run).with_columns(share=pl.Series(solved[0]), counts_empty=solved[1])


def _coverage(students: pl.DataFrame, items: list[Marks], shares: pl.DataFrame) -> pl.DataFrame:
    given = pl.concat(
        students.filter(item.cells["marked"]).select(
            "run", "person", assessment=pl.lit(item.assessment), excused=False
        )
        for item in items
    )
    # An item that was not exported is in the total all the same.
    exported = pl.col("assessment").is_in([item.assessment for item in items])
    covered = totals.coverage(students.unique("person"), shares.filter(exported), given.unique())
    return students.join(covered, on=["run", "person"], how="left", maintain_order="left")


def _without_doubtful(students: pl.DataFrame, context: Context, tally: Tally) -> pl.DataFrame:
    """With the weights unknown, a total stands only if it is complete, or a fail whatever is missing."""
    doubtful = (pl.col("missing") > 0) & (pl.col("percent") >= context.settings.pass_mark)
    if count := students.select(doubtful.sum()).item():
        tally.notes.append(
            f"{count:,} of the students have no final grade: their course total may leave out work that they "
            "did not do, and the items' weights are unknown. Add a backup of the course."
        )
    sure = students.filter(~doubtful.fill_null(False))
    return sure.with_columns(missing=pl.when(pl.col("percent").is_null()).then("missing").otherwise(0))
