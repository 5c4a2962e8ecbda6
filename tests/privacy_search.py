"""Search every byte of a folder, compressed tables and stores included."""

import io
import zipfile

import polars as pl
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
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            parts = [archive.read(name) for name in archive.namelist()]
        return b"".join(_rows(io.BytesIO(part)) if part.startswith(b"PAR1") else part for part in parts)
    if path.name == "store":
        return str(list(Store.read_only(str(path)))).encode()
    return path.read_bytes() if path.is_file() else b""


def _rows(parquet):
    return str(pl.read_parquet(parquet).rows()).encode()
