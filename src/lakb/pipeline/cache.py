"""Values by key, as data only: each entry is a zip of JSON, Arrow tables and NumPy arrays.

Reading an entry runs no code that came with it. A damaged entry counts as missing.
"""

import io
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from lakb.errors import LakbError
from lakb.files import replacing

T = TypeVar("T")
RECORD_MODULES = ("lakb.mining.", "lakb.records.", "lakb.holds.sizes", "lakb.pipeline.survey")
"""Only the dataclasses of these modules are stored."""
COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
DATES = {"date": date, "datetime": datetime}


class NotDataError(TypeError):
    """A value that the cache cannot hold."""


@dataclass(frozen=True)
class Cache:
    path: Path

    def put(self, key: str, value: object) -> None:
        blobs: list[bytes] = []
        text = json.dumps(_encode(value, blobs))
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self._file(key), durable=False) as stream, ZipFile(stream, "w") as archive:
            for number, blob in enumerate(blobs):
                archive.writestr(str(number), blob)
            # Last, so that damage to the zip's directory cannot hide a blob and leave this.
            archive.writestr("value.json", text)

    def __contains__(self, key: str) -> bool:
        try:
            with ZipFile(self._file(key)) as archive:
                return "value.json" in archive.namelist() and archive.testzip() is None
        except (BadZipFile, OSError, EOFError, ValueError, RuntimeError):
            return False

    def __getitem__(self, key: str) -> Any:
        with ZipFile(self._file(key)) as archive:
            return _decode(json.loads(archive.read("value.json")), archive)

    def get(self, key: str) -> Any:
        """The value, or None if it is missing."""
        return self[key] if key in self else None  # noqa: SIM401

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        if key in self:
            return self[key]
        self.put(key, value := compute())
        return value

    def keep_only(self, keys: Collection[str]) -> None:
        for file in self.path.glob("*.zip*"):
            if file.stem not in keys:
                file.unlink()

    def _file(self, key: str) -> Path:
        return self.path / f"{key}.zip"


def _encode(value: Any, blobs: list[bytes]) -> Any:
    """A JSON scalar, or a list of the value's kind and its parts. Binary parts are appended to `blobs`."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind = type(value).__name__
    if isinstance(value, np.generic):
        return _encode(value.item(), blobs)
    if type(value) is dict:
        return ["dict", *(_encode(item, blobs) for item in value.items())]
    if type(value) in COLLECTIONS.values():
        return [kind, *(_encode(item, blobs) for item in value)]
    if type(value) in DATES.values():
        return [kind, value.isoformat()]
    if is_dataclass(value) and type(value).__module__.startswith(RECORD_MODULES):
        values = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        values = {name: dict(each) if isinstance(each, Mapping) else each for name, each in values.items()}
        return ["dataclass", type(value).__module__, kind, _encode(values, blobs)]
    buffer = io.BytesIO()
    if isinstance(value, bytes):
        buffer.write(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(buffer, value, allow_pickle=False)
    elif isinstance(value, pl.DataFrame | pl.Series) and pl.Object not in pl.DataFrame(value).dtypes:
        # Arrow keeps every type as it is and, for a class's small tables, costs a twentieth of Parquet.
        (value.to_frame() if isinstance(value, pl.Series) else value).write_ipc_stream(buffer)
    else:
        raise NotDataError(f"{kind} is not plain data: use numbers, text, collections, arrays and frames.")
    blobs.append(buffer.getvalue())
    return [kind, str(len(blobs) - 1)]


def _decode(encoded: Any, archive: ZipFile) -> Any:
    match encoded:
        case ["dict", *items]:
            return dict(_decode(item, archive) for item in items)
        case [kind, *items] if kind in COLLECTIONS:
            return COLLECTIONS[kind](_decode(item, archive) for item in items)
        case [kind, text] if kind in DATES:
            return DATES[kind].fromisoformat(text)
        case ["dataclass", module, name, values] if module.startswith(RECORD_MODULES):
            record = getattr(import_module(module), name)
            if is_dataclass(record) and record.__module__ == module:
                return record(**_decode(values, archive))  # type: ignore[operator]
        case ["bytes", blob]:
            return archive.read(blob)
        case ["ndarray", blob]:
            return np.load(io.BytesIO(archive.read(blob)), allow_pickle=False)
        case ["DataFrame", blob]:
            return pl.read_ipc_stream(archive.read(blob))
        case ["Series", blob]:
            return pl.read_ipc_stream(archive.read(blob)).to_series()
        case None | bool() | int() | float() | str():
            return encoded
    raise LakbError(f"{archive.filename} was not written by lakb. Run `lakb build --force`.")
