"""Name the run of files that do not state one, and keep that name from one build to the next."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakb.sources.files import SourceFile, folder_parts, locate
from lakb.sources.table import Table

TIME_STAMP = re.compile(r"\d{8}[-_]\d{4}")
"""The time of a download in its file's name, as in `logs_ALG_20250914-1030`."""


@dataclass(frozen=True)
class LastBuild:
    """What the last build read, and what it called its runs."""

    sources: Sequence[Path] = ()
    """The files and folders that it was given."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The digest of each file that it read, by the file's name in messages."""
    runs: Collection[str] = ()


def name_runs(
    files: Sequence[SourceFile],
    same_course: Callable[[SourceFile, SourceFile], bool],
    name: Callable[[SourceFile], str] = lambda file: file.stem,
) -> dict[SourceFile, str]:
    """Each file's run: the folder's name if all are of one course, else that of its course's first file."""
    firsts: list[SourceFile] = []
    course = {}
    for file in files:
        course[file] = next((first for first in firsts if same_course(first, file)), file)
        if course[file] is file:
            firsts.append(file)
    if len(firsts) == 1:
        return dict.fromkeys(files, firsts[0].place or name(firsts[0]))
    names = [name(first) for first in firsts]
    return {
        file: name(first) if names.count(name(first)) == 1 else first.name for file, first in course.items()
    }


def keep_run_names(files: Sequence[SourceFile], last: LastBuild, renamed: Mapping[str, str]) -> None:
    """Give each run that is named after its folder or file the name that it had in the `last` build.

    The default name depends on what else is among the sources, and contacts are logged under the old one.
    `renamed` is `reading.runs`, which was applied to the last build's names.
    """
    courses: dict[str, list[SourceFile]] = defaultdict(list)
    for file in files:
        if "run" in file.learned:
            courses[file.learned["run"]].append(file)
    places = set(locate(last.files, last.sources))
    known = {*places, *last.files.values()}
    folders = {place.rpartition("/")[0] for place in places}
    stamped = {TIME_STAMP.sub("", name): name for name in (*last.runs, *renamed) if TIME_STAMP.search(name)}
    claimants: dict[str, dict[str, int]] = defaultdict(dict)
    for default, own in courses.items():
        same_file = any(file.digest in known or file.location in known for file in own)
        same_folder = any(file.location.rpartition("/")[0] in folders for file in own)
        earlier_download = stamped.get(TIME_STAMP.sub("", default), default)
        for name in {default, earlier_download, *(name for file in own for name in _possible_names(file))}:
            if (same_file or same_folder) and renamed.get(name, name) in last.runs:
                claimants[name][default] = 2 * same_file + same_folder
    kept: dict[str, str] = {}
    # "2024/Algebra" is settled before "Algebra", which both years' folders could have been called.
    for name in sorted(claimants, key=lambda name: (len(claimants[name]), -len(name), name)):
        evidence = {default: weight for default, weight in claimants[name].items() if default not in kept}
        best = [default for default, weight in evidence.items() if weight == max(evidence.values())]
        if len(best) == 1 or name in best:
            kept[name if name in best else best[0]] = name
    taken = set(kept.values())
    for default, own in courses.items():
        for file in own:
            file.learned["run"] = kept.get(default, own[0].name if default in taken else default)


def _possible_names(file: SourceFile) -> list[str]:
    """What its run may have been called among other sources. A reader may know a better `name alone` than its stem."""
    parts = folder_parts(file.location.rpartition("/")[0])
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return [file.learned.get("name alone", file.stem), file.name, *endings]


def by_folder(files: Sequence[SourceFile]) -> list[list[SourceFile]]:
    folders: dict[str, list[SourceFile]] = {}
    for file in files:
        folders.setdefault(file.folder, []).append(file)
    return list(folders.values())


def same_gradebook(one: Table, other: Table, columns: Callable[[Table], Sequence[int]]) -> bool:
    """Whether two gradebooks share most of their items, and half of the people in these `columns`."""
    items = [set(table.folded) for table in (one, other)]
    people = [
        {tuple(row[at] for at in columns(table)) for row in table.sample[2:] or table.sample}
        for table in (one, other)
    ]
    return len(items[0] & items[1]) > 0.8 * min(map(len, items)) and len(people[0] & people[1]) >= 0.5 * min(
        map(len, people)
    )
