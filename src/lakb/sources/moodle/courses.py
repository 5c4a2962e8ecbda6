"""Decide which downloads and backups are of one course, and what its run is called."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.aliases import read_aliases
from lakb.sources.files import SourceFile
from lakb.sources.moodle import backup, dump, gradebook, log, participants
from lakb.sources.moodle.log_table import LoggedCourse
from lakb.sources.naming import by_folder, name_runs, same_gradebook
from lakb.sources.table import Table

Downloads = dict[SourceFile, tuple[ModuleType, Table]]
LOGS = (log, dump)


@dataclass
class Course:
    """One course's files."""

    run: str
    logged: LoggedCourse | None = None
    """The course in a site-wide log, which names the run. Otherwise the folder or a file does."""
    downloads: Downloads = field(default_factory=dict)
    backups: list[SourceFile] = field(default_factory=list)

    @property
    def has_log(self) -> bool:
        return bool(self.logged) or any(kind in LOGS for kind, _ in self.downloads.values())

    @property
    def id(self) -> str | None:
        """Moodle's id for the course, if a file shows it."""
        logs = (kind.course(table)[0] for kind, table in self.downloads.values() if kind in LOGS)
        return (
            self.logged.id
            if self.logged
            else next(filter(None, [*logs, *map(_id_in_name, self.downloads)]), None)
        )


def courses_of(downloads: Downloads, backups: Sequence[SourceFile], settings: Settings) -> list[Course]:
    """The courses that have downloads, each with the backups that belong to it."""
    courses = [
        course
        for folder in by_folder(list(downloads))
        for course in _in_folder({file: downloads[file] for file in folder}, backups, settings)
    ]
    if backups and courses:
        _place_backups(backups, courses)
    return courses


def _place_backups(backups: Sequence[SourceFile], courses: Sequence[Course]) -> None:
    """Give each backup to the course with the best evidence, among those that share its id, folder or name."""
    index: dict[tuple[str, str | None], set[int]] = defaultdict(set)
    for at, course in enumerate(courses):
        index["id", course.id].add(at)
        for file in course.downloads:
            index["folder", file.folder].add(at)
            for name in _short_names(file):
                index["name", name].add(at)
    for file in backups:
        own = backup.course(file)
        near = index["id", own["id"]] | index["folder", file.folder] | index["name", own["shortname"]]
        candidates = [courses[at] for at in near]
        evidence = [_evidence(file, course) for course in candidates]
        if any(best := max(evidence, default=(False, False))) and evidence.count(best) == 1:
            candidates[evidence.index(best)].backups.append(file)


def _evidence(file: SourceFile, course: Course) -> tuple[bool, bool]:
    """Whether a backup names the same course as some downloads do, and whether it lies beside them."""
    own = backup.course(file)
    if course.id not in (None, own["id"]):
        return False, False
    beside = any(other.folder == file.folder for other in course.downloads)
    titles = {kind.course(table)[1] for kind, table in course.downloads.values() if kind in LOGS} - {None}
    # Two sites' courses can have one id.
    same_id = course.id is not None and (beside or not titles or own["fullname"] in titles)
    return same_id or any(own["shortname"] in _short_names(other) for other in course.downloads), beside


def _in_folder(found: Downloads, backups: Sequence[SourceFile], settings: Settings) -> list[Course]:
    """The logs tell how many courses a folder holds; failing those, the gradebooks do."""

    def same_course(one: SourceFile, other: SourceFile) -> bool:
        (kind, first), (other_kind, second) = found[one], found[other]
        if kind is other_kind is gradebook:
            return same_gradebook(first, second, participants.name_columns)
        if kind in LOGS or other_kind in LOGS:
            facts = zip(kind.course(first), other_kind.course(second), strict=True)
            return all(a == b for a, b in facts if a and b)
        return True

    logs = [file for file, (kind, _) in found.items() if kind in LOGS]
    gradebooks = [file for file, (kind, _) in found.items() if kind is gradebook]
    runs = name_runs(logs or gradebooks or list(found), same_course)
    courses = {run: Course(run) for run in sorted(set(runs.values()))}
    others = [file for file in found if file not in runs]
    for file, run in runs.items():
        courses[run].downloads[file] = found[file]
    if logs and (others or backups):
        logged = [kind.all_courses(table) for kind, table in map(found.__getitem__, logs)]
        if all(len(some) > 1 for some in logged):
            site = [Course(one.run, one) for one in {one.id: one for some in logged for one in some}.values()]
            for file in others:
                _course_in_site(file, others, site, settings).downloads[file] = found[file]
            return [
                *site,
                *(Course(run, LoggedCourse("", run), one.downloads) for run, one in courses.items()),
            ]
    for file in others:
        if len(courses) > 1:
            raise _unplaced(file, list(courses))
        next(iter(courses.values())).downloads[file] = found[file]
    return list(courses.values())


def _course_in_site(
    file: SourceFile, beside: Sequence[SourceFile], site: Sequence[Course], settings: Settings
) -> Course:
    """Which course of a site-wide log a download is of: by its name, its neighbours' names, or the aliases."""
    logged = [course.logged for course in site if course.logged]

    def named_by(files: Sequence[SourceFile]) -> list[int]:
        return [
            any(_id_in_name(f) == one.id or one.short_name in _short_names(f) for f in files)
            for one in logged
        ]

    aliased = set(read_aliases(settings).values())
    for votes in (named_by([file]), named_by(beside), [len(one.users & aliased) for one in logged]):
        if (best := max(votes)) and votes.count(best) == 1:
            return site[votes.index(best)]
    raise _unplaced(file, [course.run for course in site])


def _id_in_name(file: SourceFile) -> str | None:
    found = participants.FILE_NAME.search(file.stem)
    return found[1] if found else None


def _short_names(file: SourceFile) -> set[str]:
    """The short names of the courses whose gradebook or log Moodle would give this file's name."""
    stem, prefix = file.stem, "logs_"
    names = {stem[: end.start()] for end in re.finditer(r" \w+(-\d|$)", stem)}
    if stem.startswith(prefix):
        names |= {stem[len(prefix) : end.start()] for end in re.finditer(r"_\d", stem)}
    return names - {""}


def _unplaced(file: SourceFile, runs: Sequence[str]) -> LakbError:
    return LakbError(
        f"{file.name} lies among the downloads of several courses ({', '.join(runs[:3])}), and does "
        "not say to which it belongs. Put each course's files in a folder of their own."
    )
