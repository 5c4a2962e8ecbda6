"""Several exports in one build: people, aliases, overlap, the cache and erasure."""

import csv
from datetime import date

import polars as pl
import pytest
from exports import catalogue, read, write
from moodle_downloads import log, view, visit

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files
from lakb.sources.rejected import write_rejected
from lakb.sources.table import Table, delimited

LATER = date(2030, 1, 1)
CLASS = log(visit(11), visit(12), visit(13))


def grades(*people):
    rows = "".join(f"{person},{10 * n} %\n" for n, person in enumerate(people, 1))
    return f"First name,Last name,Email address,Quiz: One (Percentage)\n{rows}"


def scores(found):
    return dict(found.load("R", LATER).submissions["person", "score"].rows())


def events(*rows, run="R"):
    return "run,person,time\n" + "".join(f"{run},{person},2025-09-{day}\n" for person, day in rows)


def test_names_match_whatever_their_case_accents_and_order(tmp_path):
    book = grades("LÉARNER,11,a@x.example", "12,Learner,b@x.example", "Learner,14,c@x.example")
    found = read(tmp_path, {"log.csv": CLASS, "grades.csv": book})
    (match,) = found.matches
    assert scores(found) == {"11": 10, "12": 20, "c@x.example": 30}
    assert (match.file, match.people, match.by_id, match.by_name, match.unmatched) == (
        "R/grades.csv",
        3,
        0,
        2,
        1,
    )


def test_a_shared_name_is_reported_and_never_guessed_until_an_alias_decides(tmp_path):
    files = {
        "log.csv": log(visit(11, name="Same Name"), visit(12, name="Same Name"), visit(13), visit(14)),
        "grades.csv": grades(
            "Same,Name,a@x.example",
            "Same,Name,b@x.example",
            "Learner,13,c@x.example",
            "Learner,14,d@x.example",
        ),
    }
    found = read(tmp_path, files)
    assert scores(found) == {"13": 30, "14": 40}
    assert "a@x.example, b@x.example could be matched only by a name" in found.notes[0]

    write(tmp_path, {"aliases.csv": "person,alias\n12,A@x.example\n"})
    found = read(tmp_path, files, reading={"aliases": tmp_path / "aliases.csv"})
    assert (scores(found), found.notes) == ({"12": 10, "11": 20, "13": 30, "14": 40}, [])


def test_an_id_outweighs_a_name(tmp_path):
    files = {
        "events.csv": events((1, 13), (2, 13)),
        "enrolments.csv": "run,person,name,email\nR,1,Same Name,a@x.example\nR,2,Same Name,b@x.example\n",
        "grades.csv": grades("Same,Name,B@x.example", "Former,Name,a@x.example"),
    }
    assert scores(read(tmp_path, files)) == {"2": 10, "1": 20}


def test_a_student_number_is_not_taken_for_someone_elses_moodle_id(tmp_path):
    book = grades("Learner,12,11", "Learner,11,12", "Learner,99,13").replace("Email address", "ID number")
    assert scores(read(tmp_path, {"log.csv": CLASS, "grades.csv": book})) == {
        "12": 10,
        "11": 20,
        "13 (ID number)": 30,
    }


def test_files_with_nobody_in_common_are_an_error_with_examples(tmp_path):
    book = grades("Other,One,a@x.example", "Other,Two,b@x.example")
    with pytest.raises(
        LakbError, match=r"nobody in R/log.csv .* '11' \(Learner 11\).* 'a@x.example' \(Other One\)"
    ):
        read(tmp_path, {"log.csv": CLASS, "grades.csv": book})


def test_formats_join_on_a_renamed_run(tmp_path):
    files = {"moodle/log.csv": CLASS, "registry/enrolments.csv": "run,person,outcome\nR,11,pass\nR,12,fail\n"}
    run = read(tmp_path, files, reading={"runs": {"moodle": "R"}}).load("R", LATER)
    assert run.enrolments["person", "outcome"].rows() == [("11", "pass"), ("12", "fail"), ("13", None)]


def test_aliases_are_followed_through_chains_and_the_alias_file_is_no_source(tmp_path):
    folder = write(
        tmp_path / "R",
        {"events.csv": events(("a", 13), ("b", 14), ("c", 15)), "ids.csv": "person,alias\nb,c\na,b\n"},
    )
    found = catalogue(tmp_path, folder, reading={"aliases": folder / "ids.csv"})
    assert (found.records("R").events["person"].to_list(), found.notes) == (["a"] * 3, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("person,alias\na,x\nb,x\n", "line 3: 'x' is an alias of both 'a' and 'b'"),
        ("person,alias\na,b\nb,a\n", "an alias of itself"),
        ("person,alais\na,b\n", "no column 'alias'. Did you mean 'alais'"),
    ],
)
def test_a_faulty_alias_file_is_explained(tmp_path, text, message):
    write(tmp_path, {"ids.csv": text})
    with pytest.raises(LakbError, match=message):
        read(tmp_path, {"events.csv": events((1, 13))}, reading={"aliases": tmp_path / "ids.csv"})


