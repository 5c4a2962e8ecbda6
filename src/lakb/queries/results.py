"""Query results as Python values, and as files."""

import csv
import io
from collections.abc import Callable
from datetime import date, datetime
from typing import IO, Any

from pyoxigraph import (
    Literal,
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    QueryTriples,
    RdfFormat,
)

from lakb.errors import LakbError
from lakb.ontology.terms import XSD
from lakb.text import escape_formula

Results = QuerySolutions | QueryBoolean | QueryTriples

_VALUES: dict[NamedNode, Callable[[str], Any]] = {
    XSD.integer: int,
    XSD.decimal: float,
    XSD.double: float,
    XSD.float: float,
    XSD.boolean: lambda text: text == "true",
    XSD.date: date.fromisoformat,
    XSD.dateTime: datetime.fromisoformat,
}


def value_of(term: Any) -> Any:
    """A literal's Python value, or a node's IRI."""
    if type(term) is Literal and (convert := _VALUES.get(term.datatype)):
        try:
            return convert(term.value)
        except ValueError:
            pass
    return None if term is None else getattr(term, "value", str(term))


def tabulated(results: Results) -> tuple[list[str], list[list[Any]]]:
    """Any result's columns, and its rows of terms."""
    if isinstance(results, QueryBoolean):
        return ["answer"], [[Literal(bool(results))]]
    if isinstance(results, QueryTriples):
        return ["subject", "predicate", "object"], [list(triple) for triple in results]
    return [variable.value for variable in results.variables], [list(row) for row in results]


def write_results(results: Results, form: str, stream: IO[bytes]) -> None:
    """`json` and `xml` are the W3C's formats. `csv` and `tsv` are plain, and safe to open in a spreadsheet."""
    if form in ("csv", "tsv"):
        columns, rows = tabulated(results)
        text = io.StringIO()
        cells = (
            ["" if term is None else escape_formula(getattr(term, "value", str(term))) for term in row]
            for row in rows
        )
        csv.writer(text, delimiter="," if form == "csv" else "\t").writerows([columns, *cells])
        stream.write(text.getvalue().encode())
    elif isinstance(results, QueryTriples):
        forms = {"json": RdfFormat.JSON_LD, "xml": RdfFormat.RDF_XML, "turtle": RdfFormat.TURTLE}
        stream.write(results.serialize(format=forms[form]) or b"")
    elif form == "turtle":
        raise LakbError("Only a CONSTRUCT or DESCRIBE query gives Turtle.")
    else:
        stream.write(results.serialize(format=getattr(QueryResultsFormat, form.upper())) or b"")
