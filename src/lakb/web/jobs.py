"""One request's work, inside a worker process."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from lakb.errors import LakbError
from lakb.queries.snapshot import Snapshot
from lakb.web.replies import RefusedError, Reply
from lakb.web.store_view import StoreView

Job = Callable[[Snapshot], Reply]
"""It is pickled to reach a worker, so it must be a module-level function or a `partial` of one."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int | None = None
    """How many more bytes the worker may allocate than it held before the job."""


def work(store_view: StoreView, job: Job, limits: Limits) -> Reply:
    """Open `store_view` and run `job` on it, within the `limits`."""
    # Ctrl-C reaches the whole process group, but it is the server that stops its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        snapshot = store_view.open()
    except LakbError as error:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
    with _enforce(limits):
        return job(snapshot)


@contextmanager
def _enforce(limits: Limits) -> Iterator[None]:
    """On Linux, have the kernel cap memory and kill the process at the time limit, even if the server has died."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if limits.memory and soft == resource.RLIM_INFINITY:
        used = int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + limits.memory, hard))
    # A core dump would put students' data in a file of its own.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_REAL, limits.seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
