"""The gradebook's export: a row for each student and a column for each display type of each item."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from lakb.sources.marks import marks
from lakb.sources.moodle import modules, participants
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.gradebook_layout import Item, layout, recognise
from lakb.sources.moodle.gradebook_totals import ADVICE, LETTERS_ADVICE, Marks, final_grades, sum_of_points
from lakb.sources.moodle.site.outline import Range
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Rows, Table, is_called

__all__ = ["NAME", "read", "recognise"]

NAME = "gradebook"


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
        grades = final_grades(students, items, total, context, tally)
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
    who, rows = students.select("run", "person", marked="time", recorded="day"), []
    unscored: dict[str, list[str]] = defaultdict(list)
    for item in items:
        marked, order = item.cells["marked"], item.points
        if item.scores.count() < marked.sum():
            order = _order(item, items, total)
            unscored[_why_unscored(item, order)].append(item.assessment)
        own = who.with_columns(assessment=pl.lit(item.assessment), score=item.scores, points=order)
        rows.append(own.filter(marked))
    yield "submissions", pl.concat(rows).with_columns(pl.when(pl.col("score").is_null()).then("points"))
    tally.notes += [f"No scores were taken for {', '.join(ids[:20])}: {why}" for why, ids in unscored.items()]


def _why_unscored(item: Marks, order: pl.Series) -> str:
    if item.in_letters:
        return f"the marks are letters, so only the order within the class is used. {LETTERS_ADVICE}"
    if order.count():
        return f"the maximum is unknown, so only the order within the class is used. {ADVICE}"
    return f"the marks are words of an unknown scale. {ADVICE}"


def _order(item: Marks, items: list[Marks], total: Marks | None) -> pl.Series:
    """Numbers that put an item's marks in order: its points, or the places of its letters or words."""
    if item.points.count():
        return item.points
    if item.in_letters:
        return item.cells["letter"]
    if not total:
        return item.points
    # Moodle's default total is a sum, and what the other items leave of it is the word's place in its scale.
    words = item.cells.select(pl.when("marked").then("word")).to_series()
    rest = pl.DataFrame({"word": words, "place": (total.points - sum_of_points(items)).round(1)})
    one_each = rest.drop_nulls("word").select(pl.col("place").n_unique().over("word") == 1).to_series().all()
    return rest.select(pl.when(pl.col("word").is_not_null() & one_each).then("place")).to_series()
