"""CPU time of the network, traits and pathways miners on synthetic classes of 40, three live and three finished.

OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 python benchmarks/small_runs.py
"""

import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

from lakb.demo import generate
from lakb.mining import network, pathways, traits
from lakb.mining.weeks import whole_weeks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from factories import context

if __name__ == "__main__":
    runs = generate(students=40).runs()
    print(f"{len(runs)} runs with a median of {median(len(run.events) for run in runs):,.0f} events")
    earlier = [{"network": network.mine(run, context(network.MINER))} for run in runs]
    for miner in (network.MINER, traits.MINER, pathways.MINER):
        seconds = []
        for run, found in zip(runs, earlier, strict=True):
            given = context(miner, earlier=found)
            mine = partial(miner.mine, whole_weeks(run, given.settings) if miner.weekly else run, given)
            seconds.append(min(repeat(mine, timer=time.process_time, repeat=9, number=1)))
        print(f"{miner.name}: median {1000 * median(seconds):.0f} ms, at most {1000 * max(seconds):.0f} ms")
