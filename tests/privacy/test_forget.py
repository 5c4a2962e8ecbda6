"""Erasure, the history and backups."""

import io
import json
import shutil

import classroom
import pytest
from classroom import ABSENT, QUIET, STEADY, day, rebuild
from privacy_search import traces

import lakb
from lakb.casework.access import Seen
from lakb.privacy.audit import audit, note_command
from lakb.queries.access import seen_of_many, seen_of_student
from lakb.web.report import report


@pytest.fixture
def kb(tmp_path):
    return classroom.build(tmp_path, capacity=5)


def test_a_forgotten_student_leaves_no_trace_and_does_not_come_back(tmp_path):
    content = classroom.tables()
    content["events"].append({"run": "R1", "person": "x", "time": QUIET})
    kb = classroom.build(tmp_path, content)
    lakb.record(QUIET, "check in", kb.folder.path, note="A private matter")
    lakb.record(ABSENT, "help to start", kb.folder.path)
    looks = [
        *seen_of_student(kb.now(), "a private look", QUIET),
        *seen_of_student(kb.now(), "profile", ABSENT),
    ]
    note_command(kb, [*looks, *seen_of_many(kb.now(), "export")])
    rebuild(kb.folder.path, as_of=day(42))
    needles = (QUIET, kb.profile(QUIET)["iri"][-20:], "A private matter", "a private look")
    assert {"casework.sqlite", "store", "rejected.csv"} <= set(traces(kb.folder.path, *needles))

    lakb.forget(QUIET, kb.folder.path)
    assert traces(kb.folder.path, *needles) == []
    assert [row["student"] for row in kb.rows("log")] == [ABSENT]
    # A request that began before the erasure may end after it.
    note_command(kb, looks[:1])
    assert [(row["student"], row["what"]) for row in audit(kb)] == [(ABSENT, "profile"), (None, "export")]
    rebuild(kb.folder.path, tmp_path / "data", as_of=day(44), only=["engagement"])
    assert traces(kb.folder.path, *needles) == []
    assert kb.rows("runs")[0]["students"] == 11


def test_a_forgotten_student_stays_out_when_a_later_source_knows_them_by_e_mail(tmp_path):
    content = classroom.tables()
    for row in content["enrolments"]:
        row["email"] = f"{row['person']}@example.org"
    kb = classroom.build(tmp_path, content)
    lakb.forget(f"{QUIET}@Example.org", kb.folder.path, unseen=True)
    assert traces(kb.folder.path, QUIET) == []
    for row in [*content["enrolments"], *content["events"]]:
        row["person"] += "@example.org"
    assert classroom.build(tmp_path, content).rows("runs")[0]["students"] == 11


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_build(kb, monkeypatch):
    needles = (QUIET, kb.profile(QUIET)["iri"][-20:])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lakb.privacy.forget.purge_people", lambda *_: 1 / 0)
        lakb.forget(QUIET, kb.folder.path)
    for attempt in (
        lambda: kb.rows("worklist"),
        lambda: kb.export(io.BytesIO()),
        lambda: report(kb.folder, pseudonymous=True),
    ):
        with pytest.raises(lakb.LakbError, match="An erasure was cut short"):
            attempt()
    rebuild(kb.folder.path)
    assert traces(kb.folder.path, *needles) == []


def test_forgetting_needs_a_known_id_unless_told_otherwise(kb):
    with pytest.raises(lakb.LakbError, match="add --unseen"):
        lakb.forget("quiet-onf", kb.folder.path)
    with pytest.raises(lakb.LakbError, match=f"describes '{QUIET}'"):
        lakb.forget(f"Name of {QUIET}", kb.folder.path, unseen=True)
    lakb.forget("newcomer", kb.folder.path, unseen=True)
    content = classroom.tables()
    content["enrolments"].append({"run": "R1", "person": "newcomer"})
    assert classroom.build(kb.folder.path.parent, content).rows("runs")[0]["students"] == 12


def test_diff_tells_the_newly_flagged_from_the_recovered_and_those_who_left(kb, tmp_path):
    with pytest.raises(lakb.LakbError, match="no earlier build"):
        kb.diff()
    content = classroom.tables(quiet_from=60)
    content["events"] = [e for e in content["events"] if e["person"] != STEADY[0] or e["time"] < str(day(39))]
    next(row for row in content["enrolments"] if row["person"] == ABSENT)["withdrawn"] = day(45)
    classroom.build(tmp_path, content, as_of=day(58))
    lakb.record(STEADY[0], "check in", kb.folder.path)
    expected = [(STEADY[0], "newly flagged"), (QUIET, "recovered"), (ABSENT, "no longer current")]
    assert [(row["student"], row["change"]) for row in kb.diff()] == expected
    assert [point["flags"] for point in kb.profile(QUIET)["enrolments"][0]["trend"]] == [["gone quiet"], []]


