"""How often `styles`, `clusters` and `decisions` find what is planted, and what they add to a build.

    python benchmarks/styles.py recovery    synthetic sources, clusters and outcomes
    python benchmarks/styles.py small       CPU time for each run of 40, among few runs and many
    python benchmarks/styles.py cost        synthetic runs, and OULAD if LAKB_TEST_DATA is set

Run it with one thread (OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1).
"""

import os
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

import lakb
from lakb.demo import generate
from lakb.mining import clusters, decisions, load_miners, styles
from lakb.mining.decisions.cases import OUTCOME, cases_of, labelled
from lakb.mining.decisions.learning import learn
from lakb.mining.habits.tallies import ACTIVITIES, TIMES
from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.weeks import whole_weeks
from lakb.ontology import load_ontology
from lakb.pipeline.mining import contexts_for
from lakb.records.findings import Findings
from lakb.settings import Settings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from factories import InMemory

ONTOLOGY = load_ontology()
KNOWLEDGE = {term: ONTOLOGY.pairs(term) for term in styles.MINER.reads}
SCORES = dict(KNOWLEDGE["scoreProperty"])
MIXING = np.array([[(name, activity) in KNOWLEDGE["shownBy"] for activity in ACTIVITIES] for name in SCORES])


def activity_table(counts, outcomes=None):
    return pl.DataFrame(counts.round().clip(0), schema=list(ACTIVITIES)).with_columns(
        *(pl.lit(0).alias(time) for time in TIMES),
        person=pl.int_range(pl.len()),
        grade=pl.lit(None, pl.Float64),
        average_grade=pl.lit(None, pl.Float64),
        outcome=pl.Series([None] * len(counts) if outcomes is None else outcomes, dtype=pl.String),
    )


def mined(module, counts):
    earlier = {"habits": Findings(handover={"students": activity_table(counts)})}
    finished = SimpleNamespace(live=False)
    return module.mine(finished, Context(Settings(), module.Options(), KNOWLEDGE, earlier))


def recovered(shape, students, random):
    """The correlation of each reported dimension with its planted source."""
    sources = getattr(random, shape)(size=(students, len(SCORES)))
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    found = mined(styles, 400 + 25 * sources @ MIXING + random.normal(0, 4, (students, 10)))
    scores = {column.name: column for table in found.tables for column in table.rows}
    planted = zip(SCORES.values(), sources.T, strict=True)
    return [np.corrcoef(scores[name], source)[0, 1] for name, source in planted if name in scores]


def finds_the_number(number, spread, random):
    counts = np.repeat(random.uniform(80, 300, (number, 10)), 60, axis=0)
    return mined(clusters, counts + random.normal(0, spread, counts.shape)).measures["clusters"] == number


def gives_a_rule(students, random):
    table = activity_table(random.lognormal(3, 1, (students, 10)), random.choice(["pass", "fail"], students))
    cases = labelled([cases_of(table)], "outcome")[1]
    return learn(OUTCOME, cases, Context(Settings(), decisions.Options())) is not None


def recovery():
    random = np.random.default_rng(0)
    for shape, trials in (("uniform", 20), ("laplace", 20), ("normal", 100)):
        for students in (150, 1000):
            found = [r for _ in range(trials) for r in recovered(shape, students, random)]
            print(
                f"styles: {shape} sources, {students} students: {len(found)} of {5 * trials} reported, "
                f"{sum(r >= 0.9 for r in found)} with a correlation of 0.9 or more"
            )
    for spread in (10, 25):
        right = {n: sum(finds_the_number(n, spread, random) for _ in range(10)) for n in (2, 4, 8, 16)}
        print(f"clusters: spread {spread}, right in 10 trials, by planted number: {right}")
    for students in (130, 1000):
        found = sum(gives_a_rule(students, random) for _ in range(100))
        print(f"decisions: random outcomes, {students} students: a rule in {found} of 100 trials")


def milliseconds_a_run(courses):
    """By miner, for runs of 40 of which half are live. Cutting a run at its last whole week is left out."""
    demo, miners = (
        generate(students=40, courses=courses),
        load_miners(["associations", "styles", "decisions"]),
    )
    runs, contexts, found = demo.runs(), contexts_for(miners, demo.settings, ONTOLOGY), {}
    institution = InMemory(runs)
    views = [whole_weeks(run, demo.settings) for run in runs]
    for miner in miners:
        started = time.process_time()
        for run in views if miner.weekly else runs:
            earlier = {name: before for name in miner.after if (before := institution.findings(name, run.id))}
            with suppress(UnsupportedError):
                institution.found[miner.name, run.id] = miner.mine(
                    run, replace(contexts[miner.name], earlier=earlier)
                )
        if miner.mine_across:
            miner.mine_across(institution, contexts[miner.name])
        found[miner.name] = round(1000 * (time.process_time() - started) / len(runs), 1)
    return found


def small():
    milliseconds_a_run(3)  # Only the first pays for imports.
    for courses in (15, 60):
        print(f"CPU ms for each of {2 * courses} runs:", milliseconds_a_run(courses))


def built(source, as_of, miners):
    """The CPU seconds and triples of a cold build."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        started = sum(os.times()[:4])
        kb = lakb.build(source, folder, as_of=as_of, only=miners)
        enrolments = kb.query("runs")["students"].sum()
        return np.array([sum(os.times()[:4]) - started, kb.now().manifest["triples"] / enrolments])


def compare(label, source, as_of):
    without, whole = built(source, as_of, ["standing"]), built(source, as_of, ["styles", "decisions"])
    seconds, triples = whole - without
    print(
        f"{label:28} adds {seconds:5.1f} CPU s ({whole[0] / without[0]:.2f} times a build with no methods) "
        f"and {triples:.1f} triples an enrolment"
    )


def cost():
    for students in (150, 1_000, 10_000):
        demo = generate(students=students, courses=1)
        with tempfile.TemporaryDirectory() as folder:
            demo.write(Path(folder))
            if students == 150:
                built(folder, demo.as_of, ["styles", "decisions"])  # Only the first build pays for imports.
            compare(f"2 runs of {students:,} (synthetic)", folder, demo.as_of)
    if data := os.environ.get("LAKB_TEST_DATA"):
        compare("OULAD", Path(data) / "oulad.zip", "2016-01-01")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("recovery", "small", "cost"):
        {"recovery": recovery, "small": small, "cost": cost}[name]()
