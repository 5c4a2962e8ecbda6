"""Apply a user's own SPARQL in a process that is ended if a rule or a shape takes too much time or memory."""

import faulthandler
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from lakb.errors import LakbError
from lakb.limits import Limits, enforce
from lakb.pipeline.executor import DIED, call_alone

T = TypeVar("T")
Guard = Callable[[str], AbstractContextManager]
"""Puts the limits on a step, given its name."""
SECONDS, SECONDS_PER_TRIPLE = 20, 20e-6
BYTES, BYTES_PER_TRIPLE = 1_000_000_000, 1_000


def with_limits(call: Callable[[Guard], T], triples: int, scratch: Path) -> T:
    """Make a picklable call on a graph of this many triples, with a guard for each of its steps."""
    limits = Limits(SECONDS + SECONDS_PER_TRIPLE * triples, BYTES + BYTES_PER_TRIPLE * triples)
    (step := scratch / "step").write_text("The rules", encoding="utf-8")
    try:
        result = call_alone(partial(call, partial(_guarded, limits, step)))
    except MemoryError:
        result = DIED
    if result is not DIED:
        return result
    slow = time.time() - step.stat().st_mtime >= limits.seconds
    passed = f"{limits.seconds:.0f} s" if slow else f"{(limits.memory or 0) / 1e9:.1f} GB of memory"
    raise LakbError(
        f"{step.read_text(encoding='utf-8')} passed the limit of {passed}, and was stopped. "
        "Put the most selective pattern first, and join every pattern to another."
    )


@contextmanager
def _guarded(limits: Limits, step: Path, name: str) -> Iterator[None]:
    step.write_text(name, encoding="utf-8")
    faulthandler.disable()
    with enforce(limits):
        yield
