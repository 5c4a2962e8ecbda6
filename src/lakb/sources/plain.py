"""Plain tables: the record tables as they are, or any table with a column map."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.records import REQUIRED, SCHEMA, TIME
from lakb.records.tables import ASSESSMENT_KINDS, OUTCOMES
from lakb.settings import Settings
from lakb.settings.reading import ColumnMap
from lakb.sources.files import SourceFile
from lakb.sources.marks import EXCUSED, NOT_HANDED_IN
from lakb.sources.marksheet.grid import LABEL_COLUMNS, is_label
from lakb.sources.reader import Batch, Ledger, Reader, Tally
from lakb.sources.roles import ROLE_WORDS
from lakb.sources.table import Rows, Sheet, Table, fold, is_called, sheets, widest_table
from lakb.sources.table.times import each_distinct

CHOICES = {
    ("enrolments", "role"): ROLE_WORDS,
    ("enrolments", "outcome"): {outcome: outcome for outcome in OUTCOMES}
    | {"passed": "pass", "failed": "fail", "withdrew": "withdrawn"},
    ("assessments", "kind"): {kind: kind for kind in ASSESSMENT_KINDS}
    | dict.fromkeys(("tma", "tutor-marked", "tutor marked", "assignment", "essay", "project"), "tutor")
    | dict.fromkeys(("coursework", "homework"), "tutor")
    | dict.fromkeys(("cma", "computer-marked", "computer marked", "quiz", "problem"), "computer")
    | dict.fromkeys(("examination", "final exam", "final", "midterm"), "exam"),
}
YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "1.0", "x"), "yes")
YES_OR_NO |= dict.fromkeys(("no", "n", "false", "0", "0.0"), "no")
MARKS = ("score", "first_score", "grade", "pass_mark")
NEVER_KEPT = re.compile(r"(last|client|user|remote)?ip(addr|address)?|message|posttext|password")
ADVICE = " Rename the column, or add a column map to lakb.toml."


@dataclass(frozen=True)
class Plan:
    """How one table of records is taken from a sheet."""

    map: ColumnMap
    columns: dict[str, int]
    """The position of each of the record table's columns and attributes."""
    scores: Sequence[int] = ()


def claim(files: Sequence[SourceFile], settings: Settings) -> list[list[SourceFile]]:
    return [[file] for file in files if _plans(file, settings)]


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    for file in files:
        tally, planned = ledger[file.name], _plans(file, settings)
        tally.format += f" ({', '.join(plan.map.table for _, plans in planned for plan in plans)})"
        for table, plans in planned:
            used = {at for plan in plans for at in (*plan.columns.values(), *plan.scores)}
            dates = [
                at
                for plan in plans
                for name, at in plan.columns.items()
                if SCHEMA[plan.map.table].get(name) in (TIME, pl.Date)
            ]
            _note_unused(table, plans, used, tally)
            formats = [plan.map.date_format for plan in plans if plan.map.date_format]
            sheet = next((plan for plan in plans if plan.scores), None)
            wanted = range(len(table.header)) if sheet else used
            for rows in table.batches(tally, wanted, dates, next(iter(formats), None)):
                if sheet and "person" in sheet.columns:
                    rows.leave_out(_is_footer(rows, sheet.columns["person"]), "footer")
                # A row is checked against every map before any of it is given out.
                typed = [batch for plan in plans for batch in _typed(rows, plan)]
                for name, columns in typed:
                    frame = rows.kept(**columns)
                    yield (
                        name,
                        frame.filter("keep").drop("keep")
                        if "keep" in frame and name != "enrolments"
                        else frame,
                    )


def maps_for(file: SourceFile, settings: Settings) -> list[ColumnMap]:
    """The column maps whose `file` pattern matches the end of the file's name."""
    name = f"/{file.name}".casefold()
    return [
        given
        for given in settings.reading.tables
        if name.endswith(f"/{given.file}".casefold()) or fnmatchcase(name, f"*/{given.file}".casefold())
    ]


