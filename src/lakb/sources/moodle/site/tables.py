"""The tables and columns that lakb reads, under Moodle's names. No password or free text is among them."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from lakb.records import TIME

LOG, HISTORY = "logstore_standard_log", "grade_grades_history"
DELETED = 3
"""The `action` in the history when a grade was deleted, as all of a student's are when they are unenrolled."""
_COLUMNS = {
    "course": "id category shortname fullname startdate enddate",
    "course_modules": "id course module instance visible deletioninprogress",
    "modules": "id name",
    "user": "id username idnumber firstname lastname email institution department suspended deleted timemodified",
    "enrol": "id courseid",
    "user_enrolments": "id enrolid userid status timestart timeend timecreated timemodified",
    "context": "id contextlevel instanceid",
    "role": "id archetype",
    "role_assignments": "id roleid contextid userid",
    "groups": "id courseid name",
    "groups_members": "id groupid userid",
    "assign": "id course duedate teamsubmission",
    "assign_submission": "id assignment userid groupid status timemodified",
    "assign_user_flags": "id assignment userid extensionduedate",
    "assign_overrides": "id assignid userid groupid sortorder duedate",
    "quiz": "id course timeclose",
    "quiz_attempts": "id quiz userid state preview timefinish",
    "quiz_overrides": "id quiz userid groupid timeclose",
    "forum": "id course type",
    "forum_discussions": "id course",
    "forum_posts": "id discussion parent userid created deleted privatereplyto",
    "scale": "id scale",
    "grade_categories": "id courseid parent aggregation keephigh droplow aggregateonlygraded",
    "grade_items": "id courseid categoryid itemname itemtype itemmodule iteminstance itemnumber calculation "
    "gradetype grademin grademax gradepass scaleid aggregationcoef aggregationcoef2 weightoverride sortorder",
    "grade_grades": "id itemid userid finalgrade rawgrademin rawgrademax overridden excluded timemodified",
    HISTORY: "id action itemid userid finalgrade rawgrademin rawgrademax overridden excluded timemodified",
    LOG: "id eventname userid relateduserid realuserid objectid courseid contextlevel contextinstanceid "
    "anonymous origin timecreated",
}
_DERIVED = {
    "module_names": "id name",
    "team_groups": "assignment groupid",
}
"""Not Moodle's tables: each course module's name, and which groups are the teams of an assignment."""
_TEXTS = (
    "shortname fullname name username idnumber firstname lastname email institution department archetype "
    "state type scale itemname itemtype itemmodule calculation eventname origin assign_submission.status"
)
_DECIMALS = "grademin grademax gradepass aggregationcoef aggregationcoef2 finalgrade rawgrademin rawgrademax"


def _type(table: str, column: str) -> pl.DataType:
    if {column, f"{table}.{column}"} & set(_TEXTS.split()):
        return pl.String()
    return pl.Float64() if column in _DECIMALS.split() else pl.Int64()


SCHEMAS = {
    table: pl.Schema({column: _type(table, column) for column in columns.split()})
    for table, columns in (_COLUMNS | _DERIVED).items()
}
IN_DATABASE = tuple(_COLUMNS)
LAST_SECOND = 7_000_000_000
"""A later time, past the year 2190, is damaged."""


@dataclass(frozen=True)
class Site:
    """Some courses' rows of each table but the log."""

    tables: Mapping[str, pl.DataFrame]
    zone: str

    def __getitem__(self, table: str) -> pl.DataFrame:
        return self.tables[table] if table in self.tables else SCHEMAS[table].to_frame()

    def day(self, seconds: str | pl.Expr) -> pl.Expr:
        """The local date of a time in Unix seconds."""
        return time(seconds).dt.convert_time_zone(self.zone).dt.date()


def time(seconds: str | pl.Expr) -> pl.Expr:
    """A time in Unix seconds, of which Moodle writes 0 for none."""
    seconds = pl.col(seconds) if isinstance(seconds, str) else seconds
    return (pl.when(seconds.is_between(1, LAST_SECOND)).then(seconds) * 1_000_000).cast(TIME)


PERSON = pl.col("userid").cast(pl.String).alias("person")
