"""A rule or a scheduler that would never finish is stopped, and the last build stays."""

import signal
import socket
import sys
import time

import classroom
import pytest
from classroom import QUIET, flagged, rebuild, running

import lakb
from lakb.pipeline import executor, rule_limits

EVERYTHING = "?a ?b ?c . ?d ?e ?f . ?g ?h ?i FILTER (STRLEN(CONCAT(STR(?c), STR(?f), STR(?i))) < 0)"
DOUBLING = 'BIND ("xxxxxxxx" AS ?v0) ' + " ".join(
    f"BIND (CONCAT(?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(40)
)
RULE = 'sh:rule [ sh:construct """CONSTRUCT {{ $this <urn:p> ?v40 }} {{ {} }}""" ]'
CASES = {
    RULE.format(EVERYTHING): "Rule 'mine' passed the limit of 3 s",
    RULE.format(DOUBLING): r"Rule 'mine' passed the limit of 0\.1 GB",
    RULE.format(
        'OPTIONAL { $this <urn:p> ?v } BIND (COALESCE(CONCAT(?v, ?v), "x") AS ?v40)'
    ): "text of more than 100,000",
    f'sh:sparql [ sh:select """SELECT $this {{ {EVERYTHING} }}""" ]': "A SPARQL constraint passed the limit of 3 s",
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limits")


def shape(home, body):
    (file := home / "mine.ttl").write_text(
        "@prefix sh: <http://www.w3.org/ns/shacl#> . "
        f"<https://example.org/mine> sh:targetClass <https://w3id.org/lakb#CourseRun> ; {body} .",
        encoding="utf-8",
    )
    return file


@pytest.mark.parametrize(("body", "message"), CASES.items(), ids=["slow", "large", "growing", "constraint"])
def test_a_rule_that_passes_a_limit_is_named(tmp_path, monkeypatch, body, message):
    kb = classroom.build(tmp_path)
    monkeypatch.setattr(rule_limits, "SECONDS", 3 if "3 s" in message else 60)
    monkeypatch.setattr(rule_limits, "BYTES", 100_000_000 if "GB" in message else rule_limits.BYTES)
    with pytest.raises(lakb.LakbError, match=message):
        rebuild(kb.folder.path, rules=shape(tmp_path, body))
    assert (QUIET, "gone quiet") in flagged(kb)


def test_ctrl_c_ends_a_slow_rule(tmp_path):
    kb = classroom.build(tmp_path)
    step = kb.folder.scratch / "step"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with running(
        "build", "--rules", shape(tmp_path, RULE.format(EVERYTHING)), "--kb", kb.folder.path
    ) as build:
        signal.signal(signal.SIGINT, previous)
        while build.poll() is None and not (step.exists() and "mine" in step.read_text(encoding="utf-8")):
            time.sleep(0.05)
        build.send_signal(signal.SIGINT)
        build.communicate(timeout=15)
    assert build.returncode == 130


def test_a_scheduler_that_never_answers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "CONNECT_SECONDS", 0.5)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(lakb.LakbError, match="Cannot reach the Dask"),
    ):
        classroom.build(tmp_path, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
