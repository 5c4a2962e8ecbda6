"""A class of a few students whose standing is known, as plain tables. It builds in about a second."""

import csv
import os
import subprocess
import sys
import warnings
from datetime import date, timedelta
from pathlib import Path

from pyoxigraph import CanonicalizationAlgorithm, Dataset

import lakb

START, AS_OF = date(2025, 9, 1), date(2025, 10, 11)
QUIET, ABSENT, LEFT = "quiet-one", "absent-one", "left-one"
STEADY = [f"steady-{number}" for number in range(9)]


def day(number):
    return START + timedelta(days=number)


def tables(run="R1", quiet_from=10):
    """Nine steady students, one who goes quiet, one who never comes, and one who withdraws."""
    active = dict.fromkeys(STEADY, 60) | {QUIET: quiet_from, LEFT: 5}
    return {
        "runs": [{"run": run, "course": "C", "start": START, "end": day(100)}],
        "enrolments": [
            {
                "run": run,
                "person": person,
                "name": f"Name of {person}",
                "withdrawn": day(6) if person == LEFT else None,
                "home_town": f"Town of {person}",
            }
            for person in [*STEADY, QUIET, ABSENT, LEFT]
        ],
        "events": [
            {"run": run, "person": person, "time": f"{day(number)} 10:00", "resource": "page"}
            for person, last in active.items()
            for number in range(0, last + 1, 2)
        ],
    }


def write(folder, content=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (content or tables()).items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)
    return folder


def build(home, content=None, **settings):
    """Write the class under `home` and build it in `home/kb`, with only the standing miner unless told otherwise."""
    return rebuild(
        home / "kb", write(home / "data", content), **{"as_of": AS_OF, "only": ["standing"], **settings}
    )


def rebuild(kb, sources=(), **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return lakb.build(sources, kb, **{"workers": 1, **settings})


def running(*arguments):
    """The command line as a process of its own."""
    environment = os.environ | {"PYTHONPATH": str(Path(lakb.__file__).parents[1])}
    command = [sys.executable, "-m", "lakb", *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def graph_of(kb):
    """Everything in the store, as sorted lines, but for the times at which the work was done."""
    dataset = Dataset(quad for quad in kb.now().store if not quad.predicate.value.endswith("#endedAtTime"))
    dataset.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    return sorted(map(str, dataset))


def flagged(kb, **parameters):
    return {(row["student"], row["rule"]) for row in kb.rows("actions", **parameters)}
