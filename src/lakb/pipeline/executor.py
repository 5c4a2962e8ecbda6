"""Run calls on a standard executor: loky's worker processes, or a Dask cluster."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

from lakb.errors import LakbError
from lakb.records.findings import Skipped

MOST_WORKERS = 8
CONNECT_SECONDS, CLUSTER_PATIENCE = 5, 30
MOST_RUNS_A_CALL, MOST_BYTES_A_CALL, FEWEST_CALLS = 16, 2_000_000, 24
ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1"}
"""There is a process for each core, so more threads would only compete."""
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
"""loky would take a worker's loading of PyTorch for a leak, and replace it with a warning."""
DIED = Skipped("Its process was ended, perhaps for want of memory.", failed=True)

Call = Callable[[], Any]
"""It must be picklable, as a `partial` of a module's function is."""
Then = Callable[[Any], None]
"""Takes a call's result, or DIED, in the calling thread."""


class Workers:
    """Worker processes, beside this one. When they are all busy the caller does the work itself, or else waits."""

    def __init__(self, processes: int | None) -> None:
        self.count = (processes or min(cpu_count(), MOST_WORKERS)) - 1
        self.pending: dict[Future, tuple[Call, Then]] = {}
        self._long: set[Future] = set()
        self._pool: Any = None
        self._caller_waits = False
        self._parent_alive, self._held_open = multiprocessing.Pipe(duplex=False)

    def submit(self, call: Call, then: Then, long: bool = False) -> None:
        """Queue a call for the workers, if there are any. No shared call is queued behind a `long` one."""
        if not self.count:
            then(call())
            return
        try:
            self.pending[future := self.pool().submit(call)] = call, then
        except BrokenExecutor:
            self.close()
            self.submit(call, then, long)
        else:
            self._long.update([future] if long else [])

    def share(self, call: Call, then: Then, long: bool = False) -> None:
        """Give a call to a worker that is free, or will be after a short call. Otherwise make it here."""
        self.collect(block=False)
        while self._caller_waits and not self._has_room(long):
            self.collect()
        if self._has_room(long):
            self.submit(call, then, long)
        else:
            then(call())

    def _has_room(self, long: bool) -> bool:
        self._long.intersection_update(self.pending)
        return len(self.pending) + len(self._long) + long < 2 * self.count

    def expect(self, calls: int) -> None:
        """For many small calls, start the workers now, with one more in the caller's place.

        In the caller, polars has a thread for each core, and on small tables these only hinder one another.
        """
        if calls >= FEWEST_CALLS and self.count and not (self._pool or self._caller_waits):
            self.count, self._caller_waits = self.count + 1, True
            # loky starts its processes with the first call.
            self.pool().submit(os.getpid)

    def share_runs(
        self,
        sizes: Mapping[str, int],
        call_for: Callable[[list[str]], Call],
        then: Callable[[list[str], Any], None],
    ) -> None:
        """Share out work on runs, with small ones several to a call. It may still be pending afterwards.

        Args:
            sizes: The bytes of each run's records.
            call_for: Makes the call for some runs.
            then: Takes those runs and the result, which is DIED only for one run that ended its worker alone.
        """

        def finish(runs: list[str], result: Any) -> None:
            if result is DIED and len(runs) > 1:
                for run in runs:
                    then([run], call_alone(call_for([run])))
            else:
                then(runs, result)

        self.expect(sum(size < MOST_BYTES_A_CALL for size in sizes.values()))
        for runs in _batches(sizes):
            self.share(call_for(runs), partial(finish, runs), long=sizes[runs[0]] > MOST_BYTES_A_CALL)

    def map(self, calls: Sequence[Call]) -> list[Any]:
        """The calls' results, in order. A few calls are made here, with all of polars' threads."""
        if len(calls) < FEWEST_CALLS:
            return _make_each(calls)
        self.expect(len(calls))
        results: dict[int, Any] = {}
        size = min(MOST_RUNS_A_CALL, len(calls) // FEWEST_CALLS)
        for start in range(0, len(calls), size):
            self.share(partial(_make_each, calls[start : start + size]), partial(results.__setitem__, start))
        self.finish()
        if any(batch is DIED for batch in results.values()):
            raise LakbError(f"A worker could not read its files. {DIED.reason} Try --workers 1.")
        return [result for start in sorted(results) for result in results[start]]

    def finish(self) -> None:
        """Hand over all results."""
        while self.pending:
            self.collect()

    def collect(self, block: bool = True) -> None:
        """Hand over the results that are ready. With `block`, first wait for one."""
        for future in _first_done(self.pending) if block else wait(self.pending, 0).done:
            call, then = self.pending.pop(future)
            # A worker's death fails every call in its pool, so only one that also dies alone is to blame.
            died = isinstance(future.exception(), BrokenExecutor)
            then(call_alone(call) if died else future.result())

    def pool(self) -> Any:
        if not self._pool:
            self._pool = ProcessPoolExecutor(
                self.count,
                initializer=_start_worker,
                initargs=(self._parent_alive,),
                env=ONE_THREAD | NO_RESTARTS,
            )
        return self._pool

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


def _make_each(calls: Sequence[Call]) -> list[Any]:
    return [call() for call in calls]


def _batches(sizes: Mapping[str, int]) -> list[list[str]]:
    """Runs with neighbouring ids, which are stored together. The largest batch comes first."""
    most, room = min(MOST_RUNS_A_CALL, len(sizes) // FEWEST_CALLS), 0
    batches: list[list[str]] = []
    for run in sorted(sizes):
        if sizes[run] >= room or len(batches[-1]) >= most:
            batches.append([])
            room = MOST_BYTES_A_CALL
        batches[-1].append(run)
        room -= sizes[run]
    return sorted(batches, key=lambda runs: -sum(map(sizes.__getitem__, runs)))


def call_alone(call: Call) -> Any:
    """Make a call in a new process, which Ctrl-C ends. Gives DIED if the process does."""
    with closing(Workers(2)) as workers:
        try:
            (future,) = _first_done([workers.pool().submit(call)])
            return future.result()
        except BrokenExecutor:
            return DIED


def _first_done(futures: Collection[Future]) -> set[Future]:
    # Polars has the system resume a wait that a signal interrupts, so Ctrl-C is noticed only between waits.
    while not (done := wait(futures, 0.2, FIRST_COMPLETED).done):
        pass
    return done


def collect_less() -> None:
    """For processes that are lakb's own. Searching the libraries' objects for garbage costs a second in each."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _start_worker(parent_alive: Any) -> None:
    """End with the parent: a worker that outlived a killed build would go on writing to its cache."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            parent_alive.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_less()
    threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(address: str, calls: Iterator[tuple[Call, Then]]) -> None:
    """Make the calls on a Dask cluster, taking only as many at a time as keep it busy."""
    with _cluster(address) as client:
        from distributed import KilledWorker

        executor = client.get_executor(pure=False)
        pending: dict[Future, Then] = {}
        while True:
            room = max(2 * _threads_of(client, address) - len(pending), 0)
            for call, then in islice(calls, room):
                pending[executor.submit(call)] = then
            if not pending:
                return
            # Dask itself repeats a call whose worker dies, and gives up on one that keeps ending them.
            for future in wait(pending, 1, FIRST_COMPLETED).done:
                pending.pop(future)(DIED if isinstance(future.exception(), KilledWorker) else future.result())


def _threads_of(client: Any, address: str) -> int:
    try:
        client.wait_for_workers(1, timeout=CLUSTER_PATIENCE)
    except (OSError, RuntimeError):
        raise LakbError(
            f"The Dask cluster at {address} has had no workers for {CLUSTER_PATIENCE} s."
        ) from None
    return max(sum(client.nthreads().values()), 1)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise LakbError("--scheduler needs Dask. Install lakb with the extra `cluster`.") from None
    connected: Future = Future()

    def connect() -> None:
        try:
            connected.set_result(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            connected.set_exception(error)

    # Dask's own timeout does not cover a server that accepts the connection and never answers.
    threading.Thread(target=connect, daemon=True).start()
    try:
        client = connected.result(2 * CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise LakbError(
            f"Cannot reach the Dask scheduler at {address}: {str(error) or 'no answer'}"
        ) from None
    with client:
        yield client
