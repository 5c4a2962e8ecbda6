"""Keep from one build to the next what a reader had to unpack a whole file to learn about it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from lakb.files import replacing
from lakb.sources.files import SourceFile

FILE = "recognised.json"
KEPT = "kept"
"""The entry of a file's `learned` that outlasts the build. It must depend on nothing but the file's content."""
_ENTRIES = TypeAdapter(dict[str, dict[str, str | None]])


def restore(files: Sequence[SourceFile], cache: Path, version: str) -> None:
    with suppress(OSError, ValueError):
        entries = _ENTRIES.validate_json((cache / FILE).read_bytes())
        for file in files:
            if kept := entries.get(version + file.digest):
                file.learned[KEPT] = kept


def save(files: Sequence[SourceFile], cache: Path, version: str) -> None:
    """The entries of any other files are dropped."""
    if entries := {version + file.digest: file.learned[KEPT] for file in files if KEPT in file.learned}:
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(cache / FILE) as stream:
            stream.write(_ENTRIES.dump_json(entries))
    else:
        (cache / FILE).unlink(missing_ok=True)
