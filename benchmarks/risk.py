"""Checks of the `risk` miner on OULAD that `lakb evaluate` does not make. Run it with OMP_NUM_THREADS=1.

audit: train on 2013 and test on 2014, with marks visible at once, as a public audit of OULAD models does.
shuffled: 2014J at day 28, after the earlier runs' outcomes have been shuffled among all their students.
cold: 2014J at day 56, with no finished run to learn from.
time: the CPU time of `risk` and `mastery` at day 28 of 2014J, and of each again once its model is remembered.
"""

import argparse
import time
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from lakb.evaluation import figures, reading, risk
from lakb.evaluation.past import Trial
from lakb.kb.folder import Folder
from lakb.mining import load_miner
from lakb.mining.learning_graph.metrics import auc
from lakb.mining.miner import Context, Outline
from lakb.mining.risk.options import RiskOptions
from lakb.pipeline.request import request_for

START = date(2014, 10, 1)
AUDIT = {13: 0.705, 27: 0.754, 41: 0.773, 55: 0.805}
"""The AUC of the audit's better model."""


@dataclass
class Institution:
    runs: list[Outline]
    load: object
    remembered: dict = field(default_factory=dict)

    def remember(self, label, runs, compute):
        if label not in self.remembered:
            self.remembered[label] = compute()
        return self.remembered[label]


def oulad(source, as_of=None, **settings):
    folder = Folder.at("no-knowledge-base")
    return reading(folder, request_for(folder, source, as_of, None, settings))


def aucs(students):
    models = [model for model in figures.MODELS if model in students]
    return ", ".join(f"{m} {auc(students['label'].to_numpy(), students[m].to_numpy()):.4f}" for m in models)


def audit(source):
    with oulad(source, marking_days=0) as past:
        trial = Trial(*([run for run in past.runs if year in run] for year in ("2013", "2014")))
        seen = pl.concat(past.load(run).students.select("person") for run in trial.trained)
        for day, theirs in AUDIT.items():
            everyone = risk.predictions(past, [trial], day)
            # The audit tests only the students who were not enrolled in 2013.
            for who, rows in {"all": everyone, "new": everyone.join(seen, on="person", how="anti")}.items():
                print(f"day {day}, {len(rows):,} students ({who}): {aucs(rows)}; audit {theirs}", flush=True)


def shuffled(source):
    options = RiskOptions()
    with oulad(source) as past:
        [(seen, unseen)] = risk.splits(past, past.trials(28, START), 28, options)
        seen = [example for example in seen if not example.companion]
        ends = np.cumsum([len(example.targets) for example in seen])[:-1]
        for seed in range(3):
            targets = np.random.default_rng(seed).permutation(np.vstack([e.targets for e in seen]))
            mixed = [replace(e, targets=part) for e, part in zip(seen, np.split(targets, ends), strict=True)]
            print(f"shuffle {seed}: {aucs(risk.predicted(mixed, unseen, options, seed))}", flush=True)


def mined(name, institution, settings):
    miner = load_miner(name)
    return miner.mine_across(institution, Context(settings, miner.options()))


def cold(source):
    with oulad(source) as past:
        lost = pl.concat(
            past.load(run).students.select(
                "person", run=pl.lit(run), label=pl.col("outcome").is_in(["fail", "withdrawn"])
            )
            for run in past.runs
        )
    with oulad(source, START + timedelta(56)) as now:
        results = mined(
            "risk",
            Institution([r.outline for r in now.runs.values() if r.outline.live], now.load),
            now.settings,
        )
    for run, result in results.items():
        if tables := getattr(result, "tables", None):
            rows = tables[0].rows.join(lost.filter(run=run), on="person")
            print(f"{run}: AUC for the outcome {auc(rows['label'].to_numpy(), rows['risk'].to_numpy()):.3f}")
        else:
            print(f"{run}: {result.reason}")


def cpu_time(source):
    with oulad(source, START + timedelta(28)) as now:
        for name in ("risk", "mastery"):
            institution = Institution([run.outline for run in now.runs.values()], now.load)
            for state in ("training", "remembered"):
                began = time.process_time()
                mined(name, institution, now.settings)
                print(f"{name}, {state}: {time.process_time() - began:.1f} CPU s", flush=True)


if __name__ == "__main__":
    checks = {"audit": audit, "shuffled": shuffled, "cold": cold, "time": cpu_time}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("oulad", type=Path, help="the data set's zip file")
    parser.add_argument("check", choices=checks)
    given = parser.parse_args()
    checks[given.check](given.oulad)
