"""Mark sheets: a row for each student and a column for each assessment, home-made or from another platform.

They are recognised by the people in them, so are offered the files once all other sources have been read.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marks import assessed_work, marks, scores
from lakb.sources.marksheet.columns import EXTRA_CREDIT, Marks, marks_in
from lakb.sources.marksheet.grid import Grid, grid_of
from lakb.sources.marksheet.headers import COUNTER, ITS_MAXIMUM
from lakb.sources.marksheet.joining import Join, People, join_of, names_in, spelled
from lakb.sources.marksheet.maxima import Column
from lakb.sources.reader import Batch, Ledger, Reader, Tally
from lakb.sources.roster import KNOWN_AS
from lakb.sources.table import Rows, fold, sheets

ATTRIBUTE = re.compile(r"tutor|(tutor|seminar|lab)?group|sections?|class|team|grup[op]e?|groupe")
NUMBER = re.compile(r"[\d.,]+")
OUTCOME = re.compile(r"(final)?(outcome|result|status)|passfail|enrollmentstatus")
OUTCOMES = {word: word for word in ("distinction", "pass", "fail", "withdrawn")}
OUTCOMES |= {"passed": "pass", "failed": "fail", "unenrolled": "withdrawn"}


@dataclass(frozen=True)
class MarkSheet:
    """A sheet that holds marks."""

    grid: Grid
    marks: Marks
    join: Join | str
    """Or why it is not read."""


def claim_among(
    files: Sequence[SourceFile],
    settings: Settings,
    rosters: Iterable[tuple[Sequence[SourceFile], pl.DataFrame]],
) -> list[list[SourceFile]]:
    """The files that are mark sheets, each as a group of its own.

    Args:
        files: Those that no other reader took.
        settings: The build's settings.
        rosters: Each group of files that has been read, with the roster of its people.
    """
    grids = {
        file: [grid for sheet in sheets(file, settings) if (grid := grid_of(file, sheet, settings))]
        for file in files
    }
    people = People(rosters if any(grids.values()) else ())
    claimed = []
    for file in files:
        found = [sheet for grid in grids[file] if (sheet := _mark_sheet(grid, people, len(grids[file])))]
        file.learned["mark sheets"] = found
        if any(isinstance(sheet.join, Join) for sheet in found):
            file.learned["run"] = file.place or file.stem
            file.learned["key"] = repr([sheet.join for sheet in found])
            claimed.append([file])
    return claimed


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    for file in files:
        tally, found = ledger[file.name], file.learned["mark sheets"]
        tally.borrowed_ids = True
        joined = [sheet for sheet in found if isinstance(sheet.join, Join)]
        people = pl.concat([_people(sheet, sheet.grid.column).unique() for sheet in joined])
        # Sheets of the same students are different terms or assessments, and others are groups of one class.
        by_sheet = people.is_duplicated().any()
        for sheet in found:
            if isinstance(sheet.join, str):
                tally.note(f"The sheet {sheet.grid.table.sheet.name!r} was not read. {sheet.join}")
            else:
                yield from _records(sheet, sheet.join.run or file.learned["run"], tally, by_sheet)


def _mark_sheet(grid: Grid, people: People, among: int) -> MarkSheet | None:
    if not len(grid.students):
        return None
    table, join = grid.table, join_of(grid, people)
    who = {*grid.kinds, *([join.column] if isinstance(join, Join) and join.column is not None else [])}
    found = marks_in(
        grid, who, table.settings.reading.maxima, table.sheet.name if among > 1 else table.file.stem
    )
    # In a file with no header, the first student's marks would be taken for titles.
    if not found or (not grid.kinds and any(NUMBER.fullmatch(each.title) for each in found.used)):
        return None
    sheet = MarkSheet(grid, found, join)
    if isinstance(join, Join):
        ids = _people(sheet, grid.column)
        # A list with a row for each mark, or for each click, names its students again and again.
        if ids.n_unique() < 0.8 * len(ids):
            return None
    return sheet


def _people(sheet: MarkSheet, cells: Callable[[int], pl.Series]) -> pl.Series:
    """Each row's id, or failing that its name."""
    assert isinstance(sheet.join, Join)
    names = names_in(cells, sheet.grid.kinds)
    if sheet.join.column is None:
        assert names is not None
        return names
    ids = spelled(cells(sheet.join.column), sheet.join.spelling)
    return ids if names is None else ids.fill_null(names)


