"""Find Moodle's tables on a server, check the grants, and select the chosen courses' rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.settings.moodle import Moodle
from lakb.sources.moodle.database.server import MySQL, Server
from lakb.sources.moodle.log_table import FRONT_PAGE
from lakb.sources.moodle.site.people import COURSE_LEVEL
from lakb.sources.moodle.site.tables import DELETED, HISTORY, IN_DATABASE, LOG, SCHEMAS
from lakb.sources.table import is_called

PAGE_ROWS = 200_000
NAMES = SCHEMAS["module_names"]
CATEGORIES = pl.Schema({"id": pl.Int64(), "name": pl.String(), "idnumber": pl.String(), "path": pl.String()})
LANDMARKS = (LOG, "user_enrolments", "course_modules", "grade_grades")
"""Tables by which Moodle's prefix is found."""

_ASSIGNMENTS = "SELECT id FROM {assign} WHERE course {courses}"
_QUIZZES = "SELECT id FROM {quiz} WHERE course {courses}"
_ITEMS = "SELECT id FROM {grade_items} WHERE itemtype <> 'category' AND courseid {courses}"
_CONTEXTS = f"contextlevel = {COURSE_LEVEL} AND instanceid {{courses}}"
CONDITIONS = {
    "course": "id {courses}",
    **dict.fromkeys(("course_modules", "assign", "quiz", "forum", "forum_discussions"), "course {courses}"),
    **dict.fromkeys(("enrol", "groups", "grade_categories", "grade_items"), "courseid {courses}"),
    "user_enrolments": "enrolid IN (SELECT id FROM {enrol} WHERE courseid {courses})",
    "context": _CONTEXTS,
    "role_assignments": f"contextid IN (SELECT id FROM {{context}} WHERE {_CONTEXTS})",
    "groups_members": "groupid IN (SELECT id FROM {groups} WHERE courseid {courses})",
    "assign_submission": f"status = 'submitted' AND assignment IN ({_ASSIGNMENTS})",
    "assign_user_flags": f"extensionduedate > 0 AND assignment IN ({_ASSIGNMENTS})",
    "assign_overrides": f"assignid IN ({_ASSIGNMENTS})",
    **dict.fromkeys(("quiz_attempts", "quiz_overrides"), f"quiz IN ({_QUIZZES})"),
    "forum_posts": "discussion IN (SELECT id FROM {forum_discussions} WHERE course {courses})",
    "grade_grades": f"(finalgrade IS NOT NULL OR excluded > 0) AND itemid IN ({_ITEMS})",
    # A total changes with every mark, and is needed only as it was when it was deleted.
    HISTORY: f"itemid IN ({_ITEMS}) AND (action = {DELETED} OR "
    f"(finalgrade IS NOT NULL AND itemid IN ({_ITEMS} AND itemtype <> 'course')))",
    # Moodle's own reports hide who gave anonymous feedback.
    LOG: "anonymous = 0 AND courseid {courses}",
}
"""Which rows of a table concern the chosen courses. The other tables are read whole."""

Courses = Collection[int] | None
"""The ids of the chosen courses, or None for all."""


