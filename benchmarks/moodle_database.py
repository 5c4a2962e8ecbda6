"""Time the reading of a Moodle database beside PostgreSQL's own COPY of its log.

    python benchmarks/moodle_database.py [--rows 10000000] [--courses 1000]

It starts a throwaway server and fills it with a synthetic site: 40 students and 8 marked assignments in each
course, and a log of Moodle's full width. COPY is run by psql into /dev/null. Each of lakb's steps runs in a
process of its own. CPU time includes the server's.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files
from lakb.sources.moodle.database import fetch
from lakb.sources.moodle.site.tables import IN_DATABASE, LOG, SCHEMAS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import databases
from moodle_site import day, frame

STUDENTS, ASSIGNMENTS, DAYS = 40, 8, 100
LOG_TABLE = f"""CREATE TABLE mdl_{LOG} (id bigint, eventname text, component text, action text, target text,
    objecttable text, objectid bigint, crud text, edulevel smallint, contextid bigint, contextlevel bigint,
    contextinstanceid bigint, userid bigint, courseid bigint, relateduserid bigint, anonymous smallint, other text,
    timecreated bigint, origin text, ip text, realuserid bigint)"""


def fill(table: str, count: int, **columns: object) -> str:
    """A statement that adds `count` rows. The `columns` are expressions of the row's number n, from 0."""
    blank = {name: "0" if dtype.is_numeric() else "NULL" for name, dtype in SCHEMAS[table].items()}
    values = blank | {"id": "n + 2"} | {name: str(value) for name, value in columns.items()}
    select = f"SELECT {', '.join(values.values())} FROM generate_series(0, {count - 1}) n"
    return f"INSERT INTO mdl_{table} ({', '.join(values)}) {select}"


def site(courses: int) -> list[str]:
    seats, works = courses * STUDENTS, courses * ASSIGNMENTS
    of_seat, of_work = f"n / {STUDENTS} + 2", f"n / {ASSIGNMENTS} + 2"
    work, student = f"n / {STUDENTS} + 2", f"n / {STUDENTS * ASSIGNMENTS} * {STUDENTS} + n % {STUDENTS} + 2"
    return [
        fill("course", courses, shortname="'C' || n", fullname="'Course ' || n", startdate=day(0)),
        fill("user", seats, username="'u' || n", firstname="'Learner'", lastname="'No' || n"),
        fill("enrol", courses, courseid="n + 2"),
        fill("context", courses, contextlevel=50, instanceid="n + 2"),
        fill("role", 1, archetype="'student'"),
        fill("user_enrolments", seats, enrolid=of_seat, userid="n + 2"),
        fill("role_assignments", seats, roleid=2, contextid=of_seat, userid="n + 2"),
        fill("modules", 1, name="'assign'"),
        fill("course_modules", works, course=of_work, module=2, instance="n + 2", visible=1),
        fill("assign", works, course=of_work, name="'Task ' || n", duedate=day(50)),
        fill("grade_categories", courses, courseid="n + 2", parent="NULL", aggregation=13),
        fill(
            "grade_items",
            works,
            courseid=of_work,
            categoryid=of_work,
            itemtype="'mod'",
            itemmodule="'assign'",
            iteminstance="n + 2",
            gradetype=1,
            grademax=10,
        ),
        fill(
            "grade_grades",
            works * STUDENTS,
            itemid=work,
            userid=student,
            finalgrade="n % 11",
            timemodified=day(60),
        ),
        fill(
            "assign_submission",
            works * STUDENTS,
            assignment=work,
            userid=student,
            status="'submitted'",
            timemodified=day(49),
        ),
        *(f"ALTER TABLE mdl_{LOG} ADD PRIMARY KEY (id)", "ANALYZE"),
    ]


def log_rows(first: int, last: int, rows: int, courses: int) -> str:
    seat = f"n * 7919 % {courses * STUDENTS}"
    module = f"{seat} / {STUDENTS} * {ASSIGNMENTS} + n / 3 % {ASSIGNMENTS} + 2"
    return rf"""INSERT INTO mdl_{LOG} SELECT n, '\mod_assign\event\course_module_viewed', 'mod_assign', 'viewed',
        'course_module', 'assign', n % 5000, 'r', 2, n % 90000, 70, {module},
        {seat} + 2, {seat} / {STUDENTS} + 2, NULL, 0, 'null', {day(0)} + n * {DAYS * 86_400} / {rows}, 'web',
        '192.0.2.' || n % 250, NULL FROM generate_series({first}::bigint, {last}) n"""


def nobody(ids: object) -> set[str]:
    return set()


def fetch_step(url: str, work: Path) -> None:
    fetch(url, work / "mirror", Settings(), nobody)


def records_step(url: str, work: Path) -> None:
    read_sources(find_files([work / "mirror"], work), Settings(), work / "cache")


def measured(step: Callable[[str, Path], None], url: str, work: Path) -> tuple[float, float, float]:
    start, cpu = time.perf_counter(), time.process_time()
    step(url, work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return time.perf_counter() - start, time.process_time() - cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--courses", type=int, default=1000)
    rows, courses = (options := parser.parse_args()).rows, options.courses
    os.environ["LAKB_SOURCE_PASSWORD"] = databases.PASSWORD
    with databases.postgresql() as server, tempfile.TemporaryDirectory() as folder:
        url, work = server.create("moodle"), Path(folder)
        postmaster = next(child for child in psutil.Process().children() if child.name() == "postgres")
        server.insert("moodle", {table: frame(table, []) for table in IN_DATABASE if table != LOG})
        server.run(
            "moodle", LOG_TABLE, log_rows(1, rows, rows, courses), *site(courses), "VACUUM", "CHECKPOINT"
        )
        try:
            fetch_step(url, work)
        except LakbError as refusal:
            server.run("moodle", *str(refusal).splitlines()[1:])

        def server_cpu() -> float:
            time.sleep(1)  # A session's time is counted once its process has ended.
            return sum(postmaster.cpu_times()[:4])

        def copy(columns: str) -> tuple[float, float, float]:
            psql = ["psql", "-X", "-h", "127.0.0.1", "-p", str(server.port), "-U", "postgres", "moodle", "-c"]
            start, cpu = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(
                [*psql, f"COPY mdl_{LOG} {columns} TO STDOUT"], stdout=subprocess.DEVNULL, check=True
            )
            return time.perf_counter() - start, sum(os.times()[2:4]) - cpu, 0

        def alone(step: Callable[[str, Path], None]) -> tuple[float, float, float]:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                return pool.submit(measured, step, url, work).result()

        def report(label: str, run: Callable[[], tuple[float, float, float]]) -> None:
            before = server_cpu()
            wall, cpu, peak = run()
            memory = f"{peak:.2f} GB" if peak else ""
            print(f"{label:38} {wall:7.1f} s {cpu + server_cpu() - before:7.1f} s CPU  {memory}", flush=True)

        report("COPY of the log", lambda: copy(""))
        report("COPY of the columns that lakb reads", lambda: copy(f"({', '.join(SCHEMAS[LOG])})"))
        report("First fetch, with all other tables", lambda: alone(fetch_step))
        report("From the mirror to records", lambda: alone(records_step))
        server.run("moodle", log_rows(rows + 1, rows + rows // DAYS, rows, courses))
        report(f"Fetch of one more day, {rows // DAYS:,} rows", lambda: alone(fetch_step))


if __name__ == "__main__":
    main()
