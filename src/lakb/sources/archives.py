"""Unpack zips and gzips within limits, and say so when one is damaged."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from lakb.errors import LakbError

MAX_MEMBERS = 50_000
MAX_NESTING = 3
MAX_RATIO = 300
"""Logs shrink to about a thirtieth. Only padding shrinks this much."""
ALWAYS_ALLOWED_BYTES = 64 << 20

Opener = Callable[[], IO[bytes]]


def allowance(packed: int) -> int:
    """The bytes to which a file of this size may unpack."""
    return max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * packed)


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        ValueError,
        NotImplementedError,
        zlib.error,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        if isinstance(error, OSError) and error.filename:
            raise LakbError(f"{error.filename}: {error.strerror}.") from None
        raise LakbError(f"{name} is cut short or damaged ({error}). Download it again.") from None


def members(archive: zipfile.ZipFile, name: str, allowed: int) -> list[zipfile.ZipInfo]:
    """The archive's files, if it keeps to the limits. Reading one never gives more than its stated size."""
    files = [member for member in archive.infolist() if member.filename and not member.is_dir()]
    if len(files) > MAX_MEMBERS:
        raise LakbError(f"{name} holds more than the limit of {MAX_MEMBERS:,} files. Unpack it first.")
    check_members(files, name, allowed)
    return files


def check_members(files: list[zipfile.ZipInfo], name: str, allowed: int) -> None:
    """Refuse files of a zip that cannot be unpacked, or not within the `allowed` bytes."""
    if sum(member.file_size for member in files) > allowed:
        raise _too_large(name)
    if any(member.flag_bits & 1 for member in files):
        raise LakbError(f"{name} is protected by a password. Unpack it first.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in files):
        raise LakbError(f"{name} is packed by a method other than Deflate. Unpack it first.")
    if len({member.filename for member in files}) < len(files):
        raise LakbError(f"{name} holds two files of one name. Unpack it and keep the right one.")


def guarded(opener: Opener, name: str, allowed: int) -> IO[bytes]:
    """An unpacking stream whose faults are `LakbError`s."""
    with unpacking(name):
        return io.BufferedReader(_Guarded(opener(), name, allowed), 1 << 16)


class _Guarded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], name: str, allowed: int) -> None:
        self.stream, self.name, self.left = stream, name, allowed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with unpacking(self.name):
            data = self.stream.read(min(len(buffer), 1 << 20))
        self.left -= len(data)
        if self.left < 0:
            raise _too_large(self.name)
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.stream.close()
        super().close()


def _too_large(name: str) -> LakbError:
    return LakbError(
        f"{name} unpacks to more than the limit of {MAX_RATIO} times its size. "
        "If you trust it, unpack it first."
    )
