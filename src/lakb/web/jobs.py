"""One request's work, inside a worker process."""

import signal
from collections.abc import Callable
from http import HTTPStatus

from lakb.errors import LakbError
from lakb.limits import Limits, enforce
from lakb.queries.snapshot import Snapshot
from lakb.web.replies import RefusedError, Reply
from lakb.web.store_view import StoreView

Job = Callable[[Snapshot], Reply]
"""It is pickled to reach a worker, so it must be a module-level function or a `partial` of one."""


def work(store_view: StoreView, job: Job, limits: Limits) -> Reply:
    """Open `store_view` and run `job` on it, within the `limits`."""
    # Ctrl-C reaches the whole process group, but it is the server that stops its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        snapshot = store_view.open()
    except LakbError as error:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
    with enforce(limits):
        return job(snapshot)
