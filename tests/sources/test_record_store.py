"""Fetching from a learning record store: Ralph, and a small server that can be made to fail."""

import json
import os
import signal
import subprocess
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from exports import catalogue
from json_logs import SITE, activity, at, load, statement, statuses
from programs import program
from servers import free_port
from tenacity import Retrying, stop_after_delay, wait_fixed

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.xapi import client, record_store

PASSWORD = "a-password-for-the-tests"


def numbered(number, *arguments, **fields):
    return statement(
        *arguments, **{"time": at(number), "id": str(uuid.UUID(int=number + 1, version=4)), **fields}
    )


def void(number, target, actor="t1"):
    return numbered(number, "voided", {"objectType": "StatementRef", "id": numbered(target)["id"]}, actor)


def forgetting(*people):
    return lambda ids: set(people) & set(ids)


def text_of(mirror):
    return "".join(file.read_text(encoding="utf-8") for file in mirror.iterdir())


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv(client.PASSWORD, PASSWORD)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0)
    (tmp_path / "mirror").mkdir()
    return tmp_path / "mirror"


def fetched(url, mirror, *forgotten):
    record_store.fetch(url, mirror, Settings(), forgetting(*forgotten))
    return catalogue(mirror.parent, mirror, reading={"max_rejected": 1})


class Store(BaseHTTPRequestHandler):
    """Keeps to the standard, two statements a page, but for the answers in `server.faults`."""

    def do_GET(self):
        query, state = dict(parse_qsl(urlsplit(self.path).query)), self.server
        found = [each for each in state.statements if each["stored"] > query.get("since", "")]
        start = int(query.get("start", 0))
        more = f"/xapi/statements?since={query.get('since', '')}&start={start + 2}"
        page = {"statements": found[start : start + 2], "more": more if found[start + 2 :] else ""}
        status, headers, body = (state.faults and state.faults.pop(0)) or (200, {}, page)
        state.served += len(body.get("statements", ()))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def store():
    server = HTTPServer(("127.0.0.1", 0), Store)
    server.statements, server.faults, server.served = [], [], 0
    server.url = f"http://reader@127.0.0.1:{server.server_port}/xapi/"

    def add(*statements):
        for each in statements:
            server.statements.append(each | {"stored": f"2025-04-01T00:00:{len(server.statements):02}.000Z"})

    server.add = add
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_later_night_fetches_only_what_is_new_however_old_its_timestamp(store, mirror):
    store.add(*map(numbered, range(1, 8)))
    assert statuses(fetched(store.url, mirror)) == {"read": 7}
    store.served, before = 0, text_of(mirror)
    fetched(store.url, mirror)
    assert (store.served, text_of(mirror)) == (1, before)
    store.add(numbered(0, time="2024-01-01T00:00:00Z"), void(9, 3))
    assert statuses(fetched(store.url, mirror)) == {"read": 7, "voided": 1, "voids another statement": 1}
    assert store.served == 4


def test_a_busy_store_is_asked_again_and_a_broken_fetch_is_completed_later(store, mirror, monkeypatch):
    monkeypatch.setattr(record_store, "FILE_STATEMENTS", 2)
    store.add(*map(numbered, range(5)))
    store.faults = [(429, {"Retry-After": "0"}, {}), None, *[(503, {}, {})] * client.ATTEMPTS]
    with pytest.raises(LakbError, match=r"no answer in 5 tries \(503"):
        fetched(store.url, mirror)
    assert len(list(mirror.glob("*.jsonl"))) == 1
    assert statuses(fetched(store.url, mirror)) == {"read": 5}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((401, {}, {}), "401 Unauthorized. Check the user name"),
        ((200, {}, {"html": 1}), "does not answer with xAPI statements"),
        ((302, {"Location": "http://localhost:PORT/"}, {}), "points to another address"),
        ((200, {}, {"statements": [], "more": "//localhost:PORT/next"}), "points to another address"),
        ((200, {}, {"statements": [], "more": "/again"}), "lead in a circle"),
    ],
)
def test_a_wrong_answer_is_explained_and_no_other_origin_is_followed(store, mirror, fault, message):
    store.faults = [json.loads(json.dumps(fault).replace("PORT", str(store.server_port)))] * 3
    with pytest.raises(LakbError, match=message) as refusal:
        fetched(store.url, mirror)
    assert store.faults and PASSWORD not in str(refusal.value)


def test_a_password_is_needed_and_goes_unencrypted_to_no_other_machine(mirror, monkeypatch):
    # Neither connects: making the client sends nothing.
    with pytest.raises(LakbError, match="not sent unencrypted"):
        client.RecordStore("http://reader@lrs.example/xapi")
    monkeypatch.delenv(client.PASSWORD)
    with pytest.raises(LakbError, match="put the password of 'reader' in LAKB_SOURCE_PASSWORD"):
        client.RecordStore("https://reader@lrs.example/xapi")


