"""CPU time of reading many folders of Moodle's downloads, beside polars' own reading of the same CSV files.

    POLARS_MAX_THREADS=1 python benchmarks/read_folders.py [COURSES ...]

Each folder has the log, gradebook, forum export and participants list of a synthetic class of 40. Half of
the courses have finished. The times are for one course, so they stay level if the cost is linear.
"""

import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from timeit import timeit

import polars as pl

from lakb.demo import generate
from lakb.sources import read_sources
from lakb.sources.catalogue import Catalogue
from lakb.sources.files import find_files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from exports import write
from moodle_downloads import downloads

DEMO = generate(students=40, courses=1)
FOLDERS = [downloads(run, datetime(2025, 11, 12, 23, tzinfo=UTC)) for run in DEMO.runs()]


def seconds_a_course(courses: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        work, site, found = Path(folder), Path(folder, "site"), list[Catalogue]()
        for number, files in zip(range(courses), cycle(FOLDERS)):
            write(site / f"C{number}", files)

        def read() -> None:
            found[:] = [read_sources(find_files([site], work), DEMO.settings, work / "cache")]

        def load() -> None:
            for name in found[0].runs:
                if run := found[0].load(name, DEMO.as_of):
                    found[0].is_settled(run)

        def polars() -> None:
            for path in site.glob("*/*.csv"):
                pl.read_csv(path, infer_schema=False)

        steps = {"polars": polars, "first reading": read, "nothing changed": read, "loading": load}
        return {
            name: timeit(step, timer=time.process_time, number=1) / courses for name, step in steps.items()
        }


if __name__ == "__main__":
    seconds_a_course(2)  # Imports are paid for once.
    for courses in map(int, sys.argv[1:] or [20, 80]):
        seconds = seconds_a_course(courses)
        steps = (
            f"{name} {1000 * own:.0f} ms ({own / seconds['polars']:.1f}x)" for name, own in seconds.items()
        )
        print(f"{courses} courses: {', '.join(steps)}")
