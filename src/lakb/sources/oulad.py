"""The Open University Learning Analytics Dataset."""

from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl

from lakb.errors import LakbError
from lakb.records.tables import OUTCOMES
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.reader import Batch, Ledger, Reader
from lakb.sources.table import Rows, Table, find_table, fold
from lakb.sources.table.times import each_distinct, localised

PASS_MARK = 40
FIRST_MONTH = {"B": 2, "J": 10}
KINDS = {"tma": "tutor", "cma": "computer", "exam": "exam"}
MAX_DAYS = 3650
RUN = ("code_module", "code_presentation")
PARTS = {
    "courses": (*RUN, "module_presentation_length"),
    "assessments": (*RUN, "id_assessment", "date", "weight", "assessment_type"),
    "vle": (*RUN, "id_site", "activity_type"),
    "studentInfo": (*RUN, "id_student", "final_result"),
    "studentRegistration": (*RUN, "id_student", "date_unregistration", "date_registration"),
    "studentAssessment": ("id_assessment", "id_student", "score", "date_submitted"),
    "studentVle": (*RUN, "id_student", "id_site", "date", "sum_click"),
}
"""The columns that each file must have. The last is found in that file alone."""

Columns = dict[str, int]


def claim(files: Sequence[SourceFile], settings: Settings) -> list[list[SourceFile]]:
    ours = {file: found[0] for file in files if (found := _part(file, settings))}
    copies = [file.folder for file, part in ours.items() if part == "courses"]
    if len(copies) < 2:
        return [list(ours)] if ours else []
    folders = dict.fromkeys(file.folder for file in ours)
    return [[file for file in ours if file.folder == folder] for folder in folders]


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    tables = [found for file in files if (found := _part(file, settings))]
    if missing := [f"{part}.csv" for part in PARTS if part not in dict(tables)]:
        raise LakbError(
            f"{files[0].name} is part of OULAD, but the sources lack {', '.join(missing)}. "
            "Give the folder or zip with all seven files."
        )

    def batches(part: str) -> Iterator[tuple[Rows, Columns]]:
        for table in (table for found, table in tables if found == part):
            others = [name for name in table.header if name] if part == "studentInfo" else []
            columns = {name: table.column(name) for name in PARTS[part]}
            columns |= {
                name.lower(): at for name in others if (at := table.column(name)) not in columns.values()
            }
            for rows in table.batches(ledger[table.file.name], columns.values()):
                yield rows, columns

    for rows, at in batches("courses"):
        run, start = _run(rows, at)
        end = _day(rows, at["module_presentation_length"], start)
        fixed = {"modality": pl.lit("online"), "pass_mark": pl.lit(PASS_MARK)}
        yield "runs", rows.kept(run=run, course=rows.text(at["code_module"]), start=start, end=end, **fixed)
    for rows, at in batches("vle"):
        resource, activity = rows.id(at["id_site"], required=True), rows.text(at["activity_type"])
        yield "resources", rows.kept(run=_run(rows, at)[0], resource=resource, activity=activity)

    people = [_students(*batch) for batch in batches("studentInfo")]
    registrations = [_registrations(*batch) for batch in batches("studentRegistration")]
    assessments = [_assessments(*batch) for batch in batches("assessments")]
    if not (people and registrations and assessments):
        raise LakbError(
            f"{files[0].folder}: OULAD's studentInfo, studentRegistration or assessments has no rows."
        )
    joined = pl.concat(people, how="diagonal").join(
        pl.concat(registrations), on=["run", "person"], how="full", coalesce=True, maintain_order="left_right"
    )
    yield "enrolments", joined
    listed = pl.concat(assessments)
    number = pl.col("due").rank("ordinal").over("run", "type")
    yield (
        "assessments",
        listed.with_columns(title=pl.concat_str("type", number, separator=" ", ignore_nulls=True)),
    )
    for rows, at in batches("studentAssessment"):
        yield (
            "submissions",
            _submissions(rows, at, listed.unique("assessment", keep="first"), settings.timezone),
        )
    for rows, at in batches("studentVle"):
        yield "events", _clicks(rows, at, settings.timezone)


def _part(file: SourceFile, settings: Settings) -> tuple[str, Table] | None:
    """Which of the seven files this is. One that lacks its telling column is still known by its name."""
    for part, columns in PARTS.items():
        names = {fold(name) for name in columns}
        telling = set() if fold(file.stem).rstrip("0123456789") == fold(part) else {fold(columns[-1])}

        def is_header(cells: set[str], names: set[str] = names, telling: set[str] = telling) -> bool:
            return telling <= cells and len(names - cells) <= 1

        if table := find_table(file, settings, is_header):
            return part, table
    return None


