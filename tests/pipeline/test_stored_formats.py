"""What users stored with a released format must go on opening. Never change these samples: add a format's own."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import classroom
import pytest
import rdflib
from classroom import ABSENT, QUIET, rebuild, running

import lakb
from lakb.web.report import report

PSEUDONYM = "2cf6980331533e49ebbb"
FORMAT_1 = {
    "manifest.json": '{"build": 0, "lakb_format": 1, "seal": ""}',
    "key": "01" * 32,
    "erased": "72d9d20414ae7102f277bce0d6d71ebfd82938d0bac67e52b2ffe15350018b1a\n",
    "log.jsonl": f'{{"pseudonym": "{PSEUDONYM}", "run": "R1", "action": "https://w3id.org/lakb#CheckIn", '
    '"on": "2025-10-10", "as_of": "2025-10-10", "note": "Rang.", "priority": 2}\n',
}
HISTORY_1 = f"""
CREATE TABLE builds (
    build INTEGER PRIMARY KEY, as_of TEXT NOT NULL, miners TEXT NOT NULL, finished INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE states (
    build INTEGER, pseudonym TEXT, run TEXT, risk REAL, recent_events INTEGER, flags TEXT NOT NULL,
    PRIMARY KEY (build, pseudonym, run)
) WITHOUT ROWID;
INSERT INTO builds VALUES (1, '2025-10-01', '[["R1", "standing"]]', 1);
INSERT INTO states VALUES (1, '{PSEUDONYM}', 'R1', 0.5, 3, '["gone quiet"]');
"""


def test_a_backup_of_format_1_is_restored_whole(tmp_path):
    sources = [str(classroom.write(tmp_path / "data"))]
    settings = {"only": ["standing"], "capacity": 3}
    last = {
        "sources": sources,
        "as_of": "2025-10-11",
        "config": None,
        "overrides": settings,
        "settings": settings,
    }
    (folder := tmp_path / "kb").mkdir()
    for name, text in (FORMAT_1 | {"last-build.json": json.dumps(last)}).items():
        (folder / name).write_text(text, encoding="utf-8")
    with closing(sqlite3.connect(folder / "history.sqlite")) as database:
        database.executescript(HISTORY_1)

    kb = rebuild(folder)
    profile = kb.profile(QUIET)
    (enrolment,) = profile["enrolments"]
    assert profile["iri"] == f"https://lakb.example/id/person/{PSEUDONYM}"
    assert [(e["on"], e["action"], e["note"]) for e in enrolment["log"]] == [
        ("2025-10-10", "check in", "Rang.")
    ]
    assert enrolment["trend"][0] == {
        "as_of": "2025-10-01",
        "risk": 0.5,
        "recent_events": 3,
        "flags": ["gone quiet"],
    }
    assert ABSENT not in {row["student"] for row in kb.rows("activity")}
    assert kb.now().manifest["capacity"] == 3


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Unpacks `kb`, as commit 3fc7f4d left it after two builds of a small demo, some contacts and an erasure.

    Gives that commit's own answers about it.
    """
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "answers.json").read_bytes())


def answer(rows, like):
    """The rows as JSON, with only the columns that format 1 had, in an order of their own."""
    return sorted(json.dumps({name: row[name] for name in like[0]}, default=str) for row in rows)


def assert_whole(kb, released):
    for name in ("log", "actions", "runs"):
        assert answer(kb.rows(name), released[name]) == answer(released[name], released[name]), name
    assert answer(kb.diff(), released["diff"]) == answer(released["diff"], released["diff"])
    profile = kb.profile(released["noted"])
    assert (profile["iri"], profile["enrolments"][0]["trend"]) == (released["iri"], released["trend"])


