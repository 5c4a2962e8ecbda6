"""Answers of the SPARQL 1.1 Protocol, and of the named queries."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from http import HTTPStatus
from typing import Any

from pyoxigraph import NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, parse, serialize

from lakb.casework.access import Seen
from lakb.errors import LakbError
from lakb.ontology.terms import PREFIXES
from lakb.queries.access import seen_in_query
from lakb.queries.library import Query
from lakb.queries.results import Results, write_results
from lakb.queries.snapshot import Snapshot
from lakb.web.calls import FORM, Call, decoded, decoded_pairs
from lakb.web.replies import GRAPH_FORMATS, HTML, JSON, RefusedError, Reply, negotiate, redirect

TABLE_FORMATS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
    JSON: QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
}
SPREADSHEET_SUFFIX = ".csv"
MOST_NOTES, MAX_NOTE = 3, 200
DIRECT = "application/sparql-query"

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


def sparql(snapshot: Snapshot, call: Call) -> Reply:
    """The result of the query in `call` or, if it has none, the endpoint's description.

    The text is plain SPARQL: unlike in a `.rq` file, no comment in it declares a parameter.
    """
    if (text := _query_text(call)) is None:
        return (
            redirect("/query") if HTML in call.accept else _describe_service(snapshot, call.url, call.accept)
        )
    query = Query("The query", "", {}, text)
    reply, notes = _serialised(snapshot.solve(query), call.accept, call.max_bytes), snapshot.notes_on(query)
    # A header has little room, and a proxy may refuse a reply whose headers are long.
    shown = [note[:MAX_NOTE] for note in notes[:MOST_NOTES]]
    return replace(reply, seen=(Seen("SPARQL"),), headers={"Lakb-Notes": json.dumps(shown)} if shown else {})


def named_query(snapshot: Snapshot, call: Call) -> Reply:
    """The result of the query whose name is in the `call`'s path.

    If the name ends in `.csv`, the result is CSV with formulas escaped, which is safe to open in a spreadsheet.
    """
    name, parameters = call.path_parameters["name"], call.parameters
    stem = name if name in snapshot.queries else name.removesuffix(SPREADSHEET_SUFFIX)
    if stem not in snapshot.queries:
        raise RefusedError(HTTPStatus.NOT_FOUND, f"There is no query called {stem!r}. /queries lists them.")
    results = snapshot.solve(query := snapshot.queries[stem], parameters)
    seen = seen_in_query(snapshot, query, parameters)
    if stem == name:
        return replace(_serialised(results, call.accept, call.max_bytes), seen=seen)
    write_results(results, "csv", sheet := _LimitedBuffer(call.max_bytes))
    return Reply(sheet.getvalue(), "text/csv", seen=seen)


def list_queries(snapshot: Snapshot, call: Call) -> Reply:
    return Reply(json.dumps(list(map(asdict, snapshot.queries.values())), indent=1).encode(), JSON)


def _query_text(call: Call) -> str | None:
    """The query in a GET, a form POST or a direct POST. None for a GET that asks for the service description."""
    pairs, kind = decoded_pairs(call.query_string), call.content_type
    if call.method == "POST":
        if kind == FORM:
            pairs += decoded_pairs(call.body)
        elif kind in (DIRECT, "application/sparql-update"):
            pairs.append((kind.removeprefix("application/sparql-"), decoded(call.body)))
        else:
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Post a query as {FORM} or {DIRECT}.")
    keys = {key for key, value in pairs if value}
    if "update" in keys:
        raise RefusedError(HTTPStatus.FORBIDDEN, "This endpoint only reads. To add knowledge, write a rule.")
    if keys & {"default-graph-uri", "named-graph-uri"}:
        raise LakbError(
            "Everything is in the default graph, so name no default-graph-uri or named-graph-uri."
        )
    texts = [value for key, value in pairs if key == "query"]
    if len(texts) > 1 or (call.method == "POST" and not texts):
        raise LakbError("Send exactly one parameter called query.")
    return texts[0] if texts else None


def _describe_service(snapshot: Snapshot, endpoint: str, accept: str) -> Reply:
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
