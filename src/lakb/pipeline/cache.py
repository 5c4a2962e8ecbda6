"""Values by key, as data only: each entry is a CRC-32 and then MessagePack, with tables in Arrow's format.

Reading an entry runs no code that came with it. A damaged entry counts as missing.
"""

import io
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from msgspec import msgpack

from lakb.errors import LakbError
from lakb.files import replacing

T = TypeVar("T")
RECORD_MODULES = ("lakb.mining.", "lakb.records.", "lakb.holds.sizes", "lakb.pipeline.survey")
"""Only the dataclasses of these modules are stored."""
COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
DATES = {"date": date, "datetime": datetime}
CHECKSUM_BYTES = 4
COMPRESSED_FROM = 1000
"""The rows from which a table is compressed."""


class NotDataError(TypeError):
    """A value that the cache cannot hold."""


@dataclass(frozen=True)
class Cache:
    path: Path

    def put(self, key: str, value: object) -> None:
        try:
            data = msgpack.encode(_encode(value))
        except (OverflowError, UnicodeError) as error:
            raise NotDataError(str(error)) from None
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self.path / key, durable=False) as stream:
            stream.writelines([_checksum(data), data])

    def __contains__(self, key: str) -> bool:
        return self._read(key) is not None

    def __getitem__(self, key: str) -> Any:
        if (data := self._read(key)) is None:
            raise LakbError(f"{self.path / key} was damaged or removed during the build. Build again.")
        return _decode(msgpack.decode(data))

    def get(self, key: str) -> Any:
        """The value, or None if it is missing."""
        data = self._read(key)
        return None if data is None else _decode(msgpack.decode(data))

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        if (data := self._read(key)) is not None:
            return _decode(msgpack.decode(data))
        self.put(key, value := compute())
        return value

    def keep_only(self, keys: Collection[str]) -> None:
        for file in self.path.glob("*"):
            if file.name not in keys:
                file.unlink()

    def _read(self, key: str) -> memoryview | None:
        try:
            whole = memoryview((self.path / key).read_bytes())
        except OSError:
            return None
        data = whole[CHECKSUM_BYTES:]
        return data if data and whole[:CHECKSUM_BYTES] == _checksum(data) else None


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)


def _encode(value: Any) -> Any:
    """A scalar, or a list of the value's kind and its parts."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    kind = type(value).__name__
    if isinstance(value, np.generic):
        return _encode(value.item())
    if type(value) is dict:
        return ["dict", *([_encode(key), _encode(item)] for key, item in value.items())]
    if type(value) in COLLECTIONS.values():
        return [kind, *map(_encode, value)]
    if type(value) in DATES.values():
        return [kind, value.isoformat()]
    if is_dataclass(value) and type(value).__module__.startswith(RECORD_MODULES):
        values = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        values = {name: dict(each) if isinstance(each, Mapping) else each for name, each in values.items()}
        return ["dataclass", type(value).__module__, kind, _encode(values)]
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OV":
        return ["ndarray", value.dtype.str, value.shape, value.tobytes()]
    if isinstance(value, pl.DataFrame | pl.Series):
        frame = value.to_frame() if isinstance(value, pl.Series) else value
        if pl.Object not in frame.dtypes:
            # Arrow keeps every type as it is and, for a class's small tables, costs a twentieth of Parquet.
            compression: Any = "lz4" if len(frame) > COMPRESSED_FROM else "uncompressed"
            frame.write_ipc_stream(buffer := io.BytesIO(), compression=compression)
            return [kind, buffer.getvalue()]
    raise NotDataError(f"{kind} is not plain data: use numbers, text, collections, arrays and frames.")


def _decode(encoded: Any) -> Any:
    match encoded:
        case None | bool() | int() | float() | str() | bytes():
            return encoded
        case ["dict", *items]:
            return {_decode(key): _decode(item) for key, item in items}
        case [kind, *items] if kind in COLLECTIONS:
            return COLLECTIONS[kind](map(_decode, items))
        case [kind, text] if kind in DATES:
            return DATES[kind].fromisoformat(text)
        case ["dataclass", module, name, values] if module.startswith(RECORD_MODULES):
            record = getattr(import_module(module), name)
            if is_dataclass(record) and record.__module__ == module:
                return record(**_decode(values))  # type: ignore[operator]
        case ["ndarray", dtype, shape, data]:
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case ["DataFrame", data]:
            return pl.read_ipc_stream(data)
        case ["Series", data]:
            return pl.read_ipc_stream(data).to_series()
    raise LakbError("The cache holds an entry that lakb did not write. Run `lakb build --force`.")
