"""Moodle's database on real PostgreSQL and MariaDB servers, read by a role with just the grants that lakb asks for."""

import gzip
import re
import subprocess
from contextlib import suppress
from itertools import count

import databases
import polars as pl
import pytest
from exports import catalogue
from moodle_site import LATER, STUDENTS, TEACHER, frame, logged, site
from moodle_truth import AS_OF, FINISHED, LIVE, ZONE, Truth
from programs import program

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.moodle import database, mirror
from lakb.sources.moodle.database import queries
from lakb.sources.moodle.database.server import MySQL, PostgreSQL
from lakb.sources.moodle.site.tables import IN_DATABASE, LOG

NUMBERS = count()


@pytest.fixture(scope="module")
def postgresql():
    with databases.postgresql() as running:
        yield running


@pytest.fixture(scope="module")
def mariadb():
    with databases.mariadb() as running:
        yield running


class Site:
    """One database on a server, and its mirror."""

    def __init__(self, server, work):
        self.server, self.work, self.mirror, self.name = server, work, work / "mirror", f"site{next(NUMBERS)}"
        self.url = server.create(self.name)

    def run(self, *statements):
        self.server.run(self.name, *statements)

    def load(self, tables, prefix="mdl_", /, **moodle):
        self.server.insert(self.name, tables, prefix)
        self.grant(**moodle)
        return self

    def grant(self, **moodle):
        """Run the statements that the refusal asks for."""
        with pytest.raises(LakbError, match="GRANT SELECT") as refusal:
            self.fetch(**moodle)
        self.run(*str(refusal.value).splitlines()[1:])

    def log(self, *rows):
        self.server.insert(self.name, {LOG: frame(LOG, rows)})

    def fetch(self, forgotten=(), **moodle):
        database.fetch(
            self.url,
            self.mirror,
            Settings.checked({"moodle": moodle}, "settings"),
            set(forgotten).intersection,
        )
        return self

    def read(self, **settings):
        return catalogue(self.work, self.mirror, **settings)

    def events(self, run="ALG"):
        return sorted(self.read().load(run, LATER).events["person", "day"].rows())

    def files(self):
        return {path.name: path.read_bytes() for path in self.mirror.glob("[!.]*")}

    def content(self):
        return str([pl.read_parquet(path).rows() for path in self.mirror.glob("*.parquet")])


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("LAKB_SOURCE_PASSWORD", databases.PASSWORD)


@pytest.fixture(params=["postgresql", "mariadb"])
def empty(request, tmp_path):
    return Site(request.getfixturevalue(request.param), tmp_path)


@pytest.fixture
def small(empty):
    return empty.load(site())


def test_a_real_site_matches_the_truth_on_both_servers(data, postgresql, mariadb, tmp_path):
    first, second = Site(postgresql, tmp_path / "first"), Site(mariadb, tmp_path / "second")
    restore = [
        program("psql"),
        "-qX",
        "-h",
        "127.0.0.1",
        "-p",
        str(postgresql.port),
        "-U",
        "postgres",
        first.name,
    ]
    dump = gzip.decompress((data / "moodle-5" / "postgres.sql.gz").read_bytes())
    subprocess.run(restore, input=dump, check=True, capture_output=True)
    first.grant()
    assert "no titles: lti, page, resource" in first.fetch().read().notes[0]
    first.run(f"GRANT SELECT (id, name) ON mdl_lti, mdl_page, mdl_resource TO {first.name}")
    found = first.fetch().read(timezone=ZONE)
    assert (found.runs, found.notes, found.limits) == ([FINISHED, LIVE], [], [])
    for run in found.runs:
        Truth(data, run).check_all(found.load(run, AS_OF))
    assert not re.search("My answer|How does this work|Fine; see|127.0.0.1", first.content())

    with postgresql.connect(first.name) as connection:

        def copy(table):
            empty = frame(table, []) if table in IN_DATABASE else queries.NAMES.to_frame()
            rows = connection.execute(f"SELECT {', '.join(empty.columns)} FROM mdl_{table}").fetchall()
            return pl.DataFrame(rows, empty.columns, orient="row", infer_schema_length=None).cast(
                empty.schema
            )

        second.load(
            {table: copy(table) for table in (*IN_DATABASE, "lti", "page", "resource")},
            "other_",
            prefix="other_",
        )
    second.run(
        *(
            f"GRANT SELECT (id, name) ON other_{table} TO {second.name}"
            for table in ("lti", "page", "resource")
        )
    )
    assert second.fetch().content() == first.content()