def test_a_flag_that_went_with_its_miner_is_no_recovery(own_kb):
    rebuild(own_kb.folder.path, only=["standing"])
    assert {row["change"] for row in own_kb.diff()} == {"not assessed"}


def test_a_backup_of_the_users_own_files_restores_everything(kb, tmp_path):
    lakb.record(QUIET, "check in", kb.folder.path)
    lakb.forget(ABSENT, kb.folder.path)
    rebuild(kb.folder.path, as_of=day(42))
    (tmp_path / "new").mkdir()
    for name in ("key", "casework.sqlite", "erased", "last-build.json"):
        shutil.copy(kb.folder.path / name, tmp_path / "new")
    restored = rebuild(tmp_path / "new")
    assert restored.profile(QUIET) == kb.profile(QUIET)
    assert len(restored.profile(QUIET)["enrolments"][0]["trend"]) == 2
    assert restored.rows("runs")[0]["students"] == 11


def test_a_log_entry_for_a_run_that_has_gone_is_pointed_out(kb, tmp_path, cli):
    lakb.record(QUIET, "check in", kb.folder.path)
    classroom.write(tmp_path / "data", classroom.tables("Renamed"))
    assert "contacts in runs that the sources lack: R1" in cli("build", "--accept-changes", kb=kb).stderr


def test_another_key_cannot_bring_a_student_back(kb):
    lakb.forget(QUIET, kb.folder.path)
    (kb.folder.path / "key").write_text("ab" * 32, encoding="ascii")
    for _ in ("with the manifest", "as from a backup"):
        with pytest.raises(lakb.LakbError, match="is not this knowledge base's key"):
            rebuild(kb.folder.path, force=True)
        (kb.folder.path / "manifest.json").unlink()


def test_yesterdays_casework_or_erasure_list_cannot_bring_a_note_back(kb):
    lakb.record(QUIET, kb=kb.folder.path, note="A private matter")
    yesterday = kb.folder.casework.read_bytes()
    lakb.forget(QUIET, kb.folder.path)
    kb.folder.casework.write_bytes(yesterday)
    assert "A private matter" not in kb.to_rdflib().serialize()
    assert traces(kb.folder.path, "A private matter") == []
    for name in ("erased", "manifest.json"):
        (kb.folder.path / name).unlink()
    with pytest.raises(lakb.LakbError, match="erased is missing or damaged"):
        rebuild(kb.folder.path)


def test_an_export_of_one_student_has_all_of_theirs_and_nobody_elses(kb, cli, tmp_path):
    lakb.record(QUIET, kb=kb.folder.path, note="Rang.")
    lakb.record(ABSENT, kb=kb.folder.path, note="Wrote.")
    file = tmp_path / "one.json"
    assert cli("export", "--student", QUIET, "-o", file, kb=kb).exit_code == 0
    held = json.loads(text := file.read_text(encoding="utf-8"))
    assert {table: len(rows) for table, rows in held["records"].items()} == {"enrolments": 1, "events": 6}
    assert ([entry["note"] for entry in held["contacts"]], len(held["history"])) == (["Rang."], 1)
    assert any(f"Town of {QUIET}" in triple for triple in held["triples"])
    assert not any(other in text for other in (ABSENT, "steady-", "Wrote."))
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("left_out_first", [False, True])
def test_a_run_is_dropped_only_once_a_retention_is_set_and_has_passed(tmp_path, left_out_first):
    old = {
        name: [
            {key: f"old-{value}" if key == "person" else value for key, value in row.items()} for row in rows
        ]
        for name, rows in classroom.tables("OLD").items()
    }
    old["runs"][0]["end"] = day(42)
    kb = classroom.build(tmp_path, {name: rows + old[name] for name, rows in classroom.tables().items()})
    lakb.record(f"old-{QUIET}", kb=kb.folder.path, note="An old matter")
    lakb.record(QUIET, kb=kb.folder.path)
    note_command(kb, seen_of_student(kb.now(), "an old look", f"old-{QUIET}"))
    needles = ("old-steady", kb.profile(f"old-{QUIET}")["iri"][-20:], "An old matter", "an old look")
    assert list(rebuild(kb.folder.path, as_of=day(52), retention_days=10).now().runs) == ["OLD", "R1"]
    if left_out_first:
        rebuild(kb.folder.path, runs=["R1"])
    for night in (53, 54):
        assert list(rebuild(kb.folder.path, as_of=day(night)).now().runs) == ["R1"]
        assert traces(kb.folder.path, *needles) == []
    assert [row["student"] for row in kb.rows("log")] == [QUIET]


def test_retention_reaches_a_run_that_is_only_on_the_access_trail(kb):
    note_command(kb, [Seen("profile", run, "0" * 20) for run in ("gone long ago", "R1")])
    with kb.casework.writing() as database:
        database.execute("UPDATE access SET at = '2020-01-01T00:00:00+00:00'")
    rebuild(kb.folder.path, retention_days=10)
    assert [row["run"] for row in audit(kb)] == ["R1"]
