"""Course backups: their two kinds of archive, damaged ones, and which downloads they belong with."""

import io
import tarfile
import zipfile
from datetime import date

import pytest
from exports import catalogue, read, write
from moodle_downloads import action, log, visit
from moodle_site import LATER, day

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files
from lakb.sources.naming import LastBuild


def element(tag, *inside, id_=None, **values):
    children = "".join(f"<{name}>{value}</{name}>" for name, value in values.items())
    attribute = "" if id_ is None else f' id="{id_}"'
    return f"<{tag}{attribute}>{children}{''.join(inside)}</{tag}>"


def members(course=5, due=20, users=False):
    """A backup's files: a team essay out of 40, for which group B has ten days more."""
    facts = {
        "id": course,
        "shortname": "ALG",
        "fullname": "Algebra",
        "startdate": day(0),
        "enddate": day(100),
    }
    essay = element("activities", element("activity", moduleid=3, title="Essay"))
    override = element(
        "overrides", element("override", userid="$@NULL@$", groupid=2, sortorder=1, duedate=day(30))
    )
    item = element(
        "grade_item",
        id_=7,
        itemtype="mod",
        itemmodule="assign",
        itemnumber=0,
        gradetype=1,
        grademin=0,
        grademax=40,
    )
    files = {
        "files/ab/abcdef": "<not XML, and never read",
        "activities/assign_3/module.xml": element("module", id_=3, modulename="assign", visible=1),
        "activities/assign_3/assign.xml": element(
            "activity",
            element(
                "assign",
                override,
                intro="Secret",
                duedate=day(due),
                teamsubmission=1,
                teamsubmissiongroupingid=0,
            ),
        ),
        "activities/assign_3/grades.xml": element("activity_gradebook", element("grade_items", item)),
        "groups.xml": element("groups", element("group", id_=1, name="A"), element("group", id_=2, name="B")),
        "moodle_backup.xml": element(
            "moodle_backup",
            element(
                "information", essay, **{f"original_course_{key}": value for key, value in facts.items()}
            ),
        ),
    }
    if users:
        enrolment = element("user_enrolments", element("enrolment", userid=11, status=0))
        files |= {
            "users.xml": element(
                "users", element("user", id_=11, firstname="Learner", lastname="11", lastip="Secret")
            ),
            "course/enrolments.xml": element(
                "enrolments", element("enrols", element("enrol", enrolment, id_=1, password="Secret"))
            ),
            "roles.xml": element("roles_definition", element("role", id_=9, archetype="student")),
            "course/roles.xml": element(
                "roles", element("role_assignments", element("assignment", roleid=9, userid=11))
            ),
        }
    return files