@dataclass(frozen=True)
class Database:
    """Moodle's tables on a server."""

    server: Server
    schema: str
    prefix: str

    @classmethod
    def find(cls, server: Server, settings: Moodle) -> "Database":
        """The tables with the prefix of the settings, or with the only one there is, if they may be read."""
        found = Counter(
            (schema, name.removesuffix(table))
            for schema, name in server.tables()
            for table in LANDMARKS
            if re.fullmatch(rf"\w*{table}", name) and settings.prefix in (None, name.removesuffix(table))
        )
        best = sorted(place for place, count in found.items() if count == max(found.values()))
        if len(best) > 1:
            listed = ", ".join(f"{prefix!r} in {schema}" for schema, prefix in best)
            raise LakbError(f"The database has Moodle's tables more than once ({listed}). Set moodle.prefix.")
        if not best and not isinstance(server, MySQL):
            prefix = "" if settings.prefix is None else f" with the prefix {settings.prefix!r}"
            raise LakbError(
                f"The database has no tables of Moodle's{prefix}. Check its name, and moodle.prefix."
            )
        # MySQL shows a role only the tables that it may read.
        usual = (getattr(server, "database", ""), "mdl_" if settings.prefix is None else settings.prefix)
        database = cls(server, *(best[0] if best else usual))
        database._check_grants(settings)
        return database

    def chosen_courses(self, settings: Moodle) -> Courses:
        """The courses that the settings name, and those in the categories that they name or below them."""
        if not (settings.courses or settings.categories):
            return None
        courses = self.table("course", None)
        chosen = _matching(courses.select("id", "shortname"), settings.courses, "courses")
        if settings.categories:
            categories = pl.concat(self.pages("course_categories", CATEGORIES, "TRUE"))
            named = _matching(categories.drop("path"), settings.categories, "categories")
            below = [
                id_
                for id_, path in categories["id", "path"].iter_rows()
                if named & set(map(int, re.findall(r"\d+", path or "")))
            ]
            chosen |= set(courses.filter(pl.col("category").is_in([*named, *below]))["id"])
        if not chosen:
            raise LakbError("The categories in moodle.categories have no courses.")
        return sorted(chosen)

    def tables(self, courses: Courses) -> dict[str, pl.DataFrame]:
        """Every table but the log and the grade history, as they are at one moment."""
        readable = [
            (id_, name)
            for id_, name in self.table("modules", None).iter_rows()
            # A label's name is the start of its text.
            if re.fullmatch(r"\w+", name or "") and name != "label" and self._can_read(name, NAMES)
        ]
        for statement in self.server.snapshot:
            self.server.rows(statement)
        tables = {table: self.table(table, courses) for table in IN_DATABASE if table not in (LOG, HISTORY)}
        names = [NAMES.to_frame()]
        for id_, name in readable:
            condition = (
                f"id IN (SELECT instance FROM {{course_modules}} WHERE module = {id_} AND course {{courses}})"
            )
            instances = pl.concat(self.pages(name, NAMES, self._filled(condition, courses))).rename(
                {"id": "instance"}
            )
            names.append(
                tables["course_modules"]
                .filter(module=id_)
                .join(instances, on="instance")
                .select("id", "name")
            )
        self.server.rows("COMMIT")
        return tables | {"module_names": pl.concat(names).sort("id")}

    def table(self, table: str, courses: Courses) -> pl.DataFrame:
        return pl.concat(self.pages(table, SCHEMAS[table], self.condition(table, courses)))

    def condition(self, table: str, courses: Courses) -> str:
        return self._filled(CONDITIONS.get(table, "TRUE"), courses)

    def last_id(self, table: str) -> int:
        return self.server.rows(f"SELECT max(id) FROM {self._quoted(table)}")[0][0] or 0

    def pages(self, table: str, schema: pl.Schema, condition: str, after: int = 0) -> Iterator[pl.DataFrame]:
        """The rows with an id `after` this one, in order, and so few at a time that no statement runs long."""
        while True:
            query = f"{self._select(table, schema)} WHERE id > {after} AND {condition} ORDER BY id LIMIT {PAGE_ROWS}"
            page = self.server.frame(query, schema).sort("id")
            yield page
            if len(page) < PAGE_ROWS:
                return
            after = page["id"][-1]

    def _check_grants(self, settings: Moodle) -> None:
        needed: dict[str, list[str]] = {table: SCHEMAS[table].names() for table in IN_DATABASE}
        needed |= {table: [*needed[table], "name"] for table in ("assign", "quiz", "forum")}
        needed |= {"course_categories": CATEGORIES.names()} if settings.categories else {}
        if lacking := {
            table: columns for table, columns in needed.items() if not self._can_read(table, columns)
        }:
            raise LakbError(self._grants_message(lacking))

    def _grants_message(self, lacking: Mapping[str, list[str]]) -> str:
        role, mysql = self.server.grantee(), isinstance(self.server, MySQL)
        lines = (
            [] if mysql or self.schema == "public" else [f'GRANT USAGE ON SCHEMA "{self.schema}" TO {role};']
        )
        for table, columns in lacking.items():
            name = self._quoted(table).replace('"', "`" if mysql else '"')
            lines.append(f"GRANT SELECT ({', '.join(columns)}) ON {name} TO {role};")
        return "\n".join(
            [
                f"The role {role} may not read {len(lacking)} of the tables that lakb needs, or they are not there. "
                "Have the database's owner run:",
                *lines,
            ]
        )

    def _can_read(self, table: str, columns: Iterable[str]) -> bool:
        return self.server.can_run(f"{self._select(table, columns)} LIMIT 0")

    def _select(self, table: str, columns: Iterable[str]) -> str:
        return f"SELECT {', '.join(map(_identifier, columns))} FROM {self._quoted(table)}"

    def _quoted(self, table: str) -> str:
        return f"{_identifier(self.schema)}.{_identifier(self.prefix + table)}"

    def _filled(self, condition: str, courses: Courses) -> str:
        chosen = f"> {FRONT_PAGE}" if courses is None else f"IN ({', '.join(map(str, courses))})"
        return condition.format(courses=chosen, **{table: self._quoted(table) for table in IN_DATABASE})


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _matching(rows: pl.DataFrame, patterns: Iterable[str], setting: str) -> set[int]:
    """The ids, in the first column, of the rows in which some column matches one of the patterns."""
    names = [(row[0], str(name)) for row in rows.iter_rows() for name in row if name is not None]
    chosen: set[int] = set()
    for pattern in patterns:
        if not (found := {id_ for id_, name in names if is_called(name, pattern)}):
            raise LakbError(
                f"moodle.{setting}: the site has no {pattern!r}.{nearest(pattern, [name for _, name in names])}"
            )
        chosen |= found
    return chosen