def test_a_small_site_with_odd_text(empty):
    odd = {"id": 40, "course": 2, "module": 1, "instance": 2, "visible": 1}
    name = 'Tab\t"quote", \\N 𝛑 %s\nline'
    found = empty.load(site(course_modules=[odd], assign=[{"course": 2, "name": name}])).fetch().read()
    run = found.load("ALG", LATER)
    assert found.runs == ["ALG"], "neither the front page nor a course with no students is a run"
    assert run.assessments["assessment"].to_list() == [
        "Assignment: Essay",
        f"Assignment: {name}",
        "Quiz: Week 1",
    ]
    assert run.students["name"].to_list() == [f"Learner No{user}" for user in STUDENTS]
    assert "user99" not in empty.content(), "they are in no course"


def test_later_fetches_take_only_new_rows_and_keep_those_that_moodle_deleted(small, monkeypatch):
    monkeypatch.setattr(database, "OVERLAP", 3)
    monkeypatch.setattr(mirror, "IDS_IN_PART", 5)
    monkeypatch.setattr(queries, "PAGE_ROWS", 3)
    before, files = small.fetch().events(), small.files()
    assert small.fetch().files() == files
    small.run(
        f"DELETE FROM mdl_{LOG} WHERE id IN (1, 2)", f"UPDATE mdl_{LOG} SET timecreated = 1e9 WHERE id = 3"
    )
    small.log(logged(11, 4, id=10))
    assert small.fetch().events() == sorted([*before, ("11", 4)])
    small.log(logged(12, 3, id=9))
    assert ("12", 3) in small.fetch().events(), "a row may be committed after a later one"
    assert small.files()["moodle-log-000000.parquet"] == files["moodle-log-000000.parquet"]
    small.run(f"DELETE FROM mdl_{LOG}")
    small.log(logged(13, 9, id=1))
    assert small.fetch().events() == sorted([*before, ("11", 4), ("12", 3), ("13", 9)])


def test_a_missing_grant_is_named_and_leaves_the_mirror(small):
    files = small.fetch().files()
    small.run(f"REVOKE SELECT (finalgrade) ON mdl_grade_grades FROM {small.name}")
    small.log(logged(11, 4, id=9))
    with pytest.raises(
        LakbError, match=r"may not read 1 of the tables.*\nGRANT SELECT \(id, .*mdl_grade_grades. TO"
    ):
        small.fetch()
    assert small.files() == files


def test_a_lost_connection_is_explained_and_the_next_fetch_carries_on(small, monkeypatch):
    monkeypatch.setattr(mirror, "IDS_IN_PART", 3)
    monkeypatch.setattr(queries, "PAGE_ROWS", 2)
    kind = PostgreSQL if small.server.scheme == "postgresql" else MySQL
    read = kind.frame

    def cut_off(server, query, schema):
        if f'{LOG}" WHERE id > 6' in query:
            ending = (
                "SELECT pg_terminate_backend(pg_backend_pid())"
                if kind is PostgreSQL
                else "KILL CONNECTION_ID()"
            )
            with suppress(server.driver.Error):
                server.rows(ending)
        return read(server, query, schema)

    with (
        monkeypatch.context() as patch,
        pytest.raises(LakbError, match=r"Reading .* failed: .*The last build stands"),
    ):
        patch.setattr(kind, "frame", cut_off)
        small.fetch()
    assert mirror.TABLES_FILE not in small.files() != {}
    assert small.fetch().events() == [(str(user), day) for user in STUDENTS for day in (1, 2)]


def test_the_password_is_neither_printed_nor_taken_from_the_address(small, monkeypatch):
    monkeypatch.setenv("LAKB_SOURCE_PASSWORD", "not-the-secret")
    for url, message in [
        (small.url, "Cannot connect"),
        (small.url.replace("@", ":not-the-secret@"), "Take the password out"),
    ]:
        small.url = url
        with pytest.raises(LakbError, match=message) as refusal:
            small.fetch()
        assert "secret" not in str(refusal.value)


