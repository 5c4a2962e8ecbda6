"""The Canvas gradebook export."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marks import assessed_work, marks, parse_marks, scores
from lakb.sources.naming import by_folder, name_runs, same_gradebook
from lakb.sources.reader import Batch, Ledger, Reader
from lakb.sources.table import Rows, Table, find_table, fold
from lakb.sources.table.times import parse_iso

ASSIGNMENT = re.compile(r"(.+?)\s*[(（](\d+)[)）]")
TOTAL = re.compile(r"(?i)(.* )?(current|final|override) (score|points|grade)( \(.*\))?")
DOWNLOADED = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d)(\d\d)_")
ATTRIBUTES = {"sis_user_id": "SIS User ID", "sis_login_id": "SIS Login ID", "section": "Section"}
HIGHEST_GRADE_POINT = 4.5


def claim(files: Sequence[SourceFile], settings: Settings) -> list[list[SourceFile]]:
    tables = {file: table for file in files if (table := _table(file, settings))}

    def same_course(one: SourceFile, other: SourceFile) -> bool:
        return same_gradebook(tables[one], tables[other], lambda table: [table.column("ID")])

    calendars = {file.folder: file for file in files if fold(file.stem) == "runs"}
    for folder in by_folder(list(tables)):
        runs = name_runs(folder, same_course, _course_name)
        alone = len(set(runs.values())) == 1 and runs[folder[0]] not in settings.reading.runs
        stated = _only_run(calendars.get(folder[0].folder), settings) if alone else None
        for file, run in runs.items():
            file.learned["run"] = stated or run
    return [[file] for file in tables]


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    (file,) = files
    table = _table(file, settings)
    assert table is not None
    run, (line, possible) = pl.lit(file.learned["run"]), _possible_row(table)
    assignments, maxima = _assignments(table), {}
    for at in assignments:
        maxima[at] = parse_marks(pl.Series([possible[at]]), 1000 if _thousands(possible[at]) else 0)[
            "points"
        ].item()
    stamp = DOWNLOADED.match(file.stem)
    marked = parse_iso(
        pl.Series([stamp and "{}T{}:{}".format(*stamp.groups())], dtype=pl.String), settings.timezone
    )
    when = {
        "marked": pl.lit(marked).first(),
        "recorded": pl.lit(marked.dt.convert_time_zone(settings.timezone).dt.date()).first(),
    }
    for rows in table.batches(ledger[file.name], range(len(table.header))):
        rows.leave_out(rows.lines <= line, "heading")
        name = _names(rows, table)
        rows.leave_out(_is_test_student(rows, table, name), "test student")
        who: dict[str, pl.Series | pl.Expr] = {
            "run": run,
            "person": rows.id(table.column("ID"), required=True),
        }
        cells = {at: marks(rows, at, maxima[at]) for at in assignments}
        all_marked = all(cells[at]["marked"].filter(rows.alive).any() for at in assignments if maxima[at])
        grade = _grade(rows, table, all_marked)
        attributes = {
            ours: rows.text(found)
            for ours, theirs in ATTRIBUTES.items()
            if (found := table.find(theirs)) is not None
        }
        yield "enrolments", rows.kept(**who, role=pl.lit("student"), name=name, **attributes)
        yield "enrolments", rows.kept(**who, grade=grade, recorded=when["recorded"])
        work = []
        for at, (id_, title) in assignments.items():
            # N/A stands for work that is not assigned to the student.
            column = cells[at].with_columns(pl.col("excused") | rows.text(at).eq_missing("N/A"))
            maximum = None if _is_grade_points(rows, at, column, possible[at], maxima[at]) else maxima[at]
            if column["letter"].count() or maximum != maxima[at]:
                rows.tally.note(
                    f"{title!r} has letters or grades of a GPA scale, which give an order of students and no scores."
                )
            work.append(assessed_work(rows, at, column, maximum, **who, assessment=pl.lit(id_), **when))
        for kind, frames in zip(("submissions", "deadlines"), zip(*work, strict=True), strict=False):
            yield kind, pl.concat(frames)
    schema = dict.fromkeys(("assessment", "title"), pl.String)
    yield "assessments", pl.DataFrame(list(assignments.values()), schema, orient="row").with_columns(run=run)


def ids_in(file: SourceFile, settings: Settings) -> tuple[set[str], set[str]]:
    """The ids of a gradebook's assignments, and of its first hundred students."""
    table = _table(file, settings)
    assert table is not None
    students = {row[table.column("ID")].removesuffix(".0") for row in table.sample} - {""}
    return {id_ for id_, _ in _assignments(table).values()}, students


