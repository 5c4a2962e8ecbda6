"""How well the `traits` miner recovers what is planted in the synthetic demo, and its CPU time.

Run it with one thread (OMP_NUM_THREADS=1). With LAKB_TEST_DATA set, it also mines every OULAD run.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from lakb.demo import generate
from lakb.mining import network, traits
from lakb.mining.miner import UnsupportedError
from lakb.mining.traits.components import principal_components
from lakb.mining.weeks import whole_weeks
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from factories import context

PLANTED = {"networkPosition": "network", "academicPerformance": "academic", "onlinePresence": "presence"}


def mine(run):
    earlier = {"network": network.mine(run, context(network.MINER))} if len(run.posts) else {}
    started = time.process_time()
    findings = traits.mine(whole_weeks(run, Settings()), context(traits.MINER, earlier=earlier))
    return findings, time.process_time() - started


def recovery(seed):
    demo = generate(seed=seed)
    for run in demo.runs():
        findings, _ = mine(run)
        rows = pl.concat((table.rows for table in findings.tables if table.of == "Enrolment"), how="align")
        rows = rows.join(demo.truth.filter(run=run.id), on="person")
        yield {
            "seed": seed,
            "components": findings.measures["components"],
            "rand": adjusted_rand_score(rows["kind"], rows["inLearnerGroup"].fill_null("outlier")),
        } | {
            name: rows.select(pl.corr(found, name)).item() for found, name in PLANTED.items() if found in rows
        }


def claims_on_noise(seed):
    noise = np.random.default_rng(seed).normal(size=(150, 10))
    try:
        return bool(principal_components(noise, traits.Options().significance, 0))
    except UnsupportedError:
        return False


if __name__ == "__main__":
    found = pl.DataFrame(row for seed in range(20) for row in recovery(seed))
    for label, rows in (("seed 0", found.filter(seed=0)), ("seeds 0 to 19", found)):
        print(f"{label}: {len(rows)} runs, {(rows['components'] == 3).sum()} with three components")
        print(f"  adjusted Rand index of at least 0.8 in {(rows['rand'] >= 0.8).sum()}")
        for name in ("rand", *PLANTED.values()):
            print(f"  {name:9} lowest {rows[name].min():.2f}, median {rows[name].median():.2f}")
    print(f"components claimed in {sum(map(claims_on_noise, range(1000)))} of 1,000 matrices of noise")
    for students in (150, 3_000, 50_000):
        [run] = generate(students=students, courses=1, terms=1).runs()
        print(f"{students:,} synthetic students: {mine(run)[1]:.2f} s")
    if data := os.environ.get("LAKB_TEST_DATA"):
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
            oulad = read_sources(
                find_files([Path(data) / "oulad.zip"], Path(scratch)), Settings(), Path(cache)
            )
            mined = [mine(oulad.load(run, date(2016, 1, 1))) for run in oulad.runs]
        explained = [findings.measures["variance_explained"] for findings, _ in mined]
        kept = Counter(findings.measures["components"] for findings, _ in mined)
        print(f"OULAD: {sum(seconds for _, seconds in mined):.1f} s; runs by components: {dict(kept)}")
        print(f"  variance explained from {min(explained):.0%} to {max(explained):.0%}")