def test_choosing_courses_and_categories(empty, monkeypatch):
    monkeypatch.setattr(database, "OVERLAP", 0)
    tables = site(
        course=[{"id": 3, "category": 3, "shortname": "BIO"}],
        enrol=[{"courseid": 3}],
        user_enrolments=[{"enrolid": 2, "userid": 99}],
        log=[logged(99, 5, course=3), logged(11, 6)],
    )
    rows = [(1, "Maths", None, "/1"), (2, "Science", "SCI", "/2"), (3, "Life", None, "/2/3")]
    empty.load(
        tables | {"course_categories": pl.DataFrame(rows, queries.CATEGORIES, orient="row")}, categories="SCI"
    )
    assert empty.fetch(courses="AL*").read().runs == ["ALG"]
    assert "99" not in re.findall(r"\d+", empty.content())
    found = empty.fetch(courses=2, categories="Science").read()
    assert (found.runs, len(found.records("BIO").events)) == (["ALG", "BIO"], 1)
    with pytest.raises(LakbError, match=r"the site has no 'Sciense'. Did you mean 'Science'"):
        empty.fetch(categories="Sciense")


def test_two_sites_in_one_database_need_the_prefix(postgresql, tmp_path):
    both = Site(postgresql, tmp_path).load(site(), "a_")
    postgresql.insert(both.name, site(), "b_")
    with pytest.raises(LakbError, match=r"'a_' in public, 'b_' in public.*moodle.prefix"):
        both.fetch()
    assert both.fetch(prefix="a_").read().runs == ["ALG"]


def test_a_course_keeps_its_name_when_another_takes_it(postgresql, tmp_path):
    small = Site(postgresql, tmp_path).load(
        site(enrol=[{"courseid": 9}], user_enrolments=[{"enrolid": 2, "userid": 99}])
    )
    small.fetch(courses="ALG")
    small.run(
        "UPDATE mdl_course SET shortname = 'ALG 2025' WHERE id = 2",
        "UPDATE mdl_course SET shortname = 'ALG' WHERE id = 9",
    )
    assert small.fetch().fetch().read().runs == ["ALG", "ALG (9)"]
    assert len(small.events("ALG")) == 8


@pytest.mark.parametrize("forgotten", ["12", "u12@x.example"])
@pytest.mark.parametrize("fetched_before", [False, True])
def test_a_forgotten_person_leaves_no_trace_in_the_mirror(postgresql, tmp_path, forgotten, fetched_before):
    graded = logged(TEACHER, 3, r"\core\event\user_graded", relateduserid=12)
    resit = {
        "course_modules": [{"id": 40, "course": 2, "module": 1, "instance": 2}],
        "assign": [{"course": 2, "name": "Resit for Learner No12"}],
    }
    small = Site(postgresql, tmp_path).load(site(log=[graded, logged(11, 3, realuserid=12)], **resit))
    if fetched_before:
        database.erase(small.fetch().mirror, {forgotten}.intersection)
    else:
        small.fetch([forgotten])
    files = small.files()
    tables = mirror.read_tables(small.mirror / mirror.TABLES_FILE) | {
        LOG: pl.read_parquet(small.mirror / "moodle-log-*")
    }
    assert not any(12 in rows[name] for rows in tables.values() for name in rows.columns if "userid" in name)
    assert not re.search("No12|user12|u12@", small.content())
    assert small.fetch([forgotten]).files() == files
    assert small.read().load("ALG", LATER).students["person"].to_list() == ["11", "13", "14"]


def test_a_failed_fetch_leaves_the_last_build(small, cli):
    kb = ("--kb", small.work / "kb")

    def build(as_of):
        return cli("build", small.url, *kb, "--as-of", as_of, "--only", "standing", "--workers", "1")

    assert build("2025-09-20").exit_code == 0
    before = cli("query", "activity", *kb, "--format", "csv").output
    small.log(logged(11, 20, id=9))
    small.run(f"REVOKE SELECT (origin) ON mdl_{LOG} FROM {small.name}")
    refused = build("2025-09-21")
    assert (refused.exit_code != 0, "GRANT SELECT" in refused.output) == (True, True)
    assert cli("query", "activity", *kb, "--format", "csv").output == before
    small.grant()
    assert build("2025-09-21").exit_code == 0
    assert cli("query", "activity", *kb, "--format", "csv").output != before
    stored = b"".join(path.read_bytes() for path in (small.work / "kb").rglob("*") if path.is_file())
    assert databases.PASSWORD.encode() not in stored
