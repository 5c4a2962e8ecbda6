"""Moodle: a teacher's downloads, course backups, and the mirror of a database.

Each download and backup is read alone, with a `Context`. The catalogue then matches their people, and
`combine` works out what takes several files.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle import (
    backup,
    completion,
    dump,
    forum,
    gradebook,
    log,
    mirror,
    participants,
    quiz_report,
)
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.courses import courses_of
from lakb.sources.reader import Batch, Ledger, Reader
from lakb.sources.table import Table

DOWNLOADS = (dump, forum, log, completion, quiz_report, gradebook, participants)
"""Each has a `NAME`, can `recognise` its table in a file, and can `read` that."""


@dataclass(frozen=True)
class Neighbours:
    """What a file's records depend on besides its content. Its `repr` is part of the cache's key."""

    stated_run: str | None = None
    has_log: bool = False
    backup_digest: str | None = None
    backup: SourceFile | None = field(default=None, repr=False)


def claim(files: Sequence[SourceFile], settings: Settings) -> list[list[SourceFile]]:
    mirrors = mirror.claim(files)
    mirrored = {file for group in mirrors for file in group}
    backups = [file for file in files if backup.recognise(file)]
    downloads = {
        file: found for file in files if file not in mirrored and (found := _recognise(file, settings))
    }
    for course in courses_of(downloads, backups, settings):
        # Moodle puts the date in a backup's name.
        newest = max(course.backups, key=lambda file: file.stem, default=None)
        neighbours = Neighbours(
            course.logged and course.run, course.has_log, newest.digest if newest else None, newest
        )
        for file in [*course.downloads, *course.backups]:
            file.learned.update(neighbours=neighbours, key=repr(neighbours))
            if not course.logged:
                file.learned["run"] = course.run
        for file in course.backups:
            file.learned["name alone"] = backup.course(file)["shortname"]
    return [*mirrors, *([file] for file in [*downloads, *backups])]


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    if mirror.claim(files):
        return mirror.read(files, settings, ledger)
    (file,) = files
    tally, neighbours = ledger[file.name], file.learned.get("neighbours", Neighbours())
    run = neighbours.stated_run or file.learned.get("run")
    if backup.recognise(file):
        tally.format += f" {backup.NAME}"
        return backup.read(file, run, settings, tally)
    found = _recognise(file, settings)
    assert found is not None and run is not None
    kind, table = found
    tally.format += f" {kind.NAME}"
    outline = neighbours.backup and backup.outline(neighbours.backup, settings)
    return kind.read(table, Context(run, settings, neighbours.has_log, outline), tally)


def _recognise(file: SourceFile, settings: Settings) -> tuple[ModuleType, Table] | None:
    for kind in DOWNLOADS:
        if table := kind.recognise(file, settings):
            return None if {"run", "person"} <= set(table.folded) else (kind, table)
    return None


READER = Reader("Moodle", claim, read)
