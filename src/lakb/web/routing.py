"""A route: an address, who may use it, and the function that answers it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

from lakb.casework.users import Role
from lakb.errors import LakbError
from lakb.queries.snapshot import Snapshot
from lakb.web.calls import Call
from lakb.web.replies import RefusedError, Reply

_REFUSALS = {
    Role.LEAD: "This is about a whole class, so it is for its lead, or for a tutor whose caseload is all of it.",
    Role.ANALYST: "This is only for analysts.",
    None: "This address does not say who may use it, so nobody may.",
}


@dataclass(frozen=True)
class Route:
    path: str
    answer: Callable[[Snapshot, Call], Reply]
    """It gets only what the user may see. It is pickled, so it must be a module-level function or a `partial`."""
    role: Role | None = None
    """The least that may use it, in the run that the parameter `run` names. With None, everyone is refused."""
    methods: tuple[str, ...] = ("GET",)
    is_query: bool = False
    """It runs apart from pages, under the limits for queries, and ends when its client leaves."""
    is_quick: bool = False
    """For a tutor it takes little time, so it has workers of its own and never waits for a slow page."""

    def respond(self, snapshot: Snapshot, call: Call) -> Reply:
        """The answer to a `call`, if the user whose `snapshot` this is has the role for it."""
        run = run_in(snapshot, call) if self.role is Role.LEAD and "run" in call.parameters else None
        if self.role is None or not snapshot.allows(self.role, run):
            raise RefusedError(HTTPStatus.FORBIDDEN, _REFUSALS[self.role])
        return self.answer(snapshot, call)


def run_in(snapshot: Snapshot, call: Call) -> str:
    """The id of the run that the `call` names, in its own letter case."""
    name = call.parameters.get("run", "")
    with not_found_on_error():
        return snapshot.run_id(name)


@contextmanager
def not_found_on_error() -> Iterator[None]:
    try:
        yield
    except LakbError as error:
        raise RefusedError(HTTPStatus.NOT_FOUND, str(error)) from None
