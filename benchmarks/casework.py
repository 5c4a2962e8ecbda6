"""What logging a contact costs, alone and in a crowd: python benchmarks/casework.py KB

It works on a copy of the knowledge base, and rebuilds that once, so the last build's sources must be there.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from whole.interfaces import served
from whole.watch import LAKB, command, median_seconds

import lakb

AT_ONCE = 50


def alone(folder, row):
    whom = (row["student"], "--run", row["run"], "--kb", folder)
    profile, record = (median_seconds(command(name, *whom)) for name in ("profile", "record"))
    print(f"lakb profile {profile:.3f} s, lakb record {record:.3f} s: {record / profile:.2f} times as long.")


def in_a_crowd(folder, rows):
    kb = lakb.open(folder)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        served(folder) as client,
        subprocess.Popen([*LAKB, "build", "--force", "--kb", folder], **pipes) as build,
    ):
        next(line for line in build.stderr if "mining" in line)
        began = time.perf_counter()
        calls = [
            subprocess.Popen(
                [
                    *LAKB,
                    "record",
                    row["student"],
                    "--run",
                    row["run"],
                    "--note",
                    f"call {n}.",
                    "--kb",
                    folder,
                ],
                **pipes,
            )
            for n, row in enumerate(rows)
        ]
        ids = [call.communicate()[0].strip() for call in calls]
        seconds = time.perf_counter() - began
        logged = [entry["id"] for entry in kb.rows("log")]
        done = {(row["run"], row["student"]) for row in kb.rows("worklist") if row["status"] == "done"}
        pages = [client.get("/student", params={"id": row["student"]}).text for row in rows]
        building = build.poll() is None
        build.communicate()
    print(
        f"{len(rows)} at once took {seconds:.1f} s, {'during' if building else 'outlasting'} a build that ended with "
        f"status {build.returncode}. Kept once: {sum(logged.count(id_) == 1 for id_ in ids)}. "
        f"Done on the worklist: {sum((row['run'], row['student']) in done for row in rows)}. "
        f"On the profile page: {sum(f'call {n}.' in page for n, page in enumerate(pages))}."
    )


def main(source):
    with tempfile.TemporaryDirectory() as home:
        folder = shutil.copytree(source, Path(home, "kb"))
        kb = lakb.open(folder)
        largest = max(kb.rows("runs"), key=lambda row: (row["status"] == "live", row["students"]))["run"]
        first, *others = kb.rows("worklist", run=largest)
        alone(folder, first)
        in_a_crowd(folder, others[:AT_ONCE])


if __name__ == "__main__":
    main(*sys.argv[1:])