def _records(sheet: MarkSheet, run_id: str, tally: Tally, by_sheet: bool) -> Iterator[Batch]:
    assert isinstance(sheet.join, Join)
    grid, run, final = sheet.grid, pl.lit(run_id), None if by_sheet else sheet.marks.final
    titles = [item.title for item in sheet.marks.items]
    prefix = f"{grid.table.sheet.name}: " if by_sheet else ""
    ids = {
        item: (title if title == grid.table.sheet.name else prefix + title)
        + (f" (column {item.at + 1})" if titles.count(title) > 1 else "")
        for item, title in zip(sheet.marks.items, titles, strict=True)
    }
    students, unnamed = grid.lines.filter(grid.is_student), grid.lines.filter(grid.is_unnamed)
    for rows in grid.table.batches(tally, range(len(grid.table.header))):
        person = _people(sheet, rows.text)
        # Among the students, a row with marks and no name is a fault. Below them it holds averages.
        among = rows.lines.is_between(students[0], students[-1]) | person.is_not_null()
        other = ~rows.lines.is_in(students.implode()) & ~(among & rows.lines.is_in(unnamed.implode()))
        rows.leave_out(other & (rows.lines < students[0]), "heading")
        rows.leave_out(other, "footer")
        at = min(grid.kinds) if sheet.join.column is None else sheet.join.column
        rows.reject(person.is_null(), at, "does not say who the student is.")
        twice = person.set(~rows.alive, None).is_duplicated()
        rows.reject(twice, at, "is in two rows. Keep one, or give each student an id of their own.")
        cells = {column: _checked(rows, column) for column in sheet.marks.used}
        grade = pl.lit(None, pl.Float64)
        if final:
            maximum = final.maximum if final.denominator is None else marks(rows, final.denominator)["points"]
            grade = pl.lit(scores(cells[final], maximum))
        yield "enrolments", rows.kept(run=run, person=person, grade=grade, **_about(sheet, rows, person))
        work = [
            assessed_work(
                rows, item.at, cells[item], item.maximum, run=run, person=person, assessment=pl.lit(id_)
            )
            for item, id_ in ids.items()
        ]
        for table, frames in zip(("submissions", "deadlines"), zip(*work, strict=True), strict=True):
            yield table, pl.concat(frames)
    listed = [(run_id, id_, id_, item.heading.weight) for item, id_ in ids.items()]
    schema = {"run": pl.String, "assessment": pl.String, "title": pl.String, "weight": pl.Float64}
    yield "assessments", pl.DataFrame(listed, schema, orient="row")
    _explain(sheet, tally)


def _checked(rows: Rows, column: Column) -> pl.DataFrame:
    cells = marks(rows, column.at, column.maximum)
    if column.maximum:
        beyond = cells["points"] > EXTRA_CREDIT * column.maximum
        rows.reject(beyond, column.at, f"is far above the maximum of {column.maximum:g}.")
        below = cells["points"] < (1 - EXTRA_CREDIT) * column.maximum
        rows.reject(below, column.at, "is far below 0. Leave the cell empty if there is no mark.")
    return cells


def _about(sheet: MarkSheet, rows: Rows, person: pl.Series) -> dict[str, pl.Series]:
    """Names, other ids, outcomes and groups. Remarks and the like are not kept."""
    assert isinstance(sheet.join, Join)
    kinds, about = sheet.grid.kinds, {}
    if (names := person if sheet.join.has_names else names_in(rows.text, kinds)) is not None:
        # A column called Student may hold ids.
        about["name"] = names.set(names.str.contains(r"\d").fill_null(False), None)
    others = (
        at for at, kind in kinds.items() if kind in ("id", "login", "email") and at != sheet.join.column
    )
    for number, at in enumerate(others, 1):
        ids = spelled(rows.text(at), "lower" if kinds[at] == "email" else "")
        # A short number may only count the rows, and would make one person of two.
        about[f"{KNOWN_AS} {number}".removesuffix(" 1")] = ids.set(
            ids.str.contains(r"^\d{1,3}$").fill_null(False), None
        )
    for at, header in enumerate(sheet.grid.table.header):
        if ATTRIBUTE.fullmatch(fold(header)):
            about["tutor" if fold(header) == "tutor" else header.lstrip("^")] = rows.text(at)
        elif OUTCOME.fullmatch(fold(header)):
            words = rows.text(at).str.to_lowercase()
            outcome = words.replace_strict(OUTCOMES, default=None, return_dtype=pl.String)
            about["outcome"] = about.get("outcome", outcome).fill_null(outcome)
    return about


def _explain(sheet: MarkSheet, tally: Tally) -> None:
    def listed(columns: Iterable[Column]) -> str:
        titles = [repr(column.title) for column in columns]
        return ", ".join(titles[:6]) + (f" and {len(titles) - 6} more" if len(titles) > 6 else "")

    used = sheet.marks.used
    for maximum in sorted({column.maximum or 0 for column in used if column.inferred}):
        tally.note(
            f"Going by the marks, {maximum:g} is taken as the maximum of "
            f"{listed(each for each in used if each.inferred and each.maximum == maximum)}. "
            "If that is wrong, set reading.maxima."
        )
    if lacking := listed(column for column in used if column.lacks_maximum):
        tally.note(
            f"No maximum is stated for {lacking}, so the marks give an order of students and no scores. Add the "
            "maximum to the header, as in 'Essay /20', set reading.maxima, or use the map that `lakb inspect` drafts."
        )
    grid, taken = sheet.grid, {column.at for column in (*used, *sheet.marks.totals)}
    numeric = [
        repr(header)
        for at, header in enumerate(grid.table.header)
        if header
        and at not in {*taken, *grid.kinds, getattr(sheet.join, "column", None)}
        and 2 * grid.column(at).str.contains(r"^\d{1,3}([.,]\d+)?$").sum() > len(grid.students)
        and not any(form.fullmatch(fold(header)) for form in (ITS_MAXIMUM, COUNTER, ATTRIBUTE))
        and not fold(header).endswith("denominator")
    ]
    if numeric:
        tally.note(
            f"These hold numbers, but were not taken for marks: {', '.join(numeric[:10])}. "
            "To read one, name it in reading.maxima."
        )
    if sheet.marks.why_no_final:
        tally.note(f"It gives no final grade, since {sheet.marks.why_no_final}.")
    if sheet.marks.totals:
        tally.note(f"These are totals, and so no assessments: {listed(sheet.marks.totals)}.")


READER = Reader("mark sheet", lambda files, settings: claim_among(files, settings, ()), read)
