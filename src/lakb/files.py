"""Write a file atomically."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from lakb.errors import LakbError

DRAFT_SUFFIX = ".draft"


@contextmanager
def replacing(path: Path, durable: bool = True, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A stream to a new file that replaces `path` once it is whole.

    Args:
        path: The file to create or replace. A crash leaves it as it was.
        durable: Flush the content to the disk first, so that it also survives a power cut.
        mode: Its permissions, before the umask.
    """
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """As `replacing`, for a file that only its owner can read. The path may also be a link, a pipe or a device."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise LakbError(f"{path.parent}: no such folder.")
    # A file with no name vanishes if the process is killed, so the named draft exists only while it is copied.
    with TemporaryFile(dir=path.parent) as unnamed:
        yield unnamed
        unnamed.seek(0)
        for left in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}{DRAFT_SUFFIX}"):
            left.unlink(missing_ok=True)
        with replacing(path, mode=0o600) as stream:
            shutil.copyfileobj(unnamed, stream, 1 << 20)
