"""The private folder that mirrors a Moodle database, and its reader.

The log and the grade history only grow, so each is kept in files of a fixed range of ids, of which a night
changes the last. All other tables are in one file, so that they are replaced at one stroke: it has one row,
and a column of lists of rows for each table.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle.site import people
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.records import course_records, user_records
from lakb.sources.moodle.site.tables import HISTORY, LOG, SCHEMAS, Site
from lakb.sources.naming import by_folder
from lakb.sources.reader import Batch, Ledger, Tally

NAME = "database"
TABLES_FILE = "moodle-tables.parquet"
PART_FILES = {LOG: "moodle-log-", HISTORY: "moodle-grade-history-"}
IDS_IN_PART = 1_000_000
_OWN_FILE = re.compile(rf"{re.escape(TABLES_FILE)}|({'|'.join(PART_FILES.values())})\d+\.parquet")


def claim(files: Sequence[SourceFile]) -> list[list[SourceFile]]:
    own = [file for file in files if _OWN_FILE.fullmatch(_file_name(file))]
    return [folder for folder in by_folder(own) if TABLES_FILE in map(_file_name, folder)]


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    def parts(table: str, columns: list[str] | None = None) -> Iterator[tuple[pl.DataFrame, Tally]]:
        for file in files:
            if _file_name(file).startswith(PART_FILES[table]):
                yield read_part(file.path, columns), ledger[file.name]

    for tally in ledger.values():
        tally.format += f" {NAME}"
    main = next(file for file in files if _file_name(file) == TABLES_FILE)
    history = [SCHEMAS[HISTORY].to_frame()]
    for rows, tally in parts(HISTORY):
        history.append(rows)
        tally.read += len(rows)
    tables = read_tables(main.path) | {HISTORY: pl.concat(history)}
    taught = people.taught_courses(Outline(Site(tables, settings.timezone)))
    tables["course"] = tables["course"].filter(pl.col("shortname").is_in(taught.implode()))
    outline = Outline(Site(tables, settings.timezone))
    unnamed = outline.course_modules.filter(pl.col("name").is_null(), pl.col("folder") != "label")["folder"]
    if len(unnamed):
        ledger[main.name].notes.append(
            f"Modules of these kinds have no titles: {', '.join(unnamed.unique().sort())}. To read them, "
            "grant SELECT (id, name) on the tables of those names."
        )
    yield from course_records(outline)
    yield from user_records(outline, partial(parts, LOG), ledger[main.name])


def part_path(folder: Path, table: str, number: int) -> Path:
    """The file for the rows whose ids are `number` times `IDS_IN_PART` or up to that many more."""
    return folder / f"{PART_FILES[table]}{number:06}.parquet"


def part_paths(folder: Path, table: str) -> list[Path]:
    return sorted(folder.glob(f"{PART_FILES[table]}*.parquet"))


def read_part(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, columns=columns, glob=False)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise LakbError(
            f"{path} is damaged. Restore it from a backup, or delete its folder to fetch everything again. "
            "Log rows that Moodle has since deleted would then be lost."
        ) from None


def read_tables(path: Path) -> dict[str, pl.DataFrame]:
    return {column.name: column[0].struct.unnest() for column in read_part(path)}


def tables_as_one(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The inverse of `read_tables`."""
    return pl.DataFrame([rows.to_struct(table).implode() for table, rows in sorted(tables.items())])


def _file_name(file: SourceFile) -> str:
    return file.name.rpartition("/")[2]
