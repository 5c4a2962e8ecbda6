"""Decide which downloads and backups are of one course, and what its run is called."""

import re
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
    ids = [course.id for course in courses] if backups else []
    for file in backups if courses else ():
        evidence = [_evidence(file, course, id_) for course, id_ in zip(courses, ids, strict=True)]
        if any(best := max(evidence)) and evidence.count(best) == 1:
            courses[evidence.index(best)].backups.append(file)
    return courses


def _evidence(file: SourceFile, course: Course, id_: str | None) -> tuple[bool, bool]:
    """Whether a backup names the same course as some downloads do, and whether it lies beside them."""
    own = backup.course(file)
    if id_ not in (None, own["id"]):
        return False, False
    beside = any(other.folder == file.folder for other in course.downloads)
    titles = {kind.course(table)[1] for kind, table in course.downloads.values() if kind in LOGS} - {None}
    # Two sites' courses can have one id.
    same_id = id_ is not None and (beside or not titles or own["fullname"] in titles)
    return same_id or any(_is_named_after(other, own["shortname"]) for other in course.downloads), beside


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
            any(_id_in_name(f) == one.id or _is_named_after(f, one.short_name) for f in files)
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


def _is_named_after(file: SourceFile, short_name: str | None) -> bool:
    """Whether this is a gradebook or a log under the name that Moodle gives those of this course."""
    return bool(
        short_name
        and re.match(rf"{re.escape(short_name)} \w+(-\d|$)|logs_{re.escape(short_name)}_\d", file.stem)
    )


def _unplaced(file: SourceFile, runs: Sequence[str]) -> LakbError:
    return LakbError(
        f"{file.name} lies among the downloads of several courses ({', '.join(runs[:3])}), and does "
        "not say to which it belongs. Put each course's files in a folder of their own."
    )
