"""Limits on the time and memory of a worker process. Oxigraph cannot interrupt a query, so the process is ended."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int | None = None
    """How many more bytes the worker may allocate than it held before the job."""


@contextmanager
def enforce(limits: Limits) -> Iterator[None]:
    """On Linux, have the kernel cap memory and kill the process at the time limit, even if its parent has died."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if limits.memory:
        used = int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
        resource.setrlimit(
            resource.RLIMIT_DATA,
            (
                used + limits.memory if soft == resource.RLIM_INFINITY else min(used + limits.memory, soft),
                hard,
            ),
        )
    # A core dump would put students' data in a file of its own.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_REAL, limits.seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