def _students(rows: Rows, at: Columns) -> pl.DataFrame:
    attributes = {name: rows.text(at[name]) for name in at if name not in PARTS["studentInfo"]}
    if "imd_band" in attributes:
        # Spreadsheets turn this band, which lacks its per cent sign, into a day in October.
        attributes["imd_band"] = attributes["imd_band"].replace(["10-20", "Oct-20", "20-Oct"], "10-20%")
    return rows.kept(
        **attributes
        | {
            "run": _run(rows, at)[0],
            "person": _person(rows, at),
            "outcome": rows.choice(at["final_result"], {outcome: outcome for outcome in OUTCOMES}),
        }
    )


def _registrations(rows: Rows, at: Columns) -> pl.DataFrame:
    run, start = _run(rows, at)
    return rows.kept(
        run=run,
        person=_person(rows, at),
        enrolled=_day(rows, at["date_registration"], start),
        withdrawn=_day(rows, at["date_unregistration"], start),
    )


def _assessments(rows: Rows, at: Columns) -> pl.DataFrame:
    run, start = _run(rows, at)
    return rows.kept(
        run=run,
        start=start,
        assessment=rows.id(at["id_assessment"], required=True),
        type=rows.text(at["assessment_type"]),
        kind=rows.choice(at["assessment_type"], KINDS),
        due=_day(rows, at["date"], start),
        weight=rows.number(at["weight"], 0, 100),
    )


def _submissions(rows: Rows, at: Columns, assessments: pl.DataFrame, zone: str) -> pl.DataFrame:
    assessment = rows.id(at["id_assessment"], required=True)
    of = assessment.to_frame("assessment").join(
        assessments, on="assessment", how="left", maintain_order="left"
    )
    rows.reject(of["run"].is_null(), at["id_assessment"], "is not in the assessments file.")
    return rows.kept(
        run=of["run"],
        person=_person(rows, at),
        assessment=assessment,
        submitted=localised(_day(rows, at["date_submitted"], of["start"]), zone),
        score=rows.number(at["score"], 0, 100),
    )


def _clicks(rows: Rows, at: Columns, zone: str) -> pl.DataFrame:
    run, start = _run(rows, at)
    days = _day(rows, at["date"], start, required=True)
    return rows.kept(
        run=run,
        person=_person(rows, at),
        time=localised(days, zone)
        if zone == "UTC"
        else each_distinct(days, lambda days: localised(days, zone)),
        resource=rows.id(at["id_site"]),
        count=rows.whole(at["sum_click"], required=True),
    )


def _run(rows: Rows, at: Columns) -> tuple[pl.Series, pl.Series]:
    """Each row's run and its day 0, worked out once for each stretch of rows in one run."""
    module, presentation = (rows.text(at[name], required=True) for name in RUN)
    changes = module.ne_missing(module.shift()) | presentation.ne_missing(presentation.shift())
    changes = changes.scatter(0, True)
    stretch = changes.cum_sum() - 1
    module, presentation = (each.filter(changes).str.to_uppercase() for each in (module, presentation))
    start = each_distinct(presentation, lambda codes: pl.Series(map(_start, codes), dtype=pl.Date)).gather(
        stretch
    )
    rows.reject(start.is_null(), at["code_presentation"], "is not a year followed by B or J.")
    return (module + "-" + presentation).gather(stretch), start


def _start(presentation: str) -> date | None:
    year, term = presentation[:-1], presentation[-1]
    valid = year.isdecimal() and len(year) == 4 and year[:2] in ("19", "20") and term in FIRST_MONTH
    return date(int(year), FIRST_MONTH[term], 1) if valid else None


def _person(rows: Rows, at: Columns) -> pl.Series:
    """An id that a spreadsheet has written as 28,400 or 2.84E+04 would make a second student of one."""
    ids = rows.id(at["id_student"], required=True)
    numbers = ids.cast(pl.UInt64, strict=False)
    if numbers.null_count() > ids.null_count():
        rows.reject(numbers.is_null(), at["id_student"], "is not an id, which has only digits.")
    return ids


def _day(rows: Rows, at: int, start: pl.Series, required: bool = False) -> pl.Series:
    days = rows.whole(at, -MAX_DAYS, MAX_DAYS, required).clip(-MAX_DAYS, MAX_DAYS)
    return (start.cast(pl.Int32) + days.cast(pl.Int32)).cast(pl.Date)


READER = Reader("OULAD", claim, read)