def _plans(file: SourceFile, settings: Settings) -> list[tuple[Table, list[Plan]]]:
    given, found = maps_for(file, settings), sheets(file, settings)
    if not file.head.strip() and (given or _named(file.stem)):
        raise LakbError(f"{file.name} is empty. Export it again, or remove it.")
    names = [sheet.name for sheet in found]
    for one in given:
        if not found or (one.sheet and one.sheet not in names):
            lack = f" with a sheet {one.sheet!r}.{nearest(one.sheet, names)}" if one.sheet else "."
            raise LakbError(f"{file.name} has a column map, but is not a table{lack}")
    planned = []
    for sheet in found:
        maps = [one for one in given if (one.sheet or names[0]) == sheet.name]
        if not given:
            maps = _implied(file, sheet, settings, len(found))
        if maps:
            wanted = (one.columns.get(name, name) for one in maps for name in SCHEMA[one.table])
            table = widest_table(file, sheet, settings, wanted)
            if not all(one.header for one in maps):
                width = max((len(row) for line, row in sheet.top if line), default=1)
                table = Table(file, sheet, 0, [str(at + 1) for at in range(width)], settings)
            planned.append((table, _with_attributes(table, [_plan(table, one) for one in maps])))
    return planned


def _named(name: str) -> str | None:
    """The table that a file or sheet is called after, as `events` and `Events (2)` are."""
    match = re.fullmatch(r"([a-z]+)([\W\d_].*)?", name.casefold().replace("enroll", "enrol"))
    return match[1] if match and match[1] in SCHEMA else None


def _implied(file: SourceFile, sheet: Sheet, settings: Settings, among: int) -> list[ColumnMap]:
    """The table that a sheet holds, going by its name or else by its columns."""
    header = set(widest_table(file, sheet, settings, set().union(*SCHEMA.values())).folded)
    shared = {name: len(header.intersection(map(fold, SCHEMA[name]))) for name in SCHEMA}
    # Every table has `run`, and most have `person`, so those alone make neither runs nor enrolments.
    fitting = [
        name
        for name in SCHEMA
        if header.issuperset(REQUIRED[name])
        and (name not in ("runs", "enrolments") or shared[name] > len(REQUIRED[name]))
        if name != "runs" or "person" not in header
        if name != "deadlines" or header & {"due", "excused"}
    ]
    named = _named(sheet.name) or _named(file.stem)
    if named and (named in fitting or header.issuperset(REQUIRED[named]) or (shared[named] and not fitting)):
        return [ColumnMap(file=file.name, table=named)] if among == 1 or shared[named] else []
    best = max(fitting, key=lambda name: (len(REQUIRED[name]), shared[name]), default=None)
    return [ColumnMap(file=file.name, table=best)] if best else []


def _plan(table: Table, given: ColumnMap) -> Plan:
    schema = SCHEMA[given.table]
    for name in (*given.values, *given.words, *(() if given.table == "enrolments" else given.columns)):
        if name not in schema:
            raise LakbError(
                f"Column map for {given.file}: {given.table} has no column {name!r}.{nearest(name, schema)}"
            )
    scores = _matching(table, given.scores)
    if given.scores and (not scores or given.table != "submissions"):
        raise LakbError(f"Column map for {given.file}: `scores` must match columns of a submissions table.")
    columns = {name: table.column(theirs) for name, theirs in given.columns.items()}
    for name in schema:
        if (
            name not in columns
            and name not in given.values
            and not (scores and name in ("assessment", "score"))
        ):
            at = table.column(name, ADVICE) if name in REQUIRED[given.table] else table.find(name)
            if at is not None and at not in _matching(table, given.ignore):
                columns[name] = at
    return Plan(given, columns, scores)


def _with_attributes(table: Table, plans: list[Plan]) -> list[Plan]:
    """Give an enrolments table the columns that nothing else uses."""
    used = {at for plan in plans for at in (*plan.columns.values(), *plan.scores)}
    for plan in plans:
        if plan.map.table == "enrolments" and plan.map.header:
            taken = set(map(fold, [*SCHEMA["enrolments"], *plan.columns, ""]))
            for at in sorted(set(range(len(table.header))) - used - set(_matching(table, plan.map.ignore))):
                if table.folded[at] not in taken and not NEVER_KEPT.fullmatch(table.folded[at]):
                    plan.columns[table.header[at].lstrip("^")] = table.column(table.header[at])
    return plans


