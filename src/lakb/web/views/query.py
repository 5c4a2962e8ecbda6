"""The SPARQL editor."""

from lakb.errors import LakbError
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import PREFIXES
from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data


def query(snapshot: Snapshot, name: str, run: str | None) -> Data:
    """The named query `name` as an example to edit, with its defaults and the `run`, if any, written in."""
    if name not in snapshot.queries:
        raise LakbError(f"There is no query called {name!r}.")
    example = snapshot.queries[name]
    parameters = {"run": run} if "run" in example.parameters else {}
    return {
        "example": example.name,
        "text": Sparql(example.text).bound(example.terms(parameters), for_editing=True),
        "prefixes": {**PREFIXES, **snapshot.prefixes},
        "examples": list(snapshot.queries),
        "runs": list(snapshot.runs),
    }
