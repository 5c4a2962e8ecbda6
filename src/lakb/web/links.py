"""Where a link to a view leads: to an address on the server, or to an anchor within a report."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from lakb.keys import key_of

_PATHS = {"week": "/", "overview": "/runs"}


def address(view: str, **parameters: Any) -> str:
    """The server's path for `view`, with those of the `parameters` that are not None as its query string."""
    path = _PATHS.get(view, f"/{view}")
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path


def anchor(view: str, subject: str | None) -> str:
    """The id of a report's section for `view`. `subject` is the id of the student or run that it is about."""
    return f"{view}-{quote(subject or '', safe='')}"


def enrolment_anchor(run: str, pseudonym: str) -> str:
    """The id of the place on a page where contacts with the student with this `pseudonym` in the `run` show."""
    return f"at-{key_of([run, pseudonym])[:12]}"


@dataclass(frozen=True)
class Links:
    anchors: frozenset[str] | None = None
    """The sections of a report. None on the server, where every view can be reached."""

    def to(self, view: str, **parameters: Any) -> str | None:
        """The `href` for `view` with these `parameters`, or None if a report does not include it."""
        if self.anchors is None:
            return address(view, **parameters)
        target = anchor(view, parameters.get("id") or parameters.get("run"))
        return f"#{target}" if target in self.anchors else None
