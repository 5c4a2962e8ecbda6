"""Write what leaves the knowledge base."""

from __future__ import annotations

import os
from pathlib import Path
from typing import IO, TYPE_CHECKING

from pyoxigraph import RdfFormat

from lakb.errors import LakbError, nearest
from lakb.files import private_file
from lakb.queries.casework import CurrentCasework

if TYPE_CHECKING:
    import polars as pl
    import rdflib

    from lakb.queries import KnowledgeBase

FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "ntriples": RdfFormat.N_TRIPLES,
    "nquads": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "jsonld": RdfFormat.JSON_LD,
    "rdfxml": RdfFormat.RDF_XML,
}
BY_SUFFIX = {f".{form.file_extension}": name for name, form in FORMATS.items()}
BY_SUFFIX |= {".gexf": "gexf", ".json": "jsonld", ".xml": "rdfxml", ".owl": "rdfxml"}


TABLE_FORMATS = ("csv", "parquet")


def scope_of(identified: bool, aggregate: bool) -> str:
    if identified and aggregate:
        raise LakbError("An export is identified or aggregate, not both.")
    return "identified" if identified else "aggregate" if aggregate else "pseudonymous"


def triples_of(kb: KnowledgeBase, run: str | None, scope: str, as_linked_data: bool = True) -> pl.DataFrame:
    """Only linked data has alignments with other vocabularies, and a description of itself."""
    from lakb.kb.export import exported, permitted

    snapshot = kb.now()
    run = None if run is None else snapshot.run_id(run)
    casework = CurrentCasework.read(snapshot, run).triples() if scope == "identified" else ()
    with kb.folder.naming_damage():
        return (exported if as_linked_data else permitted)(kb.folder, snapshot.manifest, scope, run, casework)


def export(
    kb: KnowledgeBase,
    target: str | os.PathLike[str] | IO[bytes],
    form: str | None,
    run: str | None,
    scope: str,
    named_graph: bool = False,
) -> None:
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    if path and not form and path.suffix.lower()[1:] in TABLE_FORMATS:
        raise LakbError(
            f"There is a table for each kind of finding. Give --format {path.suffix.lower()[1:]} and a folder."
        )
    form = form or BY_SUFFIX.get(path.suffix.lower() if path else "", "turtle")
    if form not in (known := [*FORMATS, "gexf", *TABLE_FORMATS]):
        raise LakbError(f"There is no format called {form!r}.{nearest(form, known)}")
    if named_graph and not (form in FORMATS and FORMATS[form].supports_datasets):
        raise LakbError(f"The format {form} has no named graphs. Use nquads, trig or jsonld.")
    if form in TABLE_FORMATS:
        from lakb.queries.tables import write_tables

        if path is None:
            raise LakbError("There is a table for each kind of finding, so name a folder for them with -o.")
        write_tables(kb, path, form, run, scope)
    elif isinstance(target, str | os.PathLike):
        with private_file(Path(target)) as stream:
            export(kb, stream, form, run, scope, named_graph)
    elif form == "gexf":
        from lakb.queries.network import write_gexf

        if scope == "aggregate":
            raise LakbError("A network is made of individuals, so it has no aggregate export.")
        write_gexf(kb, target, run, scope == "identified")
    else:
        from lakb.kb.export import write_export

        write_export(triples_of(kb, run, scope), target, FORMATS[form], named_graph)


def to_rdflib(kb: KnowledgeBase, run: str | None, scope: str) -> rdflib.Graph:
    import rdflib

    from lakb.kb.triples import ntriples
    from lakb.ontology.terms import PREFIXES

    graph = rdflib.Graph().parse(data=ntriples(triples_of(kb, run, scope)), format="nt")
    for prefix, namespace in PREFIXES.items():
        graph.bind(prefix, namespace)
    return graph
