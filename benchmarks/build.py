"""The whole product, timed: python benchmarks/build.py OULAD.zip [PART ...]

OULAD's build and the floor always come first. The parts are interfaces, small, timestamped, incremental, plain,
scale, mooc, faculty (300 small runs) and university (3,000). The default is all of them, which takes about an hour and
15 GB of disk.
"""

import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path

import polars as pl
import psutil
from whole import inputs
from whole.interfaces import INTERFACES, time_interfaces, time_queries
from whole.university import University
from whole.watch import command, median_seconds, watch
from whole.yardsticks import floor, plain_way

import lakb
from lakb.kb.triples import everything

PLAIN_RUN, PLAIN_DAY = "EEE-2014J", 56


def build(title, options, folder):
    watched = watch("build", *options, "--kb", folder)
    kb = lakb.open(folder)
    runs = kb.rows("runs")
    size = f"{len(runs)} runs, {sum(run['students'] for run in runs):,} enrolments"
    print(f"\n{title} ({size}, {kb.now().manifest['triples']:,} triples): {watched}\n{watched.table()}")
    return watched


def show(seconds):
    print("\n".join(f"  {name:32}{value:8.3f} s" for name, value in seconds.items()))


def show_interfaces(folder, home):
    print(f"  {'Seconds':32}" + "".join(f"{name:>10}" for name in INTERFACES))
    for name, seconds in time_interfaces(folder, home).items():
        print(f"  {name:32}" + "".join(f"{each:10.3f}" if each else " " * 10 for each in seconds))


def oulad(source, home):
    built = build("OULAD", [source, "--as-of", inputs.AS_OF], home / "oulad")
    clicks = inputs.unpacked(source, home / "csv")["studentVle"]
    reading, loading = floor(clicks, home / "oulad" / "builds" / "1", home)
    print(
        f"The floor: {reading:.1f} s to read, {loading:.1f} s to load. Ratio {built.seconds / (reading + loading):.1f}."
    )
    return built


def show_queries(folder, cases=("all", "run", "student")):
    queries = time_queries(folder, cases)
    for case in cases:
        slowest = sorted(((s, name) for (kind, name), s in queries.items() if kind == case), reverse=True)
        print(
            f"Slowest of {len(slowest)} queries, {case}:",
            ", ".join(f"{name} {s:.3f} s" for s, name in slowest[:4]),
        )


def interfaces(source, home, full):
    show_queries(home / "oulad")
    show_interfaces(home / "oulad", home)


def plain(source, home, full):
    options = [source, "--as-of", inputs.AS_OF, "--run", PLAIN_RUN]
    ours = build(f"{PLAIN_RUN} alone", options, home / "one")
    steps = plain_way(
        inputs.unpacked(source, home / "csv"), PLAIN_RUN, PLAIN_DAY, home / "one" / "builds" / "1"
    )
    show(steps)
    print(
        f"The plain way: {sum(steps.values()):.0f} s, {sum(steps.values()) / ours.seconds:.0f} times as long."
    )


def small(source, home, full):
    print(f"\nlakb demo: {watch('demo', '--kb', home / 'demo')}")
    build("A class", inputs.synthetic(home / "class-data", students=100, courses=1, terms=1), home / "class")
    show_interfaces(home / "class", home)


def timestamped(source, home, full):
    options = inputs.synthetic(home / "timed-data", students=1000, courses=4)
    build("A synthetic institution with timestamps and forums", options, home / "timed")
    show_interfaces(home / "timed", home)


def incremental(source, home, full):
    whole = build(
        "OULAD in a folder a run",
        inputs.oulad_by_run(source, home / "runs", home / "staged"),
        home / "by-run",
    )
    for run in ("FFF-2014J", "FFF-2013J"):
        file = home / "runs" / run / "events.parquet"
        pl.read_parquet(file, memory_map=False).filter(pl.int_range(pl.len()) % 100 > 0).write_parquet(file)
        again = build(f"After a change to {run}", [], home / "by-run")
        print(f"That is {again.seconds / whole.seconds:.2f} of the full build.")


def scale(source, home, full):
    options = inputs.oulad_times(inputs.unpacked(source, home / "csv"), home / "ten-data", 10)
    print(
        f"That is {build('Ten times OULAD', options, home / 'ten').seconds / full.seconds:.1f} times as long."
    )
    student = lakb.open(home / "ten").rows("worklist", run="FFF0-2014J")[0]["student"]
    show({"lakb profile": median_seconds(command("profile", student, "--kb", home / "ten"))})


def mooc(source, home, full):
    build(
        "One synthetic run",
        inputs.synthetic(home / "mooc-data", students=50_000, courses=1, terms=1),
        home / "mooc",
    )


def small_runs(runs, home, full):
    """Build a synthetic university and its next night. Gives its folder."""
    made, folder = University(runs), home / f"runs-{runs}"
    first = build(f"{runs:,} small runs", made.write(home / f"data-{runs}"), folder)
    print(
        f"That is {first.seconds / full.seconds:.2f} times OULAD, and {1000 * first.seconds / runs:.0f} ms a run."
    )
    night = build("The next night", made.write(home / f"data-{runs}", night=1), folder)
    print(f"That is {night.seconds / first.seconds:.2f} of the first build.")
    return folder


def compare_with_forced(folder, *options):
    nightly, stored = triples_in(folder), len(lakb.open(folder).now().store)
    build("The same night, forced", ["--force", *options], folder)
    forced = triples_in(folder)
    differing = len(nightly) + len(forced) - 2 * nightly.is_in(forced.implode()).sum()
    print(
        f"{differing:,} of {len(nightly):,} triples differ from the nightly build's, whose store held {stored:,} "
        f"against {len(lakb.open(folder).now().store):,}."
    )


def triples_in(folder):
    """As distinct hashes."""
    kb = lakb.open(folder)
    triples = everything(kb.folder.build(kb.now().manifest["build"]))
    return triples.select(pl.struct(pl.all()).hash().unique()).collect().to_series()


def faculty(source, home, full):
    compare_with_forced(small_runs(300, home, full))


def university(source, home, full):
    from distributed import LocalCluster

    folder = small_runs(3000, home, full)
    alone = {"threads_per_worker": 1, "env": {"POLARS_MAX_THREADS": "1"}}
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None, **alone) as cluster:
        compare_with_forced(folder, "--scheduler", cluster.scheduler_address)
    show_queries(folder, ("run", "student"))
    show_interfaces(folder, home)


PARTS = {
    part.__name__: part
    for part in (interfaces, small, timestamped, incremental, plain, scale, mooc, faculty, university)
}


def main(source, *parts):
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore", UserWarning)
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )
    with tempfile.TemporaryDirectory() as home:
        full = oulad(Path(source), Path(home))
        for name in parts or PARTS:
            PARTS[name](Path(source), Path(home), full)


if __name__ == "__main__":
    main(*sys.argv[1:])
