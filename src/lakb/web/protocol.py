"""Answers of the SPARQL 1.1 Protocol, and of the named queries."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from pyoxigraph import NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, parse, serialize

from lakb.ontology.terms import PREFIXES
from lakb.queries.library import Query
from lakb.queries.results import Results, write_results
from lakb.queries.snapshot import Snapshot
from lakb.web.replies import GRAPH_FORMATS, JSON, RefusedError, Reply, negotiate

TABLE_FORMATS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
    JSON: QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
}
SPREADSHEET_SUFFIX = ".csv"

_SERVICE = """
@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix void: <http://rdfs.org/ns/void#> .
[] a sd:Service ; sd:endpoint {endpoint} ; sd:supportedLanguage sd:SPARQL11Query ; sd:resultFormat {formats} ;
    sd:defaultDataset [ a sd:Dataset ; sd:defaultGraph [ a sd:Graph ; void:uriSpace "{base}" ] ] .
"""


class _LimitedBuffer(io.BytesIO):
    """Holds a whole result, up to a size limit, before any is sent, so that no client gets a truncated one."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.max_bytes = max_bytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self.max_bytes:
            raise RefusedError(
                HTTPStatus.INSUFFICIENT_STORAGE,
                f"The result is larger than the limit of {self.max_bytes:,} bytes. "
                "Ask for less with LIMIT, or use `lakb query` or `lakb export`.",
            )
        return super().write(data)


def answer(snapshot: Snapshot, text: str, accept: str, max_bytes: int) -> Reply:
    """The result of the query `text`, in the format that the `accept` header asks for, of at most `max_bytes`.

    The text is plain SPARQL: unlike in a `.rq` file, no comment in it declares a parameter.
    """
    return _serialised(snapshot.solve(Query("The query", "", {}, text)), accept, max_bytes)


def answer_named(
    snapshot: Snapshot, name: str, parameters: Mapping[str, str], accept: str, max_bytes: int
) -> Reply:
    """As `answer`, for the named query `name` with its `parameters`.

    If the name ends in `.csv`, the result is CSV with formulas escaped, which is safe to open in a spreadsheet.
    """
    stem = name if name in snapshot.queries else name.removesuffix(SPREADSHEET_SUFFIX)
    if stem not in snapshot.queries:
        raise RefusedError(HTTPStatus.NOT_FOUND, f"There is no query called {stem!r}. /queries lists them.")
    results = snapshot.solve(snapshot.queries[stem], parameters)
    if stem == name:
        return _serialised(results, accept, max_bytes)
    write_results(results, "csv", sheet := _LimitedBuffer(max_bytes))
    return Reply(sheet.getvalue(), "text/csv")


def list_queries(snapshot: Snapshot) -> Reply:
    return Reply(json.dumps(list(map(asdict, snapshot.queries.values())), indent=1).encode(), JSON)


def describe_service(snapshot: Snapshot, endpoint: str, accept: str) -> Reply:
    """The SPARQL service description of the URL `endpoint`, in the format that `accept` asks for."""
    formats = sorted(
        {form.iri for form in TABLE_FORMATS.values()} | {form.iri for form in GRAPH_FORMATS.values()}
    )
    turtle = _SERVICE.format(
        endpoint=NamedNode(endpoint),
        formats=", ".join(f"<{iri}>" for iri in formats),
        base=snapshot.manifest["base_iri"],
    )
    chosen = negotiate(accept, GRAPH_FORMATS)
    triples = parse(turtle, RdfFormat.TURTLE)
    return Reply(serialize(triples, format=GRAPH_FORMATS[chosen], prefixes=PREFIXES) or b"", chosen)


def _serialised(results: Results, accept: str, max_bytes: int) -> Reply:
    formats: Mapping[str, Any] = GRAPH_FORMATS if isinstance(results, QueryTriples) else TABLE_FORMATS
    chosen = negotiate(accept, formats)
    results.serialize(body := _LimitedBuffer(max_bytes), formats[chosen])
    return Reply(body.getvalue(), chosen)
