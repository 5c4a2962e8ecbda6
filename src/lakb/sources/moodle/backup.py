"""A course backup (.mbz): a gzipped tar or a zip of XML files, read as the tables from which it was made."""

import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import IO, NamedTuple, cast

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources import archives
from lakb.sources.files import BACKUP_INDEX, SourceFile
from lakb.sources.moodle.log_table import MODULE_LEVEL
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.people import COURSE_LEVEL
from lakb.sources.moodle.site.records import course_records, user_records
from lakb.sources.moodle.site.tables import HISTORY, LOG, SCHEMAS, Site
from lakb.sources.moodle.xml_rows import Row, xml_rows
from lakb.sources.reader import Batch, Tally
from lakb.sources.recognised import KEPT

NAME = "backup"
NULL = "$@NULL@$"
BATCH_ROWS = 50_000


class Element(NamedTuple):
    """Where a table's rows are in a backup."""

    file: str
    """The XML file's path. `*` is the folder of any activity."""
    path: str
    sources: Mapping[str, str] = {}
    """Where each column is that the XML calls something else. `cmid` is the activity's id."""


_IN_ASSIGN, _IN_QUIZ, _IN_FORUM = "*/assign.xml", "*/quiz.xml", "*/forum.xml"
_LOG_ROW = "subplugin_logstore_standard_logstore/logstore_standard_log"
_COURSE = ("id", "shortname", "fullname", "startdate", "enddate")
# A module's instance is given the module's id throughout, which saves reading every kind of module's file.
ELEMENTS = {
    "course": [
        Element(
            BACKUP_INDEX, "moodle_backup/information", {name: f"original_course_{name}" for name in _COURSE}
        )
    ],
    "module_names": [Element(BACKUP_INDEX, "activities/activity", {"id": "moduleid", "name": "title"})],
    "modules": [Element("*/module.xml", "/module", {"name": "modulename"})],
    "course_modules": [Element("*/module.xml", "/module", {"module": "id", "instance": "id"})],
    "user": [Element("users.xml", "users/user")],
    "enrol": [Element("course/enrolments.xml", "enrols/enrol")],
    "user_enrolments": [Element("course/enrolments.xml", "user_enrolments/enrolment", {"enrolid": "owner"})],
    "role": [Element("roles.xml", "roles_definition/role")],
    "role_assignments": [Element("course/roles.xml", "role_assignments/assignment")],
    "groups": [Element("groups.xml", "groups/group")],
    "groups_members": [Element("groups.xml", "group_members/group_member", {"groupid": "owner"})],
    "groupings": [Element("groups.xml", "groupings/grouping")],
    "groupings_groups": [Element("groups.xml", "grouping_groups/grouping_group", {"groupingid": "owner"})],
    "assign": [Element(_IN_ASSIGN, "activity/assign", {"id": "cmid"})],
    "assign_submission": [Element(_IN_ASSIGN, "submissions/submission", {"assignment": "cmid"})],
    "assign_user_flags": [Element(_IN_ASSIGN, "userflags/userflag", {"assignment": "cmid"})],
    "assign_overrides": [Element(_IN_ASSIGN, "overrides/override", {"assignid": "cmid"})],
    "quiz": [Element(_IN_QUIZ, "activity/quiz", {"id": "cmid"})],
    "quiz_attempts": [Element(_IN_QUIZ, "attempts/attempt", {"quiz": "cmid"})],
    "quiz_overrides": [Element(_IN_QUIZ, "overrides/override", {"quiz": "cmid"})],
    "forum": [Element(_IN_FORUM, "activity/forum", {"id": "cmid"})],
    "forum_discussions": [Element(_IN_FORUM, "discussions/discussion")],
    "forum_posts": [Element(_IN_FORUM, "posts/post", {"discussion": "owner"})],
    "scale": [Element("scales.xml", "scales_definition/scale")],
    "grade_categories": [Element("gradebook.xml", "grade_categories/grade_category")],
    "grade_items": [
        Element("gradebook.xml", "grade_items/grade_item"),
        Element("*/grades.xml", "grade_items/grade_item", {"iteminstance": "cmid"}),
    ],
    "grade_grades": [
        Element(file, "grade_grades/grade_grade", {"itemid": "owner"})
        for file in ("gradebook.xml", "*/grades.xml")
    ],
    HISTORY: [
        Element(file, "grade_grades/grade_grade") for file in ("grade_history.xml", "*/grade_history.xml")
    ],
    LOG: [
        Element("course/logstores.xml", _LOG_ROW),
        Element("*/logstores.xml", _LOG_ROW, {"contextinstanceid": "cmid"}),
    ],
}
_OUTLINE = ELEMENTS.keys() - {LOG, HISTORY, "grade_grades"}
_SCHEMAS = SCHEMAS | {
    "assign": pl.Schema(SCHEMAS["assign"] | {"teamsubmissiongroupingid": pl.Int64()}),
    "role_assignments": pl.Schema(SCHEMAS["role_assignments"] | {"timemodified": pl.Int64()}),
    "groupings": pl.Schema({"id": pl.Int64()}),
    "groupings_groups": pl.Schema({"groupingid": pl.Int64(), "groupid": pl.Int64()}),
}
"""With the columns and tables that stand in for those that a backup lacks."""


