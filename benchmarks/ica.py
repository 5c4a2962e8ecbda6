"""Compare the algorithms of the `styles` miner.

    python benchmarks/ica.py planted    the Amari distance on synthetic sources of several shapes
    python benchmarks/ica.py oulad      styles in OULAD's runs, in their halves, and in noise made from them

The second needs LAKB_TEST_DATA. Run it with one thread (OMP_NUM_THREADS=1).
"""

import os
import sys
import tempfile
import time
from collections import Counter
from datetime import date
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.decomposition import FactorAnalysis

from lakb.mining import habits, styles
from lakb.mining.habits.space import active, points, varied
from lakb.mining.habits.tallies import counts_of
from lakb.mining.miner import Context
from lakb.mining.scaling import standardise
from lakb.mining.styles.ica import ALGORITHMS, unmix
from lakb.ontology import load_ontology
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files

COMPARED = ("nonparametric", "fastica")
SOURCES, TRIALS, NOISE_TRIALS = 5, 40, 5
SHAPES = {
    "skewed (gamma)": lambda random, size: random.gamma(4, size=size),
    "skewed (log-normal)": lambda random, size: random.lognormal(0, 0.7, size),
    "zero-heavy": lambda random, size: random.exponential(size=size) * (random.random(size) < 0.4),
    "bimodal, equal modes": lambda random, size: random.choice([-1, 1], size) + random.normal(0, 0.4, size),
    "bimodal, unequal modes": lambda random, size: (
        3 * (random.random(size) < 0.25) + random.normal(0, 0.6, size)
    ),
    "uniform": lambda random, size: random.random(size),
    "Laplace": lambda random, size: random.laplace(size=size),
}


def amari(product):
    """0 if the unmixing undoes the mixing but for order and scale, and at most 1."""
    sizes = np.abs(product)
    excess = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(sizes) * (len(sizes) - 1))


def planted():
    print(f"Mean Amari distance in {TRIALS} trials, and CPU time beside FastICA's:", *COMPARED)
    for name, shape in SHAPES.items():
        for students in (150, 1000):
            distances, seconds = Counter(), Counter()
            for seed in range(TRIALS):
                random = np.random.default_rng(seed)
                # A rotation, scaled by a limited amount, keeps the mixture well conditioned.
                mixing = np.linalg.qr(random.normal(size=(SOURCES, SOURCES)))[0] * random.uniform(
                    0.5, 2, SOURCES
                )
                mixed = standardise(shape(random, (students, SOURCES))) @ mixing
                for algorithm in COMPARED:
                    started = time.process_time()
                    unmixing = unmix(mixed, SOURCES, ALGORITHMS[algorithm], np.random.default_rng(seed))
                    seconds[algorithm] += (time.process_time() - started) * (seed > 0)
                    distances[algorithm] += amari(mixing @ unmixing) / TRIALS
            figures = " ".join(f"{distances[algorithm]:.3f}" for algorithm in COMPARED)
            print(f"{name:24} {students:5} {figures}  {seconds[COMPARED[0]] / seconds[COMPARED[1]]:.2f}x")


def amount_only(space, random):
    """The same values in each column, in an order that only one common factor governs: there is no style."""
    normal = standardise(ndtri(rankdata(space, axis=0) / (len(space) + 1)))
    loadings = np.abs(FactorAnalysis(1, svd_method="lapack").fit(normal).components_[0]).clip(0, 0.99)
    drawn = random.normal(size=(len(space), 1)) * loadings + random.normal(size=space.shape) * np.sqrt(
        1 - loadings**2
    )
    return np.take_along_axis(np.sort(space, axis=0), drawn.argsort(axis=0).argsort(axis=0), axis=0)


def score(runs, context):
    random, found, with_clicks = np.random.default_rng(0), Counter(), [0]
    for space, activities, clicks in runs:
        started = time.process_time()
        matches = styles.find_dimensions(space, activities, context)
        found["CPU ms"] += round(1000 * (time.process_time() - started))
        found.update({"runs with a style": bool(matches), "styles": len(matches)})
        with_clicks += [abs(np.corrcoef(match.source.scores, clicks)[0, 1]) for match in matches.values()]
        for half in np.array_split(random.permutation(len(space)), 2):
            again = styles.find_dimensions(space[half], activities, context)
            found["found again in a half"] += sum(
                name in again
                and int(np.corrcoef(again[name].source.scores, match.source.scores[half])[0, 1] >= 0.8)
                for name, match in matches.items()
            )
        for _ in range(NOISE_TRIALS):
            for kind, noise in (
                ("shuffled", random.permuted(space, axis=0)),
                ("amount only", amount_only(space, random)),
            ):
                found[f"in {NOISE_TRIALS * len(runs)} runs, {kind}"] += len(
                    styles.find_dimensions(noise, activities, context)
                )
    return dict(found) | {"largest correlation with clicks": round(float(max(with_clicks)), 2)}


def oulad_runs(knowledge):
    with tempfile.TemporaryDirectory() as unpacked, tempfile.TemporaryDirectory() as staged:
        files = find_files([Path(os.environ["LAKB_TEST_DATA"]) / "oulad.zip"], Path(unpacked))
        catalogue = read_sources(files, Settings(), Path(staged))
        for run in catalogue.runs:
            found = habits.mine(
                catalogue.load(run, date(2016, 1, 1)), Context(Settings(), habits.Options(), knowledge)
            )
            students, activities = active(found.handover["students"]), varied(found.handover["students"])
            yield points(students, activities), activities, counts_of(students, activities).sum(axis=1)


def oulad():
    ontology = load_ontology()
    knowledge = {term: ontology.pairs(term) for term in (*styles.MINER.reads, *habits.MINER.reads)}
    runs = list(oulad_runs(knowledge))
    for algorithm in COMPARED:
        context = Context(Settings(), styles.Options(algorithm=algorithm), knowledge)
        print(algorithm, score(runs, context))
        with patch("lakb.mining.styles.coherent_patterns", lambda space, patterns: set(patterns)):
            print("  without the test of coherence", score(runs, context))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("planted", "oulad"):
        {"planted": planted, "oulad": oulad}[name]()
