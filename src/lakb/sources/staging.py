"""Read a group of files once into Parquet, with each run's rows together, so that runs load one by one."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from lakb.records import SCHEMA, conform
from lakb.settings import Settings
from lakb.sources.aliases import Aliases
from lakb.sources.files import SourceFile
from lakb.sources.reader import Reader, Tally
from lakb.sources.roster import KNOWN_AS, roster_of

DATED_BY = {"events": "time", "submissions": "submitted", "posts": "time"}
INDEX, ROSTER = "index.json", "roster.parquet"
ROW_GROUP = 1 << 13
"""A small run is loaded by decoding about this many rows of each file that it shares with others."""
_NOBODY = conform("enrolments").select("run", "person")

Erased = Callable[[Iterable[str]], set[str]]
"""Picks out of some ids those of the people who were forgotten."""


@dataclass(frozen=True)
class Part:
    """One run's stretch of rows in a Parquet file."""

    run: str
    table: str
    file: str
    offset: int
    rows: int
    size: int
    """Its share of the file's bytes."""
    columns: tuple[str, ...]
    content: int
    """The sum of its rows' hashes, which depends neither on their order nor on how they are split."""


@dataclass
class Staged:
    """What one group of files held."""

    folder: Path
    tallies: list[Tally]
    parts: list[Part] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)
    """The checksum of each Parquet file."""
    days: list[date] = field(default_factory=list)
    """Every day that has a record, in order."""
    lacks_people: bool = False
    """Someone who was forgotten has been taken out."""

    def add(self, table: str, rows: pl.DataFrame, file: str) -> None:
        """Write a batch as one file. A file for each run would be slow where there are thousands."""
        if rows.is_empty():
            return
        hashed = pl.DataFrame({"run": rows["run"], "content": rows.hash_rows()}).with_row_index()
        runs = hashed.group_by("run").agg("index", pl.len(), pl.sum("content")).sort("run")
        if len(runs) > 1:
            rows = rows[runs["index"].explode()]
        size, offset = self._write(rows, file, ROW_GROUP if len(runs) > 1 else None), 0
        columns = tuple(rows.columns)
        for run, count, content in runs.drop("index").iter_rows():
            self.parts.append(
                Part(run, table, file, offset, count, size * count // len(rows), columns, content)
            )
            offset += count

    def read(self, part: Part) -> pl.DataFrame:
        path, (first, offset) = self.folder / part.file, divmod(part.offset, ROW_GROUP)
        if part.rows > ROW_GROUP:
            return _slice(path, part.offset, part.rows)
        numbers = (first, first + 1) if offset + part.rows > ROW_GROUP else (first,)
        groups = pl.concat(_row_group(path, self.digests[part.file], number) for number in numbers)
        # A gather copies the rows, where a slice would keep the other runs' alive.
        return groups[pl.int_range(offset, offset + part.rows, eager=True)]

    def whole(self, *tables: str) -> Iterator[pl.DataFrame]:
        """All runs' rows of these tables."""
        for file in dict.fromkeys(part.file for part in self.parts if part.table in tables):
            yield pl.read_parquet(self.folder / file, glob=False)

    def people(self) -> pl.DataFrame:
        """The roster: everyone whom the records mention."""
        return pl.read_parquet(self.folder / ROSTER, glob=False)

    def set_people(self, roster: pl.DataFrame) -> None:
        self._write(roster, ROSTER)

    def rewrite(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Apply `change` to every file. Until the next `save` the folder does not count as whole."""
        (self.folder / INDEX).unlink(missing_ok=True)
        tables = {part.file: part.table for part in self.parts}
        self.parts, self.digests = [], {}
        for file, table in tables.items():
            rows = change(pl.read_parquet(self.folder / file, glob=False))
            (self.folder / file).unlink()
            self.add(table, rows, file)
        self.set_people(change(self.people()))

    def _write(self, rows: pl.DataFrame, file: str, row_group: int | None = None) -> int:
        path = self.folder / file
        rows.write_parquet(path, compression="lz4", statistics=False, row_group_size=row_group)
        self.digests[file] = _digest(path)
        return path.stat().st_size

    def save(self) -> None:
        if not (self.folder / INDEX).exists():
            (self.folder / INDEX).write_bytes(_STAGED.dump_json(self))


_STAGED = TypeAdapter(Staged)


@lru_cache(192)
def _row_group(path: Path, digest: str, number: int) -> pl.DataFrame:
    """Runs are stored and loaded in the order of their ids, so the next one is usually in the same row group.

    The cache must hold one group of each file that a run is spread over, or it never has the next.
    """
    return _slice(path, number * ROW_GROUP, ROW_GROUP)


def _slice(path: Path, offset: int, rows: int) -> pl.DataFrame:
    return pl.scan_parquet(path, glob=False).slice(offset, rows).collect()


def reopen(folder: Path) -> Staged | None:
    """What an earlier build staged in `folder`, if it is whole."""
    try:
        staged = replace(_STAGED.validate_json((folder / INDEX).read_bytes()), folder=folder)
        intact = all(_digest(folder / file) == digest for file, digest in staged.digests.items())
        return staged if intact and ROSTER in staged.digests else None
    except (OSError, ValueError):
        return None


def stage(
    reader: Reader,
    files: Sequence[SourceFile],
    settings: Settings,
    folder: Path,
    aliases: Aliases,
    erased: Erased,
) -> tuple[Staged, pl.DataFrame]:
    """Read the group into `folder`. The roster of its forgotten people is returned, and never written."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    ledger = {file.name: Tally(file.name, file.digest, reader.name) for file in files}
    staged = Staged(folder, list(ledger.values()))
    mentioned, enrolments, members = _NOBODY, [], []
    gone: set[str] = set()
    for table, batch in reader.read(files, settings, ledger):
        rows = conform(table, batch) if table in SCHEMA else batch
        rows = _renamed(rows, {"run": settings.reading.runs, "person": aliases})
        if table == "members":
            members.append(rows)
        if table == "enrolments":
            enrolments.append(rows)
            for ids in rows.select(f"^{KNOWN_AS}.*$"):
                gone.update(rows["person"].filter(ids.is_in(erased(ids.drop_nulls().unique()))))
        if table in DATED_BY:
            times = rows[DATED_BY[table]].dt.truncate("1m").unique().drop_nulls()
            staged.days = sorted(
                {*staged.days, *times.dt.convert_time_zone(settings.timezone).dt.date().unique()}
            )
        if "person" in rows:
            new = rows.select("run", "person").unique().join(mentioned, on=["run", "person"], how="anti")
            mentioned = pl.concat([mentioned, new])
            gone |= erased(new["person"].unique())
            rows = rows.filter(~pl.col("person").is_in(gone)) if gone else rows
        staged.add(table, rows, f"{len(staged.digests)}.parquet")
    for tally in staged.tallies:
        tally.rejected.sort()
    roster, is_gone = roster_of(mentioned, enrolments, members), pl.col("person").is_in(gone)
    staged.set_people(roster.filter(~is_gone))
    staged.lacks_people = bool(gone)
    return staged, roster.filter(is_gone)


def _renamed(rows: pl.DataFrame, new_ids: dict[str, dict[str, str]]) -> pl.DataFrame:
    return rows.with_columns(
        pl.col(name).replace(ids) for name, ids in new_ids.items() if ids and name in rows
    )


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