def test_overlapping_exports_count_once_but_repeats_within_one_are_real(tmp_path):
    first, twice, last = (visit(11, time=f"{day}/09/25, 10:00") for day in (13, 14, 15))
    files = {"week 1.csv": log(twice, twice, first), "week 2.csv": log(last, twice, twice)}
    assert sorted(read(tmp_path, files).load("R", LATER).events["day"]) == [0, 1, 1, 2]


class Rebuilds:
    """Builds from one folder into one cache, noting which files are read."""

    def __init__(self, work, monkeypatch):
        self.work, self.cache, self.read = work, work / "cache", set()
        batches = Table.batches

        def noting(table, *arguments):
            self.read.add(table.file.stem)
            return batches(table, *arguments)

        monkeypatch.setattr(Table, "batches", noting)

    def __call__(self, files, forgotten=(), **reading):
        self.read = set()
        found = find_files([write(self.work / "R", files)], self.work)
        settings = Settings.checked({"reading": reading}, "settings")
        return read_sources(found, settings, self.cache, set(forgotten).intersection)

    def cached(self):
        frames = (pl.read_parquet(path).rows() for path in self.cache.rglob("*.parquet"))
        return str([*frames, *(path.read_text() for path in self.cache.rglob("*.json"))])


@pytest.fixture
def build(tmp_path, monkeypatch):
    return Rebuilds(tmp_path, monkeypatch)


def test_only_changed_files_are_read_again_and_only_their_runs_change(build):
    before = build({"a.csv": events((1, 13), run="A"), "b.csv": events((1, 13), run="B")})
    digests = {run: before.digest(run, LATER) for run in before.runs}
    after = build({"b.csv": events((2, 13), run="B")})
    assert build.read == {"b"}
    assert [after.digest(run, LATER) == digests[run] for run in "AB"] == [True, False]


def test_a_runs_digest_ignores_row_order_and_other_runs_in_its_file(build, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 40)
    rows = [(1, 13), (2, 14), (3, 14), (3, 14)]
    digest = build({"a.csv": events(*rows)}).digest("R", LATER)
    assert build({"a.csv": events(*rows[::-1]) + "S,9,2025-09-13\n"}).digest("R", LATER) == digest
    for changed in (rows[:3], rows[:2], [(1, 14), (2, 13), *rows[2:]]):
        assert build({"a.csv": events(*changed)}).digest("R", LATER) != digest


def test_a_damaged_cache_is_read_again(build):
    build({"a.csv": events((1, 13))})
    next(build.cache.rglob("0.parquet")).write_bytes(b"PAR1")
    assert len(build({}).records("R").events) == 1


@pytest.mark.parametrize("forgotten", ["4711", "secret@x.example", "old-account"])
@pytest.mark.parametrize("built_before", [False, True])
def test_a_forgotten_person_leaves_no_trace_under_any_id(build, tmp_path, forgotten, built_before):
    write(tmp_path, {"ids.csv": "person,alias\n4711,old-account\n"})
    reading = {"aliases": tmp_path / "ids.csv", "max_rejected": 1}
    files = {
        "log.csv": log(
            visit(4711, name="Secret Person"), view(12, "page", 3, "Page: For Secret Person"), visit(13)
        ),
        "grades.csv": grades(
            "Secret,Person,secret@x.example", "Learner,12,b@x.example", "Learner,13,c@x.example"
        ),
        "posts.csv": "run,thread,person,time\nR,t,old-account,\nR,t,12,\n"
        "R,t,x,old-account\nR,t,x,Secret Person\n",
    }
    if built_before:
        build({**files, "posts.csv": "run,thread,person\nR,t,4711\n"}, **reading)
    for _ in range(2):
        found = build(files, [forgotten], **reading)
        assert found.load("R", LATER).enrolments["person"].to_list() == ["12", "13"]
        assert write_rejected(found.tallies, tmp_path / "rejected.csv") == 2
        left = build.cached() + (tmp_path / "rejected.csv").read_text()
        assert "b@x.example" in left
        assert not [trace for trace in ("'4711'", "secret", "old-account") if trace in left.lower()]


def test_a_later_file_does_not_bring_a_forgotten_person_back(build):
    build({"log.csv": CLASS}, ["11"])
    book = grades("Learner,11,a@x.example", "Learner,12,b@x.example", "Learner,13,c@x.example")
    assert scores(build({"grades.csv": book}, ["11"])) == {"12": 20, "13": 30}


def test_rejected_rows_are_written_with_file_line_and_reason(tmp_path):
    found = read(tmp_path, {"e.csv": events((1, 13), (2, 31))}, folder="=R", reading={"max_rejected": 0.5})
    write_rejected(found.tallies, tmp_path / "rejected.csv")
    with (tmp_path / "rejected.csv").open(encoding="utf-8-sig") as stream:
        assert list(csv.reader(stream)) == [
            ["file", "line", "reason"],
            ["'=R/e.csv", "3", "column 'time': '2025-09-31' is not a date."],
        ]
