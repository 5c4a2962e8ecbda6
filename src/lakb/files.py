"""Write a file atomically."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lakb.errors import LakbError

DRAFT_SUFFIX = ".draft"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """A stream to a new file that only its owner can read, and that replaces `path` once it is whole.

    Args:
        path: The file to create or replace. A crash leaves it as it was.
        durable: Flush the content to the disk first, so that it also survives a power cut.
    """
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """As `replacing`, for a path that a user named: it may also be a link, a pipe or a device."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise LakbError(f"{path.parent}: no such folder.")
    with replacing(path) as stream:
        yield stream
