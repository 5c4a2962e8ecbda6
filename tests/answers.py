"""Compare the answers of different stores to a named query."""

import json
import re
from collections import Counter

from pyoxigraph import QueryResultsFormat

from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import XSD

NUMBERS = {XSD[name].value for name in ("integer", "decimal", "double", "float", "int")}


def bound_text(query, **values):
    """The query with its defaults, and those of the values that it has a parameter for."""
    given = {name: value for name, value in values.items() if name in query.parameters}
    return Sparql(query.text).bound(query.terms(given), for_editing=True)


def local_answer(snapshot, text):
    return json.loads(snapshot.solve(text).serialize(format=QueryResultsFormat.JSON))


def rows_of(answer, text):
    """The rows as a multiset. Numbers keep the six digits that Virtuoso prints."""
    # SPARQL leaves the order within a GROUP_CONCAT open.
    unordered = set(re.findall(r'GROUP_CONCAT\([^"]*"[^"]*"\) AS \?(\w+)', text))

    def cell(name, term):
        if term.get("datatype") == XSD.boolean.value:
            return float(term["value"] in ("true", "1"))
        if term.get("datatype") in NUMBERS:
            return float(f"{float(term['value']):.6g}")
        return " ".join(sorted(re.split(r"[,;]? ", term["value"]))) if name in unordered else term["value"]

    rows = answer["results"]["bindings"]
    return Counter(tuple((name, cell(name, term)) for name, term in sorted(row.items())) for row in rows)
