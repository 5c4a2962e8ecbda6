"""Readers: files in, records out. Each format is a module or package that defines `READER`."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from lakb.errors import LakbError
from lakb.keys import key_of
from lakb.redaction import ANY_PHRASE, Phrases
from lakb.settings import Settings
from lakb.sources import erasure, marksheet, recognised
from lakb.sources.aliases import read_aliases, with_aliases
from lakb.sources.catalogue import Catalogue
from lakb.sources.faults import Fault
from lakb.sources.files import SourceFile
from lakb.sources.naming import LastBuild, by_folder, keep_run_names
from lakb.sources.people import match_people, runs_apart
from lakb.sources.plain import maps_for
from lakb.sources.reader import Reader
from lakb.sources.staging import Erased, Staged, reopen, stage
from lakb.sources.unrecognised import why_unrecognised

FORMATS = ("caliper", "xapi", "openedx", "oulad", "canvas", "moodle", "plain")
"""In the order in which they are offered the files."""
STAGED = "staged-"


def read_sources(
    files: Sequence[SourceFile],
    settings: Settings,
    cache: Path,
    erased: Erased = lambda ids: set(),
    version: str = "",
    last: LastBuild | None = None,
) -> Catalogue:
    """Recognise and read source files, and stop if no build could be made from them.

    Args:
        files: What `find_files` gave.
        settings: The build's settings.
        cache: The folder in which records are staged. What these files do not need is removed from it,
            since it may hold someone who has since been forgotten.
        erased: Picks the forgotten people out of some ids.
        version: Staged records are reused only while this stays the same.
        last: The last build, whose names are kept by the runs that are named after a folder or a file.
    """
    catalogue = survey_sources(files, settings, cache, erased, version, last)
    refuse_if_unusable(catalogue)
    return catalogue


def survey_sources(
    files: Sequence[SourceFile],
    settings: Settings,
    cache: Path,
    erased: Erased = lambda ids: set(),
    version: str = "",
    last: LastBuild | None = None,
    make_calls: Callable[[Sequence[Callable[[], Any]]], list[Any]] | None = None,
) -> Catalogue:
    """`read_sources`, but giving a catalogue even if no build could be made from it.

    `make_calls` gives the results of the calls that read the files, and may make them in other processes.
    """
    aliases = read_aliases(settings)
    erased = erasure.by_any_alias(erased, aliases)
    alias_file = settings.reading.aliases and settings.reading.aliases.resolve()
    files = [file for file in files if not (file.on_disk and file.on_disk.resolve() == alias_file)]
    unreadable: list[Fault] = []
    recognised.restore(files, cache, version)
    claims = list(_claims(files, settings, unreadable))
    recognised.save(files, cache, version)
    at_fault = {name for fault in unreadable for name in fault.files}
    files = [file for file in files if file.name not in at_fault]
    if last:
        keep_run_names(files, last, settings.reading.runs)
    state = _key(version, settings.model_dump_json(include={"timezone", "start", "reading"}), aliases)
    folders: list[Path] = []
    staged: dict[int, Staged] = {}
    forgotten: dict[int, pl.DataFrame] = {}

    def read(indexes: list[int]) -> None:
        calls = [partial(_staged, *claims[at], settings, folders[at], aliases, erased) for at in indexes]
        results = make_calls(calls) if make_calls else [call() for call in calls]
        for at, result in zip(indexes, results, strict=True):
            if isinstance(result, Fault):
                shutil.rmtree(folders[at], ignore_errors=True)
                staged.pop(at, None)
                unreadable.append(result)
            else:
                staged[at], forgotten[at] = result

    def stage_new_claims() -> None:
        new = range(len(folders), len(claims))
        for at in new:
            reader, group = claims[at]
            inputs = [(f.name, f.place, f.digest, f.learned.get("run"), f.learned.get("key")) for f in group]
            folders.append(cache / _key(state, reader.name, inputs))
            if (found := reopen(folders[at])) and not erased(found.people()["person"].unique()):
                staged[at] = found
        read([at for at in new if at not in staged])

    try:
        stage_new_claims()
        # A mark sheet is recognised by the people in it, so it waits for the other sources' rosters.
        taken = {file for _, group in claims for file in group}
        rosters = ((group, staged[at].people()) for at, (_, group) in enumerate(claims) if at in staged)
        sheets = marksheet.claim_among([file for file in files if file not in taken], settings, rosters)
        claims += [(marksheet.READER, group) for group in sheets]
        stage_new_claims()
    finally:
        for stale in set(cache.glob(f"{STAGED}*")).difference(folders):
            shutil.rmtree(stale)
    # A new file may know a forgotten person by another id, which only the files that lack them can show.
    if forgotten:
        read([at for at, group in staged.items() if at not in forgotten and group.lacks_people])
    places = {at: place for place, at in enumerate(sorted(staged))}
    groups, forgotten = (
        [staged[at] for at in places],
        {places[at]: rows for at, rows in forgotten.items() if at in places},
    )

    names: set[str] = set()
    if any(map(len, forgotten.values())):
        names = erasure.erase(groups, pl.concat(forgotten.values()), match_people(groups, aliases, forgotten))
        names.update(with_aliases(names, aliases))
    if erased([ANY_PHRASE]):
        erasure.erase_mentions([groups[place] for place in forgotten], Phrases.on_list(erased))
    for group in groups:
        for tally in group.tallies:
            erasure.redact_reasons(tally, erased, names)
        group.save()
    taken = {file for _, group in claims for file in group}
    for file in taken:
        file.release()
    reasons = {file.name: why_unrecognised(file, settings) for file in files if file not in taken}
    return Catalogue(
        groups, list(reasons), settings, reasons, match_people(groups, aliases), aliases, unreadable
    )


def faults_in(catalogue: Catalogue) -> Iterator[Fault]:
    """Files that cannot be read or have too many rejected rows, and runs whose files have nobody in common."""
    yield from catalogue.unreadable
    for group in catalogue.groups:
        for tally in group.tallies:
            try:
                tally.refuse_if_mostly_bad(catalogue.settings.reading.max_rejected)
            except LakbError as error:
                yield Fault(str(error), [tally.file], sorted({part.run for part in group.parts}))
    yield from runs_apart(catalogue.joins, catalogue.settings)


def refuse_if_unusable(catalogue: Catalogue) -> None:
    """Stop at the first fault, or at no records."""
    for fault in faults_in(catalogue):
        raise LakbError(fault.message)
    if not catalogue.runs:
        lines = [f"{name}: {reason}" for name, reason in catalogue.reasons.items()]
        for tally in catalogue.tallies:
            if tally.rejected:
                lines.append("{}, line {}: {}".format(tally.file, *min(tally.rejected)))
                continue
            left_out = ", ".join(f"{rows:,} {reason}" for reason, rows in tally.left_out.items())
            but = f" but those left out ({left_out})" if left_out else ""
            lines.append(f"{tally.file}: {tally.format}, with no rows{but}.")
        raise LakbError("\n".join(["The sources hold no records in a format that lakb reads.", *lines[:10]]))


def _staged(
    reader: Reader, files: Sequence[SourceFile], *arguments: Any
) -> tuple[Staged, pl.DataFrame] | Fault:
    try:
        return stage(reader, files, *arguments)
    except LakbError as error:
        return Fault(str(error), [file.name for file in files])


def _claims(
    files: Sequence[SourceFile], settings: Settings, faults: list[Fault]
) -> Iterator[tuple[Reader, list[SourceFile]]]:
    """Each group of files with its reader. A file that has a column map is read by that alone."""
    mapped = {file for file in files if maps_for(file, settings)}
    for name in FORMATS:
        if files:
            reader = import_module(f"lakb.sources.{name}").READER
            offered = [file for file in files if name == "plain" or file not in mapped]
            groups, refused = _claim(reader, offered, settings, faults)
            yield from ((reader, group) for group in groups)
            taken = {file for group in (*groups, refused) for file in group}
            files = [file for file in files if file not in taken]


def _claim(
    reader: Reader, files: list[SourceFile], settings: Settings, faults: list[Fault]
) -> tuple[list[list[SourceFile]], list[SourceFile]]:
    """The reader's groups, and the files of the folders that make it raise, for each of which a fault is added."""
    try:
        return reader.claim(files, settings), []
    except LakbError:
        refused = []
        for folder in by_folder(files):
            try:
                reader.claim(folder, settings)
            except LakbError as error:
                faults.append(Fault(str(error), [file.name for file in folder]))
                refused += folder
        at_fault = set(refused)
        return reader.claim([file for file in files if file not in at_fault], settings), refused


def _key(*state: object) -> str:
    return STAGED + key_of(*state)