def _assignments(table: Table) -> dict[int, tuple[str, str]]:
    """Each assignment's id and title. A grading period's total may end in a number too, but has no maximum."""
    _, possible = _possible_row(table)
    return {
        at: (match[2], match[1])
        for at, name in enumerate(table.header)
        if (match := ASSIGNMENT.fullmatch(name)) and (possible[at][:1].isdigit() or not TOTAL.fullmatch(name))
    }


def _only_run(file: SourceFile | None, settings: Settings) -> str | None:
    """The run of a plain `runs` table that has only one."""
    table = find_table(file, settings, lambda cells: "run" in cells) if file else None
    return table.sample[0][table.column("run")] if table and len(table.sample) == 1 else None


def _is_grade_points(rows: Rows, at: int, cells: pl.DataFrame, possible: str, maximum: float | None) -> bool:
    """Canvas writes points with two decimals, and for a GPA scale the grade's name, such as 3.7."""
    points = cells["points"].filter(rows.alive).drop_nulls()
    if not len(points) or max(points) > HIGHEST_GRADE_POINT or (maximum or 0) <= HIGHEST_GRADE_POINT:
        return False
    texts = rows.text(at).filter(rows.alive)
    if re.search(r"[.,]\d\d$", possible) and texts.str.contains(r"^\d[.,]\d\d?$").any():
        return bool(texts.str.contains(r"^\d[.,]\d$").any())
    # A spreadsheet has dropped the zeros. No class does so badly that its best mark is a fifth of the maximum.
    return (points > 0).sum() >= 3 and max(points) <= (maximum or 0) / 5


def _table(file: SourceFile, settings: Settings) -> Table | None:
    def is_header(cells: set[str]) -> bool:
        named = "student" in cells or {"lastname", "firstname"} <= cells
        return "sisloginid" in cells or (named and {"id", "section"} <= cells)

    table = find_table(file, settings, is_header)
    if not table or {"run", "person"} <= set(table.folded):
        return None
    # A teacher's own sheet may have the columns Student, ID and Section too.
    has_login = "sisloginid" in table.folded
    possible = any("pointspossible" in map(fold, row) for row in table.sample[:3])
    return table if has_login or (possible and any(map(ASSIGNMENT.fullmatch, table.header))) else None


def _course_name(file: SourceFile) -> str:
    return re.sub(r"^\d{4}-\d\d-\d\dT\d{4}_[^-]+-(?=.)", "", file.stem)


def _possible_row(table: Table) -> tuple[int, list[str]]:
    for line, row in table.sheet.top:
        if "pointspossible" in map(fold, row):
            return line, row + [""] * len(table.header)
    raise LakbError(
        f"{table.where}, line {table.line + 1}: this Canvas gradebook has no 'Points Possible' row, "
        "so its points cannot be turned into scores. Export it again."
    )


def _thousands(text: str) -> bool:
    return bool(re.search(r"\d[.,]\d{3}\b", text))


def _names(rows: Rows, table: Table) -> pl.Series:
    """Given name first. Canvas wraps a name that starts with = as a formula."""
    if table.find("LastName") is not None:
        names = (
            rows.text(table.column("FirstName")).fill_null("")
            + " "
            + rows.text(table.find("LastName")).fill_null("")
        )
        return names.str.strip_chars().replace("", None)
    return (
        rows.text(table.column("Student"))
        .str.replace(r'^="(.*)"$', "$1")
        .str.replace(r"^(.+?),\s*(.+)$", "$2 $1")
    )


def _is_test_student(rows: Rows, table: Table, name: pl.Series) -> pl.Series:
    """Its name is translated, but it comes last, has no SIS id, and logs in with a random hash."""
    hashed = rows.text(table.find("SIS Login ID")).str.contains(r"^[0-9a-f]{32,40}$").fill_null(False)
    by_hash = hashed & (rows.lines == rows.lines.max()) & (hashed.sum() == 1)
    return ((name == "Test Student").fill_null(False) | by_hash) & rows.text(
        table.find("SIS User ID")
    ).is_null()


def _grade(rows: Rows, table: Table, all_marked: bool) -> pl.Series:
    """The final score counts unmarked work as 0, which is fair only once everything has been marked.

    It counts marks that are not yet posted to the student as 0 too, so the unposted score comes first.
    """
    scope = ("Final", "Current") if all_marked else ("Current", "Final")
    totals = ("Override", *(f"{posting}{each}" for each in scope for posting in ("Unposted ", "")))
    names = [fold(re.sub(r" \(.*\)$", "", name)) for name in table.header]  # Less the grading period.
    found = [names.index(name) for total in totals if (name := fold(f"{total} Score")) in names]
    grade = pl.Series(dtype=pl.Float64).clear(len(rows))
    for at in found[: 1 + ("overridescore" in names)]:
        grade = grade.fill_null(scores(marks(rows, at), 100))
    return grade


READER = Reader("Canvas gradebook", claim, read)
