"""A bad night: kills, a full disk, Ctrl-C, two builds at once, and miners that fail."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import classroom
import polars as pl
import psutil
import pytest
from classroom import ABSENT, QUIET, STEADY, day, flagged, rebuild, running

import lakb
from lakb.mining import engagement
from lakb.records.findings import Findings, Table

STAGES = ["reading", "mining", "writing triples", "inferring", "applying rules", "loading", "switching"]
OWN_FILES = ["key", "erased", "last-build.json"]
SABOTEUR = """
import os, resource, signal, sys
from lakb.cli import build, main
from lakb.kb.folder import Folder

signal.signal(signal.SIGINT, signal.default_int_handler)
stage, fault = sys.argv[1:3]
def strike():
    if fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
    elif fault == "wait":
        print("waiting", flush=True)
        sys.stdin.read()
    else:
        os.kill(os.getpid(), getattr(signal, fault))
build.note = lambda *lines: "".join(lines).endswith(stage) and strike()
switch = Folder.switch
Folder.switch = lambda *a, **k: (stage == "manifest" and strike(), switch(*a, **k))
main(sys.argv[3:])
"""


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A knowledge base with a log entry and an erasure."""
    home = tmp_path_factory.mktemp("used")
    kb = classroom.build(home)
    lakb.record(ABSENT, "help to start", kb.folder.path)
    lakb.forget(STEADY[0], kb.folder.path)
    return kb


@pytest.fixture
def kb(used, tmp_path):
    return lakb.open(shutil.copytree(used.folder.path, tmp_path / "kb"))


def sabotaged(kb, stage, fault, *options):
    command = [
        sys.executable,
        "-c",
        SABOTEUR,
        stage,
        fault,
        "build",
        "--as-of",
        str(day(50)),
        "--kb",
        kb.folder.path,
    ]
    environment = os.environ | {
        "PYTHONPATH": str(Path(lakb.__file__).parent.parent),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*command, *options], text=True, env=environment, **pipes)


def state(kb):
    fresh = lakb.open(kb.folder.path)
    return (
        [(kb.folder.path / name).read_bytes() for name in OWN_FILES],
        fresh.rows("actions"),
        fresh.rows("log"),
        fresh.profile(QUIET),
    )


@pytest.mark.parametrize(
    ("stage", "fault"),
    [(stage, "SIGKILL") for stage in [*STAGES, "manifest"]]
    + [(stage, "full") for stage in ("reading", "writing triples", "loading", "switching", "manifest")]
    + [("mining", "SIGINT"), ("applying rules", "SIGINT")],
)
def test_the_last_build_survives_and_the_next_one_cleans_up(kb, stage, fault):
    before = state(kb)
    process = sabotaged(kb, stage, fault)
    _, errors = process.communicate()
    assert process.returncode == {"SIGKILL": -signal.SIGKILL, "full": 2, "SIGINT": 130}[fault], errors
    assert "Traceback" not in errors
    assert state(kb) == before

    rebuild(kb.folder.path, as_of=day(51))
    assert [point["as_of"] for point in kb.profile(QUIET)["enrolments"][0]["trend"]] == [
        str(day(40)),
        str(day(51)),
    ]
    left = {path.name for path in kb.folder.path.iterdir()}
    assert left - {"lock"} == {
        *OWN_FILES,
        "builds",
        "cache",
        "casework.sqlite",
        "manifest.json",
        "sizes.json",
    }
    assert len(list(kb.folder.path.glob("builds/*"))) <= 2


@pytest.mark.parametrize("command", [["build", "--as-of", day(52)], ["forget", STEADY[1]]])
def test_a_second_writer_waits_and_says_so_and_a_contact_does_not_wait(kb, command):
    first = sabotaged(kb, "loading", "wait")
    assert first.stdout.readline() == "waiting\n"
    with running(*command, "--kb", kb.folder.path) as second:
        try:
            assert "Waiting for it to finish" in second.stderr.readline()
            entry = lakb.record(QUIET, kb=kb.folder.path)
            assert (QUIET, "gone quiet") not in flagged(kb)
        finally:
            first.communicate("")
        second.communicate()
    assert (first.returncode, second.returncode) == (0, 0)
    assert kb.now().manifest["as_of"] == str(day(52 if command[0] == "build" else 50))
    assert entry.id in [row["id"] for row in kb.rows("log")]


