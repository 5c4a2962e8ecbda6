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
        while workers.pending:
            workers.collect()
        workers.submit(partial(pow, 2, 4), partial(results.__setitem__, "later"))
        workers.collect()
    assert results == {"fatal": DIED, "queued": 8, "shared": os.getpid(), "later": 16}
