"""Write an export as a folder of tables."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from lakb.errors import LakbError
from lakb.files import private_file
from lakb.kb.export import sorted_distinct
from lakb.kb.tables import tables_of
from lakb.ontology import ontology_of
from lakb.queries.export import triples_of
from lakb.text import escape_formula

if TYPE_CHECKING:
    from lakb.queries import KnowledgeBase

PACKAGE = "datapackage.json"
PACKAGE_NAME = "lakb"
FIELD_TYPES = {
    pl.Int64: "integer",
    pl.Float64: "number",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
}


def tables_in(kb: KnowledgeBase, run: str | None, scope: str) -> dict[str, pl.DataFrame]:
    manifest = kb.now().manifest
    triples = sorted_distinct(triples_of(kb, run, scope, as_linked_data=False))
    ontology = ontology_of(kb.folder.build(manifest["build"]))
    return tables_of(triples, ontology, manifest["base_iri"], date.fromisoformat(manifest["as_of"]))


def write_tables(kb: KnowledgeBase, folder: Path, form: str, run: str | None, scope: str) -> None:
    """Write a file for each table, and a Frictionless data package that lists them.

    An earlier export's tables are removed, since they may hold what this one must not. Other files are never touched.
    """
    if folder.exists() and not folder.is_dir():
        raise LakbError(f"{folder} is a file. There is a table for each kind of finding, so name a folder.")
    if not folder.absolute().parent.is_dir():
        raise LakbError(f"{folder.parent}: no such folder.")
    tables = {f"{name}.{form}": rows for name, rows in tables_in(kb, run, scope).items()}
    earlier = _files_of_last_export(folder)
    if foreign := [name for name in (PACKAGE, *tables) if (folder / name).exists() and name not in earlier]:
        raise LakbError(f"{folder / foreign[0]} was not written by an export. Name another folder.")
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in earlier - {PACKAGE, *tables}:
        (folder / name).unlink(missing_ok=True)
    # The list comes first, so that the next export can replace the files of one that was interrupted.
    with private_file(folder / PACKAGE) as stream:
        stream.write(json.dumps(_package(tables, kb.now().manifest["as_of"], scope), indent=1).encode())
    for name, rows in tables.items():
        with private_file(folder / name) as stream:
            if form == "csv":
                _safe_for_spreadsheets(rows).write_csv(stream, datetime_format="%Y-%m-%dT%H:%M:%SZ")
            else:
                rows.write_parquet(stream)


def _files_of_last_export(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        package = json.loads((folder / PACKAGE).read_bytes())
        if package["name"] == PACKAGE_NAME:
            return {PACKAGE, *(Path(resource["path"]).name for resource in package["resources"])}
    return set()


def _package(tables: dict[str, pl.DataFrame], as_of: str, scope: str) -> dict[str, object]:
    def resource(file: str, rows: pl.DataFrame) -> dict[str, object]:
        types = {name: FIELD_TYPES.get(dtype.base_type(), "string") for name, dtype in rows.schema.items()}
        fields = [{"name": name, "type": kind} for name, kind in types.items()]
        return {"name": Path(file).stem, "path": file, "schema": {"fields": fields}}

    return {
        "name": PACKAGE_NAME,
        "title": f"Learning analytics as of {as_of} ({scope})",
        "resources": [resource(file, rows) for file, rows in tables.items()],
    }


def _safe_for_spreadsheets(rows: pl.DataFrame) -> pl.DataFrame:
    def escaped(column: pl.Series) -> pl.Series:
        changes = {
            text: safe for text in column.unique().drop_nulls() if (safe := escape_formula(text)) != text
        }
        return column.replace(changes) if changes else column

    return rows.with_columns(escaped(column) for column in rows if column.dtype == pl.String)