def test_workers_end_with_a_killed_build(kb):
    process = sabotaged(kb, "never", "wait", "--only", "risk,engagement", "--workers", "2")
    parent, children = psutil.Process(process.pid), []
    while process.poll() is None and not any(
        "LokyProcess" in " ".join(child.cmdline()) for child in children
    ):
        children = parent.children()
    process.kill()
    process.communicate()
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=5)[1])


def failing(run, context):
    if run.id == "R2":
        raise ZeroDivisionError("planted")
    return ORIGINAL.mine(run, context)


def misspelt(run, context):
    rows = pl.DataFrame({"person": [QUIET], "engagmentLevel": ["Low"]})
    return Findings([Table("Enrolment", rows)]) if run.id == "R2" else ORIGINAL.mine(run, context)


ORIGINAL = engagement.MINER


@pytest.mark.parametrize(
    ("mine", "message"), [(failing, "ZeroDivisionError: planted"), (misspelt, "'engagementLevel'")]
)
def test_a_miner_that_fails_on_one_run_is_reported_and_its_old_findings_go(
    tmp_path, monkeypatch, cli, mine, message
):
    def content(quiet_from):
        return {
            name: rows + classroom.tables("R2", quiet_from)[name] for name, rows in classroom.tables().items()
        }

    kb = classroom.build(tmp_path, content(10), only=["engagement"], minimum_group=2)
    assert {row["run"] for row in kb.rows("engagement")} == {"R1", "R2"}
    classroom.write(tmp_path / "data", content(12))
    with monkeypatch.context() as patch:
        patch.setattr(engagement, "MINER", replace(ORIGINAL, mine=mine))
        result = cli("build", kb=kb)
    assert result.exit_code == 3
    assert "engagement failed on R2" in result.stderr
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    kept = kb.folder.failures.read_text(encoding="utf-8")
    assert "Traceback" in kept
    assert message in kept
    assert {row["run"] for row in kb.rows("engagement")} == {"R1"}
    assert "failed in the last build: engagement" in cli("profile", QUIET, kb=kb).stdout

    assert cli("build", kb=kb).exit_code == 0
    assert not kb.folder.failures.exists()
    assert {row["run"] for row in kb.rows("engagement")} == {"R1", "R2"}


def test_verbose_logs_the_steps_and_a_failed_miners_traceback(kb, monkeypatch, cli):
    monkeypatch.setattr(engagement, "MINER", replace(ORIGINAL, mine=lambda run, context: 1 / 0))
    logged = cli("build", "--only", "engagement", "--verbose", kb=kb).stderr
    assert "mined R1" in logged
    assert "in <lambda>" in logged
    assert "mined R1" not in cli("build", kb=kb).stderr


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_lost_casework_is_refused_by_name_and_never_replaced(kb, content):
    kb.folder.casework.unlink() if content is None else kb.folder.casework.write_bytes(content)
    for attempt in (
        lambda: rebuild(kb.folder.path, force=True),
        lambda: kb.rows("log"),
        lambda: kb.profile(QUIET),
    ):
        with pytest.raises(lakb.LakbError, match=r"casework\.sqlite cannot be used"):
            attempt()


def test_casework_that_is_older_than_the_build_needs_a_build(kb):
    yesterday = kb.folder.casework.read_bytes()
    rebuild(kb.folder.path, as_of=day(41))
    kb.folder.casework.write_bytes(yesterday)
    with pytest.raises(lakb.LakbError, match="older than the current build"):
        kb.rows("worklist")
    assert rebuild(kb.folder.path).rows("worklist")


@pytest.mark.parametrize("name", ["key", "erased"])
def test_a_build_stops_if_the_key_or_the_erasure_list_is_lost(kb, name):
    (kb.folder.path / name).unlink()
    with pytest.raises(lakb.LakbError, match=f"{name} is missing or damaged"):
        rebuild(kb.folder.path)


@pytest.mark.parametrize("step", ["kb.next_store.fill", "pipeline.finish.count_triples"])
def test_a_program_that_keeps_a_failed_builds_error_can_build_again(kb, monkeypatch, step):
    def fail(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError) as kept:
        patch.setattr(f"lakb.{step}", fail)
        rebuild(kb.folder.path, as_of=day(50))
    assert rebuild(kb.folder.path, as_of=day(50)).now().manifest["as_of"] == str(day(50))
    assert "No space" in str(kept.value)