def _matching(table: Table, patterns: Sequence[str]) -> list[int]:
    return [at for at, name in enumerate(table.header) if any(is_called(name, each) for each in patterns)]


def _is_footer(rows: Rows, person: int) -> pl.Series:
    """The rows of a mark sheet that hold maxima or averages. Their label may stand beside the column of ids."""
    labels = rows.text(person)
    for at in range(min(LABEL_COLUMNS, len(rows.header))):
        labels = labels.fill_null(rows.text(at))
    return each_distinct(labels, lambda distinct: pl.Series(map(is_label, distinct), dtype=pl.Boolean))


def _maximum(given: ColumnMap, column: str) -> float:
    if not isinstance(given.out_of, dict):
        return given.out_of
    maximum = given.out_of.get(column) or next(
        (most for name, most in given.out_of.items() if is_called(column, name)), None
    )
    if maximum is None:
        raise LakbError(f"Column map for {given.file}: `out_of` has no maximum for the column {column!r}.")
    return maximum


def _note_unused(table: Table, plans: Sequence[Plan], used: set[int], tally: Tally) -> None:
    absent = {name for plan in plans for name in SCHEMA[plan.map.table] if name not in plan.columns}
    for at, name in enumerate(table.header):
        if name and at not in used and not any(plan.map.columns for plan in plans):
            tally.notes.append(f"The column {name!r} is not used.{nearest(name, absent)}")


def _typed(rows: Rows, plan: Plan) -> Iterator[tuple[str, Mapping[str, pl.Series | pl.Expr]]]:
    """A table and its checked columns; once for each assessment if those lie side by side."""
    given = plan.map
    positions = plan.columns | {name: rows.add(name, str(value)) for name, value in given.values.items()}
    columns = {name: _column(rows, given, name, at) for name, at in positions.items()}
    if given.table != "submissions" and "recorded" in columns and columns["recorded"].count():
        # Beside dated rows, an undated one is how things stood at first.
        columns["recorded"] = columns["recorded"].fill_null(date(1970, 1, 1))
    if not plan.scores:
        yield given.table, columns
    for at in plan.scores:
        work: dict[str, pl.Series | pl.Expr] = {**columns, "assessment": pl.lit(rows.header[at])}
        excused = rows.text(at).str.to_lowercase().str.contains(f"^({EXCUSED})$").fill_null(False)
        score = _column(rows, given, "score", at)
        yield "submissions", {**work, "score": score, "keep": score.is_not_null()}
        if (excused := excused & score.is_null()).any():
            yield "deadlines", {**work, "excused": excused, "keep": excused}


def _column(rows: Rows, given: ColumnMap, name: str, at: int) -> pl.Series:
    dtype, required = SCHEMA[given.table].get(name), name in REQUIRED[given.table]
    words = {word.casefold(): meaning for word, meaning in given.words.get(name, {}).items()}
    if choices := CHOICES.get((given.table, name)):
        if unknown := set(words.values()) - set(choices.values()):
            allowed = ", ".join(dict.fromkeys(choices.values()))
            raise LakbError(f"Column map for {given.file}: {name} {min(unknown)!r} is not one of {allowed}.")
        return rows.choice(at, choices | words)
    if dtype == pl.Boolean:
        return rows.choice(at, YES_OR_NO | words) == "yes"
    if dtype not in (pl.String, None):
        rows.translate(at, words, f"^({NOT_HANDED_IN}|{EXCUSED})$" if name in MARKS else None)
    if dtype == TIME:
        return rows.time(at, required)
    if dtype == pl.Date:
        return rows.date(at)
    if dtype == pl.Int64:
        return rows.whole(at)
    if dtype == pl.Float64 and name in MARKS:
        marks = rows.number(at, 0, maximum := _maximum(given, rows.header[at]))
        return marks if maximum == 100 else marks * 100 / maximum
    if dtype == pl.Float64:
        return rows.number(at, 0, 1) if name == "progress" else rows.number(at, 0)
    texts = rows.text(at, required)
    return texts.replace(given.words[name]) if words else texts


READER = Reader("plain table", claim, read)
