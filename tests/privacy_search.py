"""Search every byte of a folder, compressed tables and stores included."""

import io

import polars as pl
from msgspec import msgpack
from pyoxigraph import Store


def traces(folder, *needles):
    """The names of the files that hold a needle, in any letter case."""
    return [
        path.name
        for path in folder.rglob("*")
        if any(needle.lower().encode() in _content(path).lower() for needle in needles)
    ]


def _content(path):
    if path.suffix == ".parquet":
        return _rows(path)
    if path.is_file() and {"findings", "models"} & set(path.parts[-3:-1]):
        return _unpacked(msgpack.decode(path.read_bytes()[4:]))
    if path.name == "store":
        return str(list(Store.read_only(str(path)))).encode()
    return path.read_bytes() if path.is_file() else b""


def _unpacked(value):
    if isinstance(value, list) and value[:1] in (["DataFrame"], ["Series"]) and isinstance(value[-1], bytes):
        return str(pl.read_ipc_stream(value[1]).rows()).encode()
    if isinstance(value, list):
        return b" ".join(map(_unpacked, value))
    if isinstance(value, bytes):
        return _rows(io.BytesIO(value)) if value.startswith(b"PAR1") else value
    return str(value).encode()


def _rows(parquet):
    return str(pl.read_parquet(parquet).rows()).encode()