def test_the_copy_holds_no_answers_and_nobody_who_was_forgotten(store, mirror):
    quiz = activity("quiz", "assessment")
    store.add(
        numbered(
            0,
            "scored",
            quiz,
            "kept",
            instructor="tutor1",
            result={"response": "SECRET", "score": {"scaled": 1}},
        ),
        numbered(1, actor="early"),
        numbered(2, actor="later"),
        numbered(3, actor="kept"),
        void(4, 3, "tutor1"),
        numbered(5, actor="later", timestamp=7),
    )
    assert load(fetched(store.url, mirror, "early")).enrolments["person"].to_list() == [
        "kept",
        "later",
        "tutor1",
    ]
    record_store.erase(mirror, forgetting("tutor1", f"{SITE.removeprefix('https://')}/later"))
    assert not any(word in text_of(mirror) for word in ("SECRET", "early", "later", "tutor1", PASSWORD))
    found = fetched(store.url, mirror, "early", "later", "tutor1")
    assert statuses(found) == {"read": 1, "voided": 1, "voids another statement": 1, "rejected": 1}
    assert load(found).submissions["score"].to_list() == [100]


@contextmanager
def ralph(folder):
    """Ralph's store, with its statements in a file, five to a page."""
    port = free_port()
    settings = {
        "APP_DIR": folder,
        "RUNSERVER_BACKEND": "fs",
        "RUNSERVER_MAX_SEARCH_HITS_COUNT": 5,
        "AUTH_FILE": folder / "auth.json",
    }
    command = ["env", *(f"RALPH_{name}={value}" for name, value in settings.items()), program("ralph")]
    account = ["-u", "reader", "-p", PASSWORD, "-s", "all", "-M", "mailto:reader@uni.example", "-w"]
    subprocess.run([*command, "auth", *account], check=True, capture_output=True, cwd=folder)
    (folder / "fs_lrs.jsonl").touch()
    serve = [
        "runserver",
        "-b",
        "fs",
        "--fs-default-directory-path",
        os.fspath(folder),
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    # Its server runs in a child process, so the whole group is ended.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, *serve], cwd=folder, start_new_session=True, **quiet) as process:
        try:
            for attempt in Retrying(stop=stop_after_delay(120), wait=wait_fixed(0.2), reraise=True):
                with attempt:
                    httpx.get(f"http://127.0.0.1:{port}/__lbheartbeat__", trust_env=False)
            yield f"127.0.0.1:{port}/xAPI"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_ralph_over_two_nights(tmp_path, mirror):
    def post(*statements):
        for each in statements:
            del each["context"]["instructor"], each["context"]["contextActivities"]["parent"]
            each["object"].pop("definition", None)
            each["context"]["contextActivities"]["grouping"][0]["definition"].pop("name")
        url, auth = f"http://{address}/statements", ("reader", PASSWORD)
        # This back end only creates its file, so what it held is put back afterwards.
        file = tmp_path / "ralph" / "fs_lrs.jsonl"
        earlier = file.read_bytes()
        file.unlink()
        httpx.post(url, json=statements, auth=auth, trust_env=False, timeout=60).raise_for_status()
        file.write_bytes(earlier + file.read_bytes())

    (tmp_path / "ralph").mkdir()
    with ralph(tmp_path / "ralph") as address:
        post(*map(numbered, range(10, 22)))
        assert statuses(fetched(f"http://reader@{address}", mirror)) == {"read": 12}
        post(numbered(30), numbered(1), void(31, 10))
        found = fetched(f"http://reader@{address}/statements", mirror)
        assert statuses(found) == {"read": 13, "voided": 1, "voids another statement": 1}
        assert [tally.rows for tally in found.tallies] == [12, 3]
        with pytest.raises(LakbError, match="401"):
            fetched(f"http://stranger@{address}", mirror)


def test_a_build_from_a_store_s_address_and_an_erasure(store, mirror, cli, tmp_path):
    store.add(numbered(0, actor="stays"), numbered(1, actor="leaves"))
    kb = tmp_path / "kb"
    for command in (["build", store.url, "--only", "standing"], ["forget", "leaves"], ["build"]):
        result = cli(*command, kb=kb)
        assert result.exit_code == 0, result.output
    kept = b"".join(file.read_bytes() for file in kb.rglob("*.json*"))
    assert b"stays" in kept and b"leaves" not in kept and PASSWORD.encode() not in kept
