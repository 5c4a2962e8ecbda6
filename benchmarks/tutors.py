"""Time 100 tutors' lists and contacts on a copy of OULAD, while the next night's build runs.

python benchmarks/tutors.py KB --prepare OULAD.zip    # once: builds KB, with the live runs shared among the tutors
python benchmarks/tutors.py KB [cost] [load]

OULAD has no tutors, so the caseloads are synthetic.
"""

import argparse
import csv
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from serve import cpu_seconds

import lakb
from lakb.casework.users import Role, User, add_user

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import serving

AS_OF, LIVE = "2014-11-26", "2014J"
TARGET_MS = 200
REBUILD = "import lakb, sys; lakb.build(kb=sys.argv[1], as_of=sys.argv[2])"
EXPECTED = {"list": 200, "contact": 303, "profile": 200}


@dataclass
class Tutor:
    """A signed-in browser. httpx would take more of the machine than the server does."""

    port: int
    students: list[tuple[str, str]]
    """The run and id of each who has not been contacted, the most in need first."""
    cookie: str = ""
    notes: list[str] = field(default_factory=list)
    """Of the contacts that the server accepted."""
    answers: list[tuple[str, float, float, bool]] = field(default_factory=list)
    """Each request's kind, start, seconds and success."""

    def sign_in(self, token):
        response, _ = self._send("GET", f"/?token={token}")
        self.cookie = response.getheader("set-cookie").partition(";")[0]

    def do(self, kind):
        run, student = self.students[0]
        note = f"{run} {student} {len(self.notes)}"
        form = urlencode({"run": run, "student": student, "result": "reached", "note": note})
        request = {
            "list": ("GET", "/"),
            "contact": ("POST", "/contacts", form),
            "profile": ("GET", f"/student?{urlencode({'id': student})}"),
        }[kind]
        start = time.perf_counter()
        response, body = self._send(*request)
        # A page that lists nobody would be quick, and is no answer.
        succeeded = response.status == EXPECTED[kind] and (kind != "list" or b'class="worklist"' in body)
        self.answers.append((kind, start, time.perf_counter() - start, succeeded))
        if kind == "contact" and succeeded:
            self.notes.append(note)
            self.students.append(self.students.pop(0))

    def _send(self, method, path, body=None):
        headers = {
            "Cookie": self.cookie,
            "Accept": "text/html",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response, response.read()


def prepare(oulad, folder, tutors):
    """Build OULAD, with its live runs' students cut into equal caseloads in the order of run and id."""
    if folder.exists():
        sys.exit(f"{folder} exists. Name a new folder.")
    with zipfile.ZipFile(oulad) as archive:
        name = next(name for name in archive.namelist() if name.endswith("studentInfo.csv"))
        rows = csv.DictReader(archive.read(name).decode().splitlines())
    students = sorted(
        (f"{row['code_module']}-{LIVE}", row["id_student"])
        for row in rows
        if row["code_presentation"] == LIVE
    )
    (extra := folder.with_name(f"{folder.name}-tutors")).mkdir(exist_ok=True)
    with (extra / "enrolments.csv").open("w", encoding="utf-8", newline="") as stream:
        given = ((*each, f"tutor-{place * tutors // len(students)}") for place, each in enumerate(students))
        csv.writer(stream).writerows([("run", "person", "tutor"), *given])
    lakb.build([oulad, extra], folder, as_of=AS_OF)


def signed_in(kb, server):
    query = """SELECT ?tutor ?run ?student { ?e lakb:rank ?rank ; lakb:tutor ?tutor ; lakb:inRun ?r ; lakb:person ?p .
        ?r lakb:runId ?run . ?p lakb:personId ?student } ORDER BY ?rank"""
    tutors = {}
    for row in kb.rows(query):
        tutor = tutors.setdefault(row["tutor"], Tutor(server.client.base_url.port, []))
        tutor.students.append((row["run"], row["student"]))
    for name, tutor in tutors.items():
        with kb.casework.writing() as database:
            token = add_user(database, User(name, Role.TUTOR))
        tutor.sign_in(token)
    return list(tutors.values())


def cost(kb, server, tutors, options):
    """One request at a time. CPU time depends little on what else the machine is doing."""
    tutors[0].do("list")
    print("The server's CPU ms for each request:")
    steps = [("a tutor's first list", "list"), ("a contact", "contact"), ("a later list", "list")]
    for name, kind in (*steps, ("a tutor's first profile", "profile"), ("a later profile", "profile")):
        before = cpu_seconds(server)
        for tutor in tutors[1:]:
            tutor.do(kind)
        print(f"  {name:24}{1000 * (cpu_seconds(server) - before) / len(tutors[1:]):6.1f}")


def load(kb, server, tutors, options):
    """Each tutor opens their list, pauses, logs a contact, and is sent back to the list at once.

    They go on from 5 s before the rebuild until 15 s after it, so every tutor's first list from both builds counts.
    """
    earlier = Counter(row["note"] for row in kb.rows("log"))
    manifest, done, start = kb.now().manifest, threading.Event(), time.perf_counter()

    def work(seed, tutor):
        chance = random.Random(seed)
        done.wait(chance.uniform(0, options.pause))
        tutor.do("list")
        while not done.wait(options.pause * chance.uniform(0.5, 1.5)):
            tutor.do("contact")
            tutor.do("list")

    with ThreadPoolExecutor(len(tutors)) as pool:
        working = [pool.submit(work, *each) for each in enumerate(tutors)]
        try:
            time.sleep(5)
            night = date.fromisoformat(manifest["as_of"]) + timedelta(1)
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", REBUILD, kb.folder.path, str(night)], check=True)
            rebuilding = time.perf_counter() - began
            time.sleep(15)
        finally:
            done.set()
    for each in working:
        each.result()
    answers = [answer for tutor in tutors for answer in tutor.answers if answer[1] >= start]
    print(
        f"{len(tutors)} tutors, each logging a contact every {options.pause:g} s, through a rebuild of "
        f"{rebuilding:.0f} s: {len(answers) / (time.perf_counter() - start):.0f} requests a second"
    )
    print(
        f"{'':10}{'requests':>9}{'failed':>8}{'median ms':>11}{'95% ms':>8}{'slowest':>9}  within {TARGET_MS} ms"
    )
    for kind in ("list", "contact"):
        own = [answer for answer in answers if answer[0] == kind]
        waits = sorted(1000 * answer[2] for answer in own)
        print(
            f"{kind:10}{len(own):9}{sum(not answer[3] for answer in own):8}{statistics.median(waits):11.0f}"
            f"{waits[len(waits) * 95 // 100]:8.0f}{waits[-1]:9.0f}"
            f"  {sum(wait <= TARGET_MS for wait in waits) / len(waits):.1%}"
        )
    accepted = Counter(note for tutor in tutors for note in tutor.notes)
    logged = Counter(row["note"] for row in kb.rows("log")) - earlier
    print(
        f"contacts accepted {accepted.total():,}, lost {(accepted - logged).total()}, "
        f"doubled {(logged - accepted).total()}"
    )


PARTS = {"cost": cost, "load": load}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kb", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--prepare", type=Path, metavar="OULAD")
    parser.add_argument("--tutors", type=int, default=100)
    parser.add_argument("--pause", type=float, default=5, help="Mean seconds between one tutor's contacts.")
    options = parser.parse_args()
    if options.prepare:
        prepare(options.prepare, options.kb.absolute(), options.tutors)
        sys.exit()
    for part in options.parts:
        # Each part has a new copy and server, so that neither finds the other's caches.
        with TemporaryDirectory() as scratch:
            kb = lakb.open(shutil.copytree(options.kb, Path(scratch, "kb")))
            with serving(kb.folder.path) as server:
                PARTS[part](kb, server, signed_in(kb, server), options)
