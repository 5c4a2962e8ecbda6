"""Caseloads, and what follows a contact, in a built class."""

import shutil

import classroom
import pytest
from classroom import ABSENT, QUIET, STEADY, day, rebuild

import lakb

RETURNS = STEADY[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Tutor A has two absent students and one place. Tutor B's student is away from day 20 to day 44."""
    tables = classroom.tables()
    for row in tables["enrolments"]:
        row["tutor"] = {QUIET: "Tutor A", ABSENT: "tutor  a", RETURNS: "Tutor B"}.get(row["person"])
    tables["events"] = [
        row
        for row in tables["events"]
        if not (row["person"] == RETURNS and str(day(21)) < row["time"] < str(day(44)))
    ]
    return classroom.build(tmp_path_factory.mktemp("built"), tables, capacity=1)


@pytest.fixture
def kb(built, tmp_path):
    return lakb.open(shutil.copytree(built.folder.path, tmp_path / "kb"))


def listed(kb, **parameters):
    return [(row["rank"], row["student"], row["waiting"]) for row in kb.rows("worklist", **parameters)]


def test_each_caseload_has_its_own_places_however_the_tutors_name_is_typed(built):
    assert listed(built) == [(1, ABSENT, 1), (2, RETURNS, 1)]
    assert listed(built, tutor="TUTOR A") == [(1, ABSENT, 1)]
    assert listed(built, tutor="Tutor B") == [(1, RETURNS, 0)]
    assert {row["tutor"]: row["students"] for row in built.rows("caseloads")} == {
        None: 8,
        "tutor a": 2,
        "tutor b": 1,
    }
    with pytest.raises(lakb.LakbError, match="No student has a tutor called 'tutor c'"):
        built.rows("worklist", tutor="Tutor C")


def test_a_week_after_contact_the_absent_go_to_an_adviser_and_a_return_is_good_news(kb):
    ranking = kb.rows("ranking", student=ABSENT)
    for student in (ABSENT, RETURNS):
        lakb.record(student, kb=kb.folder.path, result="reached")
    rebuild(kb.folder.path, as_of=day(47))
    assert [(row["student"], row["action"]) for row in kb.rows("follow-up")] == [
        (ABSENT, "hand over to an adviser"),
        (RETURNS, "welcome back"),
    ]
    assert "away for 20 days" in kb.rows("follow-up", tutor="Tutor B")[0]["reason"]
    assert listed(kb, tutor="Tutor A") == [(1, QUIET, 0)]
    assert kb.rows("ranking", student=ABSENT) == ranking
    for name in ("worklist", "actions", "follow-up", "log"):
        rows = kb.rows(name, tutor="Tutor A")
        assert {ABSENT, QUIET} >= {row["student"] for row in rows} != set()
        # Its text runs on the build's own store, as it would on a published copy.
        assert kb.rows(kb.find(name).text, tutor="Tutor A") == rows

    lakb.record(ABSENT, "hand over to an adviser", kb.folder.path)
    rebuild(kb.folder.path, as_of=day(61))
    assert [row["priority"] for row in kb.rows("follow-up", student=ABSENT)] == [4]
    assert listed(kb, tutor="Tutor A") == [(1, QUIET, 0)]
