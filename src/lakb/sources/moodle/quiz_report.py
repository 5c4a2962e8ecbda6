"""A quiz's Grades or Responses report: a row for each attempt. Answers and marks by question are not read."""

import re
from collections.abc import Iterator

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marks import marks
from lakb.sources.moodle import participants
from lakb.sources.moodle.context import Context
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Table, sheets, widest_table

NAME = "quiz report"
GRADE = re.compile(r"[^/\d]+/\s*(\d+(?:[.,]\d+)?)")
"""As in `Grade/10.00`. A question's column has its number before the slash."""
TIME = re.compile(r".*\d{4}.*\d:\d\d.*")
FILE_NAME = re.compile(r"(?P<label>[^-]+-(?:[^-a-z\s]+-)*(?P<quiz>.+))-[^-]+")
"""The course's short name, the quiz's name and the report's."""


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    for sheet in sheets(file, settings):
        table = widest_table(file, sheet, settings)
        if _layout(table):
            return table
    return None


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    at, people = _layout(table), participants.columns(table, ["last", "first"])
    assert at is not None
    start, end, grade = at
    maximum = float(GRADE.findall(table.header[grade])[0].replace(",", "."))
    named = FILE_NAME.fullmatch(stem := table.file.stem)
    if not named:
        tally.notes.append(f"The quiz is taken to be called {stem!r}. Moodle's own file name gives its name.")
    assessment = f"Quiz: {named['quiz'] if named else stem}"
    quiz = pl.DataFrame({"run": [context.run], "assessment": [assessment]})

    attempts = []
    for rows in table.batches(tally, [*people.values(), start, end, grade], [end]):
        rows.leave_out(rows.text(start).replace("-", None).is_null(), "not an attempt")
        person, finished = participants.people(rows, people, repeats=True), rows.time(end)
        points = marks(rows, grade, maximum)["points"]
        rows.leave_out(finished.is_null(), "unfinished")
        attempts.append(rows.kept(run=pl.lit(context.run), **person, time=finished, points=points))
    if not attempts:
        return
    day = pl.col("time").dt.convert_time_zone(context.settings.timezone).dt.date()
    found = pl.concat(attempts).sort("time").with_columns(recorded=day)
    yield "enrolments", found.drop("time", "points").unique("person", keep="first", maintain_order=True)
    recorded = pl.lit(found["recorded"].min(), pl.Date)
    yield "assessments", quiz.with_columns(title="assessment", kind=pl.lit("computer"), recorded=recorded)
    yield "labels", quiz.with_columns(label=pl.lit(named["label"] if named else stem))
    # The best attempt counts, as it does by default in Moodle.
    best = pl.col("points").cum_max().over("person") * 100 / (maximum or None)
    yield (
        "submissions",
        found.select(
            "run",
            "person",
            assessment=pl.lit(assessment),
            # A log has the same attempts, to the second.
            submitted=pl.when(not context.has_log).then("time"),
            marked="time",
            score=best.clip(0, 100).round(6),
        ),
    )


def _layout(table: Table) -> tuple[int, int, int] | None:
    """The columns of an attempt's start, its end and its grade: by their English names, or else by Moodle's order."""
    grades = [at for at, name in enumerate(table.header) if GRADE.fullmatch(name)]
    named = table.find("Started", "Started on"), table.find("Completed")
    for grade in grades:
        start, end = named if table.header[grade].startswith("Grade") else (None, None)
        if start is None or end is None:
            start, end = grade - 3, grade - 2
        if start >= 0 and any(
            TIME.fullmatch(row[start]) and TIME.fullmatch(row[end]) for row in table.sample
        ):
            return start, end, grade
    return None