def test_a_folder_of_format_1_answers_as_it_did_before_its_first_new_build(released):
    kb = lakb.open("kb")
    assert_whole(kb, released)
    assert len(kb.rows("worklist")) == len(released["worklist"]) == 5
    untouched = {row["student"] for row in released["worklist"]} - {row["student"] for row in released["log"]}
    assert untouched <= {row["student"] for row in kb.rows("worklist")}
    assert kb.now().manifest["lakb_format"] == 2
    assert not {"log.jsonl", "history.sqlite"} & {file.name for file in Path("kb").iterdir()}
    for name in kb.now().queries:
        kb.rows(name)
    run = released["worklist"][0]["run"]
    assert "Who to contact" in report(kb.folder, run)
    assert "Who to contact" in report(kb.folder, run, pseudonymous=True)
    assert len(list(kb.to_rdflib().subjects(rdflib.URIRef("https://w3id.org/lakb#loggedFor")))) == len(
        released["log"]
    )


def test_a_folder_of_format_1_takes_contacts_erasures_and_builds(released):
    kb = lakb.open("kb")
    ids = [row["id"] for row in kb.rows("log")]
    first, second = [row["student"] for row in kb.rows("worklist") if row["status"] == "to do"][:2]
    entry = lakb.record(first, kb="kb", result="no-answer")
    stored = kb.folder.build(kb.now().manifest["build"]) / "knowledge.json"
    switched_off = "<https://w3id.org/lakb#Snooze> <http://www.w3.org/ns/shacl#deactivated> true ."
    stored.write_text(
        json.dumps(json.loads(stored.read_bytes()) | {"turtle": {"a.ttl": switched_off}}), "utf-8"
    )
    assert [row["status"] for row in kb.rows("worklist", student=first)] == ["done"]
    lakb.forget(second, "kb")
    assert [row["status"] for row in kb.rows("worklist", student=first)] == ["done"]
    rebuild("kb", only=["standing"])
    assert {row["id"] for row in kb.rows("log")} == {*ids, entry.id}
    assert not {second, released["forgotten"]} & {row["student"] for row in kb.rows("activity")}
    assert kb.profile(released["noted"])["enrolments"][0]["trend"][0] == released["trend"][0]


KILLER = """
import os, signal, sys, lakb
steps = iter(range(int(sys.argv[1]), -1, -1))
def strike(event, arguments):
    if event in ("os.rename", "os.remove", "sqlite3.connect") and "kb" in str(arguments[0]) and not next(steps):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(strike)
lakb.open("kb")
"""


def test_the_migration_survives_a_kill_at_each_step(released, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(lakb.__file__).parents[1])}
    for step in range(100):
        folder = shutil.copytree("kb", tmp_path / str(step) / "kb")
        command = [sys.executable, "-c", KILLER, str(step)]
        status = subprocess.call(command, cwd=folder.parent, env=environment)
        assert_whole(lakb.open(folder), released)
        assert not (folder / "log.jsonl").exists()
        if status != -signal.SIGKILL:
            break
    assert (status, step > 5) == (0, True)


def test_several_commands_can_meet_a_folder_of_format_1_at_once(released):
    calls = [running("record", released["noted"], "--note", f"call {n}", "--kb", "kb") for n in range(6)]
    errors = [call.communicate()[1] for call in calls]
    assert [call.returncode for call in calls] == [0] * 6, errors
    assert len(lakb.open("kb").rows("log")) == len(released["log"]) + 6


def test_a_read_only_folder_of_format_1_opens_and_stays_as_it_is(released, monkeypatch):
    before = sorted(Path("kb").iterdir())
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != Path("kb").absolute())
    assert_whole(lakb.open("kb"), released)
    assert sorted(Path("kb").iterdir()) == before


def test_a_damaged_log_stops_the_migration_and_loses_nothing(released):
    whole = (log := Path("kb/log.jsonl")).read_bytes()
    log.write_bytes(whole + b"{cut")
    with pytest.raises(lakb.LakbError, match=r"log\.jsonl, line \d+ is damaged"):
        lakb.open("kb")
    log.write_bytes(whole)
    assert_whole(lakb.open("kb"), released)