def recognise(file: SourceFile) -> bool:
    if file.head[257:262] == b"ustar":
        return file.head.startswith(b".ARCHIVE_INDEX") or file.name.lower().endswith(".mbz")
    return file.is_zipped_backup


def course(file: SourceFile) -> Row:
    """The course's `id`, `shortname` and `fullname`, and how many `users` the backup has."""
    if KEPT not in file.learned:
        tables = _tables(file, ["course", "user"])
        row = tables["course"].select("id", "shortname", "fullname", users=len(tables["user"]))
        file.learned[KEPT] = row.cast(pl.String).row(0, named=True)
    return file.learned[KEPT]


def outline(file: SourceFile, settings: Settings) -> Outline:
    """How the course is set up, for the readers of its downloads."""
    if "outline" not in file.learned:
        tables = _tables(file, _OUTLINE)
        file.learned["outline"] = Outline(Site(_completed(tables), settings.timezone))
    return file.learned["outline"]


def read(file: SourceFile, run: str | None, settings: Settings, tally: Tally) -> Iterator[Batch]:
    """A backup's records. `run` is that of the downloads with which it belongs, if there are any."""
    # A teacher's backup can have a log, which is most of its XML and of no use without the users.
    tables = _completed(_tables(file, _OUTLINE if run and course(file)["users"] == "0" else ELEMENTS))
    if run:
        tables["course"] = tables["course"].with_columns(shortname=pl.lit(run))
    found = Outline(Site(tables, settings.timezone))
    if not (run or found.has_users):
        tally.notes.append(
            "This backup has no users. Put it in one folder with the course's log and gradebook."
        )
        return
    tally.format += " with users" * found.has_users
    yield from course_records(found)
    tally.read += len(found.assessments)
    if found.has_users:
        log = tables.pop(LOG)
        if log.is_empty() and not run:
            tally.notes.append('This backup has no log. Make it again with "Include course logs".')
        yield from user_records(found, lambda columns: [(log, tally)], tally)


