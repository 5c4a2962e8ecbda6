"""What a worker answers, and the choice of its format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from mimeparse import best_match
from pyoxigraph import RdfFormat

from lakb.casework.access import Seen

HTML = "text/html"
JSON = "application/json"
GRAPH_FORMATS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/ld+json": RdfFormat.JSON_LD,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    JSON: RdfFormat.JSON_LD,
}


@dataclass(frozen=True)
class Reply:
    body: bytes
    media_type: str
    location: str | None = None
    """Where the client is sent instead."""
    seen: tuple[Seen, ...] = ()
    """What goes on the access trail before the reply is sent."""
    headers: Mapping[str, str] = field(default_factory=dict)


def redirect(path: str) -> Reply:
    """Send the client to `path` on this server, with a GET. This is the answer to a form that was accepted."""
    return Reply(b"", "text/plain", location=path)


class RefusedError(Exception):
    """A request that gets an error status, and a sentence that says what to do."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


def negotiate(accept: str, offered: Iterable[str]) -> str:
    """The media type among `offered` that the `accept` header prefers. A tie goes to the first."""
    types = list(offered)
    try:
        # mimeparse gives a tie to the last.
        chosen = best_match(types[::-1], accept or "*/*")
    except ValueError:
        chosen = ""
    if not chosen:
        raise RefusedError(
            HTTPStatus.NOT_ACCEPTABLE, f"The Accept header must allow one of {', '.join(types)}."
        )
    return chosen
