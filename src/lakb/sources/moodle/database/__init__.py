"""Bring the mirror of a Moodle database up to date. `moodle.mirror` describes its files, and reads them."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from lakb.files import DRAFT_SUFFIX, replacing
from lakb.settings import Settings
from lakb.sources.moodle import mirror as files
from lakb.sources.moodle.database.erasure import Forgotten
from lakb.sources.moodle.database.queries import Courses, Database
from lakb.sources.moodle.database.server import connect
from lakb.sources.moodle.site.tables import HISTORY, LOG, SCHEMAS
from lakb.sources.staging import Erased

OVERLAP = 20_000
"""This many ids before the cursor are fetched again: a row may be committed after one with a higher id."""
ONLY_WHETHER = ("realuserid", "privatereplyto")
"""Columns that name a user, of which the mirror keeps only whether they are set."""


class Cursor(BaseModel):
    """How far a table that only grows has been fetched, and for which courses."""

    last_id: int = 0
    courses: list[int] | None = None


def fetch(url: str, mirror: Path, settings: Settings, erased: Erased) -> None:
    """Fetch what is new in a Moodle database. After a kill or a lost connection, the next call carries on.

    Args:
        url: A `postgresql://` or `mysql://` address, without a password.
        mirror: The private folder that holds what was fetched. Log rows stay there when Moodle deletes them.
        settings: `settings.moodle` chooses the table prefix and the courses.
        erased: Picks the forgotten people out of some ids. Their rows are never written.
    """
    with connect(url) as server:
        database = Database.find(server, settings.moodle)
        courses = database.chosen_courses(settings.moodle)
        tables = {table: _without_third_parties(rows) for table, rows in database.tables(courses).items()}
        forgotten = Forgotten(erased, tables["user"])
        mirror.mkdir(mode=0o700, parents=True, exist_ok=True)
        for table in (LOG, HISTORY):
            _fetch_new_rows(database, table, courses, mirror, forgotten)
    mentioned = pl.concat([tables["user_enrolments"]["userid"], _erase_from_parts(mirror, forgotten)])
    tables["user"] = tables["user"].filter(pl.col("id").is_in(mentioned.implode()))
    path = mirror / files.TABLES_FILE
    if path.exists():
        tables["course"] = _with_first_names(tables["course"], files.read_tables(path)["course"])
    _write_if_changed(path, files.tables_as_one(forgotten.without_in_tables(tables)))


def erase(mirror: Path, erased: Erased) -> None:
    """Take forgotten people out of a mirror.

    Args:
        mirror: The folder that `fetch` filled.
        erased: Picks the forgotten people out of some ids.
    """
    for draft in mirror.glob(f".*{DRAFT_SUFFIX}"):
        draft.unlink()
    path = mirror / files.TABLES_FILE
    tables = files.read_tables(path) if path.exists() else {}
    forgotten = Forgotten(erased, tables.get("user", SCHEMAS["user"].to_frame()))
    _erase_from_parts(mirror, forgotten)
    if tables:
        _write_if_changed(path, files.tables_as_one(forgotten.without_in_tables(tables)))


def _fetch_new_rows(
    database: Database, table: str, courses: Courses, mirror: Path, forgotten: Forgotten
) -> None:
    def store(condition: str, after: int) -> Iterator[int]:
        """Merge the rows into the parts, and give the last id of each part as it is written."""
        pages = database.pages(table, SCHEMAS[table], condition, after)
        numbered = (page.with_columns(part=pl.col("id") // files.IDS_IN_PART) for page in pages)
        pieces = (piece for page in numbered for piece in page.partition_by("part"))
        for number, of_part in groupby(pieces, lambda piece: piece["part"][0]):
            rows = pl.concat(of_part).drop("part")
            _merge(files.part_path(mirror, table, number), forgotten.without(_without_third_parties(rows)))
            yield rows["id"][-1]

    path, newest = mirror / f".{table}.json", database.last_id(table)
    cursor = _read_cursor(path)
    # If the newest id has gone down, the table was emptied or restored, and ids may be given out again.
    if newest < cursor.last_id or (courses is None and cursor.courses is not None):
        cursor = Cursor()
    if courses and cursor.courses is not None and (added := set(courses).difference(cursor.courses)):
        list(store(f"id <= {cursor.last_id} AND {database.condition(table, added)}", 0))
    cursor.courses = None if courses is None else list(courses)
    for last_id in store(database.condition(table, courses), cursor.last_id - OVERLAP):
        cursor.last_id = max(cursor.last_id, last_id)
        _write(path, cursor.model_dump_json().encode())
    cursor.last_id = max(cursor.last_id, newest)
    _write(path, cursor.model_dump_json().encode())


def _read_cursor(path: Path) -> Cursor:
    """With no sound cursor everything is fetched again, which adds no row twice."""
    try:
        return Cursor.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return Cursor()


def _merge(path: Path, rows: pl.DataFrame) -> None:
    """Add the rows that a part lacks. The time tells apart two rows that have had one id."""
    if not path.exists():
        _write(path, rows)
        return
    kept = files.read_part(path)
    key = ["id", "timecreated" if "timecreated" in rows else "timemodified"]
    if len(new := rows.join(kept, on=key, how="anti", nulls_equal=True)):
        _write(path, pl.concat([kept, new]).sort(key))


def _erase_from_parts(mirror: Path, forgotten: Forgotten) -> pl.Series:
    """Take forgotten people out of the log and the history, and give the ids of the users who are left."""
    left = [pl.Series(dtype=pl.Int64)]
    for table in (LOG, HISTORY):
        columns = [name for name in ("userid", "relateduserid") if name in SCHEMAS[table]]
        for path in files.part_paths(mirror, table):
            users = pl.concat(column.unique() for column in files.read_part(path, columns)).to_frame("userid")
            if len(kept := forgotten.without(users)) < len(users):
                _write(path, forgotten.without(files.read_part(path)))
            left.append(kept["userid"])
    return pl.concat(left)


def _without_third_parties(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(name).sign() for name in ONLY_WHETHER if name in rows)


def _with_first_names(courses: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """A course keeps the short name that it was first fetched with, since contacts are logged under it."""
    first = pl.col("id").replace_strict(
        before["id"], before["shortname"], default=None, return_dtype=pl.String
    )
    name = pl.col("shortname")
    fresh = (
        pl.when(name.is_in(before["shortname"].implode()))
        .then(pl.format("{} ({})", name, "id"))
        .otherwise(name)
    )
    return courses.with_columns(shortname=pl.coalesce(first, fresh))


def _write_if_changed(path: Path, rows: pl.DataFrame) -> None:
    if not (path.exists() and files.read_part(path).equals(rows)):
        _write(path, rows)


def _write(path: Path, content: pl.DataFrame | bytes) -> None:
    with replacing(path) as stream:
        if isinstance(content, bytes):
            stream.write(content)
        else:
            content.write_parquet(stream, compression="lz4", statistics=False)