def _completed(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Add what a backup leaves unsaid because it is of one course."""
    id_ = tables["course"]["id"].item()
    tables = {
        table: rows.with_columns(
            pl.lit(id_, pl.Int64).alias(name) for name in ("course", "courseid", "contextid") if name in rows
        )
        for table, rows in tables.items()
    }
    tables["context"] = pl.DataFrame({"id": [id_], "contextlevel": [COURSE_LEVEL], "instanceid": [id_]})
    # A backup does not say when an enrolment was made, but a role is given at the same time.
    roles = tables["role_assignments"].group_by("userid").agg(timecreated=pl.min("timemodified"))
    tables["user_enrolments"] = (
        tables["user_enrolments"].drop("timecreated").join(roles, on="userid", how="left")
    )
    # A label's name is the start of its text.
    labels = tables["modules"].filter(name="label")
    tables["module_names"] = tables["module_names"].join(labels, on="id", how="anti")
    if tables["user"].is_empty():
        tables["team_groups"] = _team_groups(tables)
    if LOG in tables:
        in_module = pl.col("contextinstanceid").is_not_null()
        tables[LOG] = tables[LOG].with_columns(
            contextlevel=pl.when(in_module).then(MODULE_LEVEL).otherwise(COURSE_LEVEL)
        )
    return tables


def _team_groups(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """A team assignment's teams are the groups of its grouping, or all groups if it has none."""
    everyone = tables["groups"].select(groupingid=pl.lit(0, pl.Int64), groupid="id")
    assignments = (
        tables["assign"]
        .filter(teamsubmission=1)
        .select(assignment="id", groupingid="teamsubmissiongroupingid")
    )
    return assignments.join(pl.concat([everyone, tables["groupings_groups"]]), on="groupingid").drop(
        "groupingid"
    )


def _tables(file: SourceFile, wanted: Collection[str]) -> dict[str, pl.DataFrame]:
    by_file: dict[str, dict[str, list[tuple[str, list[str]]]]] = defaultdict(lambda: defaultdict(list))
    for table in wanted:
        for element in ELEMENTS[table]:
            sources = [element.sources.get(column, column) for column in _SCHEMAS[table]]
            by_file[element.file][element.path].append((table, sources))
    frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
    pending: dict[str, list[list[str | None]]] = {table: [] for table in wanted}
    for name, stream in _members(file):
        activity = re.fullmatch(r"activities/\w+_(\d+)(/\w+\.xml)", name)
        if not (paths := by_file.get(f"*{activity[2]}" if activity else name)):
            continue
        children = {path: {child for _, sources in uses for child in sources} for path, uses in paths.items()}
        for path, row in xml_rows(stream, f"{file.name}/{name}", children):
            row["cmid"] = activity[1] if activity else ""
            for table, sources in paths[path]:
                pending[table].append([None if (text := row.get(each)) == NULL else text for each in sources])
                if len(pending[table]) == BATCH_ROWS:
                    frames[table].append(_typed(table, pending[table]))
                    pending[table] = []
    tables = {table: pl.concat([*frames[table], _typed(table, rows)]) for table, rows in pending.items()}
    if len(tables["course"].drop_nulls(["id", "shortname"])) != 1 or len(tables["course"]) > 1:
        raise LakbError(f"{file.name} has no {BACKUP_INDEX} that names its course. Make the backup again.")
    return tables


def _typed(table: str, rows: list[list[str | None]]) -> pl.DataFrame:
    if not rows:
        return _SCHEMAS[table].to_frame()
    texts = pl.DataFrame(rows, dict.fromkeys(_SCHEMAS[table], pl.String), orient="row")
    return texts.cast(_SCHEMAS[table], strict=False)


def _members(file: SourceFile) -> Iterator[tuple[str, IO[bytes]]]:
    """Each XML file in the archive, as a stream. The stored files are skipped."""
    with archives.unpacking(file.name):
        yield from _zip_members(file) if file.is_zipped_backup else _tar_members(file)


def _tar_members(file: SourceFile) -> Iterator[tuple[str, IO[bytes]]]:
    with file.open() as whole, tarfile.open(fileobj=whole, mode="r|") as archive:
        for member in archive:
            # A sparse file could stand for any number of bytes.
            if member.name.endswith(".xml") and member.isreg() and not member.issparse():
                extract = cast(archives.Opener, partial(archive.extractfile, member))
                with archives.guarded(extract, file.name, member.size) as stream:
                    yield member.name.removeprefix("./"), stream


def _zip_members(file: SourceFile) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(file.path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".xml")]
        archives.check_members(members, file.name, archives.allowance(file.path.stat().st_size))
        for member in members:
            with archives.guarded(partial(archive.open, member), file.name, member.file_size) as stream:
                yield member.filename, stream