def as_tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def as_zip(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


SUBMITTED = "has submitted the submission with id '1' for the assignment with course module id '3'."
DOWNLOADS = {
    "log.csv": log(action(11, SUBMITTED, "Assignment: Essay"), *map(visit, (11, 12, 13))),
    "people.csv": "First name,Last name,Email address,Groups\n"
    "Learner,11,a@x.example,A\nLearner,12,b@x.example,A\nLearner,13,c@x.example,B\n",
    "grades.csv": "First name,Last name,Email address,Assignment: Essay (Real)\n"
    "Learner,11,a@x.example,30\nLearner,12,b@x.example,-\nLearner,13,c@x.example,-\n",
}


@pytest.mark.parametrize("pack", [as_tar, as_zip])
def test_a_teachers_backup_completes_the_downloads_beside_it(tmp_path, pack):
    found = read(tmp_path, DOWNLOADS | {"backup.mbz": pack(members())})
    run = found.load("R", LATER)
    assert (found.runs, found.notes, run.start, run.end) == (["R"], [], date(2025, 9, 1), date(2025, 12, 10))
    assert run.due_dates["due_day"].to_list() == [20, 20, 30]
    assert run.submissions["person", "day", "score"].rows() == [("11", 12, 75), ("12", None, None)]


@pytest.mark.parametrize("pack", [as_tar, as_zip])
def test_a_backup_with_users_is_a_run_of_its_own_and_keeps_no_text(tmp_path, pack):
    found = read(tmp_path, {"backup.mbz": pack(members(users=True))})
    assert found.load("ALG", LATER).students["person", "name"].rows() == [("11", "Learner 11")]
    assert "Secret" not in str([rows.rows() for _, rows in found.records("ALG")])
    assert "has no log" in found.notes[0]


def test_a_backup_finds_its_course_in_another_folder_and_is_never_given_to_another_course(tmp_path):
    files = {f"Algebra/{name}": text for name, text in DOWNLOADS.items()}
    files |= {"Algebra/old.mbz": as_tar(members(course=4, due=5)), "backups/new.mbz": as_tar(members())}
    found = read(tmp_path, files)
    assert (found.runs, found.load("Algebra", LATER).assessments["due_day"].item()) == (["Algebra"], 20)
    assert found.notes == [
        "R/Algebra/old.mbz: This backup has no users. Put it in one folder with the course's log and gradebook."
    ]


def test_adding_a_backup_has_the_gradebook_read_again(tmp_path):
    def scores(files):
        found = read_sources(
            find_files([write(tmp_path / "R", files)], tmp_path), Settings(), tmp_path / "cache"
        )
        return found.load("R", LATER).submissions["score"].drop_nulls().to_list()

    assert [scores(DOWNLOADS), scores({"backup.mbz": as_tar(members())})] == [[], [75]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE groups [<!ENTITY a "aaaa">]><groups>&a;</groups>', "groups.xml declares a document type"),
        ("<groups><group></groups>", "groups.xml is not well-formed XML"),
        ('<?xml version="1.0" encoding="nonsense"?><groups/>', "groups.xml is not well-formed XML"),
        ("<groups>" * 1000, "nested more than 100 deep"),
        (element("groups", element("group", name="x" * 100_000)), "<name> has more than 65,536 characters"),
    ],
    ids=["entity", "unclosed", "encoding", "deep", "long"],
)
def test_unsafe_or_damaged_xml_is_refused(tmp_path, text, message):
    with pytest.raises(LakbError, match=message):
        read(tmp_path, {"backup.mbz": as_tar(members(users=True) | {"groups.xml": text})})


def test_an_incomplete_backup_is_refused(tmp_path):
    files = members(users=True)
    with pytest.raises(LakbError, match=r"backup\.mbz is cut short or damaged"):
        catalogue(tmp_path, write(tmp_path / "cut", {"backup.mbz": as_tar(files)[:-200]}))
    del files["moodle_backup.xml"]
    with pytest.raises(LakbError, match=r"has no moodle_backup\.xml"):
        read(tmp_path, {"backup.mbz": as_tar(files)})


def test_a_backups_run_keeps_its_short_name_when_downloads_are_added(tmp_path):
    folder = write(tmp_path / "R", {"backup.mbz": as_tar(members(users=True))})
    before = catalogue(tmp_path, folder)
    last = LastBuild([folder], {tally.file: tally.digest for tally in before.tallies}, before.runs)
    files = find_files([write(folder, DOWNLOADS)], tmp_path)
    assert read_sources(files, Settings(), tmp_path / "cache", last=last).runs == before.runs == ["ALG"]


def test_a_backup_is_unpacked_again_only_when_it_has_changed(tmp_path, monkeypatch):
    def start():
        found = read_sources(find_files([tmp_path / "R"], tmp_path), Settings(), tmp_path / "cache")
        return found.records("R").runs["start"].max()

    write(tmp_path / "R", DOWNLOADS | {"backup.mbz": as_tar(members())})
    assert start() == date(2025, 9, 1)
    with monkeypatch.context() as patch:
        patch.delattr(tarfile, "open")
        assert start() == date(2025, 9, 1)
    write(tmp_path / "R", {"backup.mbz": as_tar(members(course=6))})
    assert start() is None
