"""Time the server on a copy of a built knowledge base: pages, load across a rebuild, and queries beside Virtuoso.

python benchmarks/serve.py KB [pages] [load] [virtuoso]
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import psutil

import lakb
from lakb.web.links import address
from lakb.web.publishing import Target, publish
from lakb.web.views import RUN_VIEWS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from answers import bound_text, rows_of
from servers import TOKEN, serving, virtuoso

# All that the graph says of one student's enrolments, and of the findings and actions about them.
PROFILE = """SELECT ?run ?subject ?property ?value {{
    ?person lakb:personId "{student}" .
    ?enrolment lakb:person ?person ; lakb:inRun ?r .
    ?r lakb:runId ?run .
    {{ ?enrolment ?property ?value }} UNION {{ ?subject lakb:about ?enrolment ; ?property ?value }}
}}"""
REBUILD = "import lakb, sys; lakb.build(kb=sys.argv[1], capacity=float(sys.argv[2]))"


def milliseconds(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return 1000 * (time.perf_counter() - start), result


def cpu_seconds(server):
    """Of the server and its workers."""
    process = psutil.Process(server.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children()])


def largest_live_run(kb):
    return max(kb.rows("runs"), key=lambda row: (row["status"] == "live", row["students"]))["run"]


def pages(kb, server, options):
    run, listed = largest_live_run(kb), [row["student"] for row in kb.rows("worklist")]
    students = random.Random(0).sample(listed, min(len(listed), 50))
    groups = {
        "profile (on a worklist)": [address("student", id=student) for student in students],
        "overview": [address("overview")] * 7,
        **{f"{view} of {run}": [address(view, run=run)] * 7 for view in RUN_VIEWS},
    }
    print(f"{'page':32}{'first ms':>10}{'median ms':>11}{'slowest ms':>12}{'CPU ms':>8}")
    for name, paths in groups.items():
        first, _ = milliseconds(server.client.get, paths[0])
        before = cpu_seconds(server)
        times = [
            milliseconds(lambda path=path: server.client.get(path).raise_for_status())[0]
            for path in paths[1:]
        ]
        cpu = 1000 * (cpu_seconds(server) - before) / len(times)
        print(f"{name:32}{first:10.0f}{statistics.median(times):11.0f}{max(times):12.0f}{cpu:8.0f}")


def load(kb, server, options):
    """The clients go on for the given time, and in any case until the new build has been served for 5 s."""
    students = sorted({row["student"] for row in kb.rows("activity")})
    manifest, done = kb.now().manifest, threading.Event()

    def client(seed):
        chance, answers = random.Random(seed), []
        # httpx would take more of the machine than the server does.
        with closing(HTTPConnection("127.0.0.1", server.client.base_url.port)) as connection:
            while not done.is_set():
                query = urlencode({"query": PROFILE.format(student=chance.choice(students))})
                sent = time.perf_counter()
                connection.request("GET", f"/sparql?{query}", headers={"Authorization": f"Bearer {TOKEN}"})
                response = connection.getresponse()
                outcome = response.status if b"#inRun" in response.read() else f"{response.status}, no rows"
                answers.append((sent, time.perf_counter() - sent, outcome))
        return answers

    start, before = time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(options.clients) as pool:
        clients = [pool.submit(client, seed) for seed in range(options.clients)]
        try:
            time.sleep(options.seconds / 6)
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", REBUILD, kb.folder.path, str(manifest["capacity"] * 1.1)], check=True
            )
            ended = time.perf_counter()
            rebuilding = ended - began
            time.sleep(max(5, start + options.seconds - ended))
        finally:
            done.set()
    elapsed, answers = time.perf_counter() - start, [answer for each in clients for answer in each.result()]
    waits, during = (
        sorted(1000 * wait for _, wait, _ in answers),
        sum(began < sent < ended for sent, _, _ in answers),
    )
    print(
        f"{options.clients} clients for {elapsed:.0f} s, from build {manifest['build']} to {kb.now().manifest['build']}"
    )
    print(f"  answers by status: {dict(Counter(outcome for _, _, outcome in answers))}")
    print(
        f"  profile queries a second: {len(answers) / elapsed:.0f}; {during / rebuilding:.0f} in the "
        f"{rebuilding:.0f} s of the rebuild, and {(len(answers) - during) / (elapsed - rebuilding):.0f} outside it"
    )
    print(
        f"  ms: median {statistics.median(waits):.0f}, 99% {waits[len(waits) * 99 // 100]:.0f}, slowest {waits[-1]:.0f}"
    )
    print(f"  the server's CPU ms a query: {1000 * (cpu_seconds(server) - before) / len(answers):.1f}")


def beside_virtuoso(kb, server, options):
    """Each over HTTP as W3C JSON, the better of two tries, for the largest live run where the query takes one."""
    run = largest_live_run(kb)

    def here(text):
        return server.client.post("/sparql", data={"query": text}).raise_for_status().json()

    with TemporaryDirectory() as folder, virtuoso(Path(folder)) as store:
        target = Target(store.graphs, user=store.user, password=store.password)
        took, (graph, triples) = milliseconds(lambda: publish(kb, target, scope="identified", notify=print))
        print(f"Published {triples:,} triples in {took / 1000:.0f} s; Virtuoso holds {store.size(graph):,}.")
        print(f"{'query, for ' + run:28}{'rows':>7}{'lakb ms':>9}{'Virtuoso ms':>13}{'ratio':>7}  same")
        ratios = []
        for name, query in kb.now().queries.items():
            text = bound_text(query, run=run)
            ours, theirs = (
                min((milliseconds(ask, text) for _ in range(2)), key=lambda timed: timed[0])
                for ask in (here, lambda text: store.ask(text, graph))
            )
            rows = rows_of(ours[1], text)
            ratios.append(ours[0] / theirs[0])
            same = "yes" if rows == rows_of(theirs[1], text) else "NO"
            print(f"{name:28}{rows.total():7}{ours[0]:9.0f}{theirs[0]:13.0f}{ratios[-1]:7.2f}  {same}")
        print(f"lakb's time over Virtuoso's, geometric mean: {statistics.geometric_mean(ratios):.2f}")


PARTS = {"pages": pages, "load": load, "virtuoso": beside_virtuoso}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kb", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        kb = lakb.open(shutil.copytree(options.kb, Path(scratch, "kb")))
        print(f"{kb.now().manifest['triples']:,} triples as of {kb.now().manifest['as_of']}")
        with serving(kb.folder.path) as server:
            for part in options.parts:
                print()
                PARTS[part](kb, server, options)
