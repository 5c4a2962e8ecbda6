"""One request's work, inside a worker process."""

import signal
from dataclasses import dataclass
from http import HTTPStatus

from lakb.casework.users import User
from lakb.errors import LakbError
from lakb.limits import Limits, enforce
from lakb.queries.scope import seen_by
from lakb.web.calls import Call
from lakb.web.replies import RefusedError, Reply
from lakb.web.routing import Route
from lakb.web.store_view import StoreView


@dataclass(frozen=True)
class Job:
    route: Route
    user: User
    call: Call


def work(store_view: StoreView, job: Job, limits: Limits) -> Reply:
    """Open `store_view` as the `job`'s user may see it, and answer the job from that alone, within the `limits`."""
    # Ctrl-C reaches the whole process group, but it is the server that stops its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        build = store_view.open()
    except LakbError as error:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
    with enforce(limits):
        return job.route.respond(seen_by(build, job.user), job.call)
