"""Find the files in the sources, looking inside folders, zips and gzips."""

import gzip
import hashlib
import re
import shutil
import tempfile
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from lakb.errors import LakbError, nearest
from lakb.sources import archives
from lakb.sources.faults import Fault

HEAD_BYTES = 1 << 16
BACKUP_INDEX = "moodle_backup.xml"
NOT_DATA = re.compile(r"(?i)(\.|~\$).*|__MACOSX|thumbs\.db|desktop\.ini|lakb\.toml|.*\.(ttl|rq)")
"""Names that are passed over inside a folder or zip: hidden files, leftovers, and lakb's own."""


@dataclass(frozen=True)
class SourceFile:
    """One file, wherever it was found."""

    name: str
    """As messages show it: the source's own name, then the path inside it."""
    digest: str
    """SHA-256 that changes when the content does."""
    open: Callable[[], IO[bytes]]
    scratch: Path
    on_disk: Path | None = None
    is_workbook: bool = False
    is_zipped_backup: bool = False
    """A Moodle backup that is a zip, and so is one file to its reader."""
    place: str = ""
    """The shortest name that tells its folder from the sources' other folders; empty if it has none."""
    location: str = ""
    """Its `name` with the source's whole path, which stays the same when other sources are added."""
    learned: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """What one reader found out about the file and others need too."""

    @property
    def folder(self) -> str:
        """The folder or archive that holds the file; empty for a file that was named on its own."""
        return self.name.rpartition("/")[0]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name.removesuffix(".gz")).stem

    @cached_property
    def head(self) -> bytes:
        """The first bytes, for recognising the format."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def path(self) -> Path:
        """The content as a plain file, unpacked into the scratch folder if need be."""
        if self.on_disk:
            return self.on_disk
        target = self.scratch / self.digest
        with self.open() as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
        return target

    def release(self) -> None:
        """Free what was kept of the content. A build holds its files to the end, and may have thousands."""
        vars(self).pop("head", None)
        for key in ("sheets", "outline"):
            self.learned.pop(key, None)


def find_files(sources: Sequence[Path], scratch: Path, faults: list[Fault] | None = None) -> list[SourceFile]:
    """Every file in `sources`, each once and with a name of its own.

    A broken archive is added to `faults` or, with none given, raises.
    """
    for source in sources:
        if not source.exists():
            beside = (path.name for path in source.parent.glob("*"))
            raise LakbError(f"{source}: no such file or folder.{nearest(source.name, beside)}")
    files: list[SourceFile] = []
    seen: set[Path] = set()
    for parts, label in _unique_endings(source.resolve().parts for source in sources).items():
        with archives.unpacking(label):
            for path, name in _walk(Path(*parts), label, seen):
                with path.open("rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                opener = cast(archives.Opener, partial(path.open, "rb"))
                file = SourceFile(_readable(name), digest, opener, scratch, path)
                try:
                    files += list(_contents(file, archives.allowance(path.stat().st_size), 0))
                except LakbError as error:
                    if faults is None:
                        raise
                    faults.append(Fault(str(error), [file.name]))
    places = _unique_endings(folder_parts(file.folder) for file in files)
    return [
        replace(file, place=places[folder_parts(file.folder)], location=location)
        for file, location in zip(files, locate((file.name for file in files), sources), strict=True)
    ]


def locate(names: Iterable[str], sources: Sequence[Path]) -> Iterator[str]:
    """The `location` of each of the files that have these `names` when `sources` are read together."""
    labels = _unique_endings(source.resolve().parts for source in sources)
    paths = {_readable(label): _readable(Path(*parts).as_posix()) for parts, label in labels.items()}
    for name in names:
        prefixes = (name, *map(str, PurePosixPath(name).parents))
        yield next((paths[label] + name.removeprefix(label) for label in prefixes if label in paths), name)


def folder_parts(folder: str) -> tuple[str, ...]:
    """A folder's path. A zip counts as the folder to which it would unpack."""
    return tuple(re.sub(r"(?i)\.zip(?=/|$)", "", folder).split("/"))


def _unique_endings(paths: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Each path's shortest ending that no other has."""
    distinct = list(dict.fromkeys(paths))
    endings = Counter(path[start:] for path in distinct for start in range(len(path)))
    unique = ([path[-n:] for n in range(1, len(path)) if endings[path[-n:]] == 1] for path in distinct)
    return {path: "/".join((*found, path)[0]) for path, found in zip(distinct, unique, strict=True)}


def _readable(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))


def _walk(path: Path, name: str, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if path.is_file():
        yield path, name
    elif path.is_dir() and not ((path / "manifest.json").exists() and (path / "key").exists()):
        for inner in sorted(path.iterdir()):
            if not NOT_DATA.fullmatch(inner.name):
                yield from _walk(inner, f"{name}/{inner.name}", seen)


def _contents(file: SourceFile, allowed: int, depth: int) -> Iterator[SourceFile]:
    """The file itself, or what is packed in it. `allowed` is the number of bytes to which it may unpack."""
    with file.open() as stream:
        magic = stream.read(4)
    if not magic.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
        yield replace(file, is_workbook=magic == b"\xd0\xcf\x11\xe0" and file.name.lower().endswith(".xls"))
    elif depth >= archives.MAX_NESTING:
        raise LakbError(f"{file.name}: archives may be nested {archives.MAX_NESTING} deep. Unpack it first.")
    elif magic.startswith(b"PK"):
        with archives.unpacking(file.name):
            yield from _zipped(file, allowed, depth)
    else:
        opener = partial(archives.guarded, partial(_gunzipped, file), file.name, allowed)
        yield from _contents(replace(file, open=opener, on_disk=None), allowed, depth + 1)


def _gunzipped(file: SourceFile) -> IO[bytes]:
    packed = file.open()
    stream = gzip.GzipFile(fileobj=packed)
    stream.myfileobj = packed  # type: ignore[assignment]  # So that closing the one closes the other.
    return cast(IO[bytes], stream)


def _zipped(file: SourceFile, allowed: int, depth: int) -> Iterator[SourceFile]:
    archive = zipfile.ZipFile(file.on_disk or _seekable(file))
    names = set(archive.namelist())
    if BACKUP_INDEX in names:
        archive.close()
        yield replace(file, is_zipped_backup=True)
        return
    members = archives.members(archive, file.name, allowed)
    if not names.isdisjoint(("[Content_Types].xml", "mimetype")):
        with archive:
            sheet = "mimetype" in names and b"spreadsheet" in archive.read("mimetype")
        yield replace(file, is_workbook=sheet or any(name.startswith("xl/") for name in names))
        return
    total = sum(member.file_size for member in members) or 1
    for member in sorted(members, key=lambda member: member.filename):
        parts = PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts
        if not any(map(NOT_DATA.fullmatch, parts)):
            name = _readable("/".join([file.name, *parts]))
            digest = hashlib.sha256(f"{file.digest}/{member.filename}".encode()).hexdigest()
            opener = partial(archives.guarded, partial(archive.open, member), name, member.file_size)
            share = allowed * member.file_size // total
            yield from _contents(SourceFile(name, digest, opener, file.scratch), share, depth + 1)


def _seekable(file: SourceFile) -> IO[bytes]:
    """A copy that goes when the archive that reads it does."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with file.open() as stream:
        shutil.copyfileobj(stream, copy)
    return copy
