import os
from contextlib import closing
from functools import partial

from lakb.pipeline.executor import DIED, Workers


def test_only_the_call_that_ends_its_worker_fails():
    results = {}
    with closing(Workers(2)) as workers:
        for name, call in {"fatal": partial(os._exit, 1), "queued": partial(pow, 2, 3)}.items():
            workers.submit(call, partial(results.__setitem__, name))
        workers.share(os.getpid, partial(results.__setitem__, "shared"))
        workers.finish()
        workers.submit(partial(pow, 2, 4), partial(results.__setitem__, "later"))
        workers.collect()
    assert results == {"fatal": DIED, "queued": 8, "shared": os.getpid(), "later": 16}


def test_of_runs_that_share_a_call_only_the_one_that_ends_its_worker_fails():
    sizes, results = {f"R{number:02}": 100 - number for number in range(48)}, {}

    def call_for(runs):
        return partial(os._exit, 1) if "R00" in runs else partial(len, runs)

    with closing(Workers(2)) as workers:
        workers.share_runs(sizes, call_for, lambda runs, result: results.update(dict.fromkeys(runs, result)))
        workers.finish()
    assert results == dict.fromkeys(sizes, 2) | {"R00": DIED, "R01": 1}
