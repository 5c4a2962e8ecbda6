"""A small synthetic Moodle site, as the rows of its tables."""

from datetime import UTC, date, datetime

import polars as pl

from lakb.sources.moodle.site.tables import IN_DATABASE, LOG, SCHEMAS

START = datetime(2025, 9, 1, 12, tzinfo=UTC)
TEACHER, STUDENTS = 3, (11, 12, 13, 14)
LATER = date(2030, 1, 1)
NULLABLE = {
    "userid",
    "groupid",
    "parent",
    "categoryid",
    "finalgrade",
    "relateduserid",
    "realuserid",
    "scaleid",
}
VIEWED = r"\core\event\course_viewed"


def day(number):
    """Noon on a course day, in Unix seconds."""
    return int(START.timestamp()) + number * 86_400


def frame(table, rows):
    """Rows with only some columns. Ids count from 1, and other numbers are 0 unless Moodle leaves them null."""
    schema = SCHEMAS[table]
    if table in ("assign", "quiz", "forum"):
        schema = schema | {"name": pl.String()}
    blank = {name: None if dtype == pl.String or name in NULLABLE else 0 for name, dtype in schema.items()}
    return pl.DataFrame([blank | {"id": id_} | row for id_, row in enumerate(rows, 1)], schema)


def logged(user, number, event=VIEWED, course=2, **columns):
    return {
        "eventname": event,
        "userid": user,
        "courseid": course,
        "contextlevel": 50,
        "timecreated": day(number),
    } | columns


def item(id_, maximum, **columns):
    return {
        "id": id_,
        "courseid": 2,
        "categoryid": 1,
        "itemtype": "manual",
        "gradetype": 1,
        "grademax": maximum,
    } | columns


def mark(user, item, points, number=30, **columns):
    return {"itemid": item, "userid": user, "finalgrade": points, "timemodified": day(number)} | columns


def site(**more):
    """The course ALG, with an essay due on day 20 and a quiz that closes on day 25, and an empty course.

    Each keyword adds rows to the table of that name.
    """
    people = (TEACHER, *STUDENTS)
    tables = {
        "course": [
            {"id": 1, "shortname": "Site"},
            {
                "id": 2,
                "category": 1,
                "shortname": "ALG",
                "fullname": "Algebra",
                "startdate": day(0),
                "enddate": day(100),
            },
            {"id": 9, "category": 1, "shortname": "Template"},
        ],
        "user": [
            {
                "id": id_,
                "username": f"user{id_}",
                "firstname": "Learner",
                "lastname": f"No{id_}",
                "email": f"u{id_}@x.example",
            }
            for id_ in (*people, 99)
        ],
        "enrol": [{"courseid": 2}],
        "user_enrolments": [{"enrolid": 1, "userid": id_, "timecreated": day(-5)} for id_ in people],
        "context": [{"id": 20, "contextlevel": 50, "instanceid": 2}],
        "role": [{"id": 7, "archetype": "student"}, {"id": 5, "archetype": "teacher"}],
        "role_assignments": [
            {"roleid": 5 if id_ == TEACHER else 7, "contextid": 20, "userid": id_} for id_ in people
        ],
        "modules": [{"name": "assign"}, {"name": "quiz"}],
        "course_modules": [
            {"id": 30 + n, "course": 2, "module": n, "instance": 1, "visible": 1} for n in (1, 2)
        ],
        "assign": [{"course": 2, "name": "Essay", "duedate": day(20)}],
        "quiz": [{"course": 2, "name": "Week 1", "timeclose": day(25)}],
        "grade_categories": [{"courseid": 2, "aggregation": 13, "aggregateonlygraded": 1}],
        "grade_items": [
            item(1, 50, itemtype="course", categoryid=None, iteminstance=1, gradepass=20),
            item(2, 40, itemtype="mod", itemmodule="assign", iteminstance=1),
            item(3, 10, itemtype="mod", itemmodule="quiz", iteminstance=1),
        ],
        LOG: [logged(id_, number) for number in (1, 2) for id_ in STUDENTS],
    }
    more[LOG] = more.pop("log", [])
    return {table: frame(table, [*tables.get(table, ()), *more.get(table, ())]) for table in IN_DATABASE}
