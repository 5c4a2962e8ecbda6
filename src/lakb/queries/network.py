"""The forum network as a networkx graph, and as a GEXF file for Gephi."""

from collections.abc import Hashable
from typing import IO, Any

import networkx as nx
import polars as pl
from scipy import sparse

from lakb.errors import LakbError
from lakb.kb.names import pseudonym_in
from lakb.queries import KnowledgeBase
from lakb.queries.library import parse_query
from lakb.queries.snapshot import Snapshot
from lakb.records.ties import Forum

PEOPLE = parse_query("""
    PREFIX lakb: <https://w3id.org/lakb#>
    SELECT ?person ?iri ?name WHERE {
        ?r lakb:runId ?run .
        ?e lakb:inRun ?r ; lakb:person ?iri .
        ?iri lakb:personId ?person .
        OPTIONAL { ?e lakb:name ?name }
    }""")


def to_networkx(kb: KnowledgeBase, run: str | None = None, identified: bool = True) -> nx.Graph:
    """People with their measures, and ties with their `weight`.

    A node is a person's id, or their pseudonym unless `identified`. In a graph of several runs it is a
    pair of the run and that, because a person's measures differ from run to run.
    """
    snapshot = kb.now()
    runs = [forum["run"] for forum in snapshot.rows(snapshot.find("forums"), run=run)]
    if not runs:
        raise LakbError(
            f"There is no forum network{'' if run is None else f' in {run}'}. It needs who posted in which "
            "thread; `lakb query miners` says why it was skipped."
        )
    graph = nx.Graph()
    for each in runs:
        nodes = _add_people(graph, snapshot, each, identified, among_runs=len(runs) > 1)
        _add_ties(graph, snapshot, each, nodes)
    return graph


def write_gexf(
    kb: KnowledgeBase, stream: IO[bytes], run: str | None = None, identified: bool = False
) -> None:
    nx.write_gexf(to_networkx(kb, run, identified), stream)


def _add_people(
    graph: nx.Graph, snapshot: Snapshot, run: str, identified: bool, among_runs: bool
) -> dict[str, Hashable]:
    """Add a run's people, and return their nodes by id, in the graph's order."""
    known = {row["person"]: row for row in snapshot.rows(PEOPLE, run=run)}
    shown = {person: person if identified else pseudonym_in(row["iri"]) for person, row in known.items()}
    nodes: dict[str, Hashable] = {}
    # The query orders equals by id, and that order would tell who is behind a pseudonym.
    for row in sorted(snapshot.rows(snapshot.find("network"), run=run), key=lambda row: shown[row["person"]]):
        person = row["person"]
        name = known[person]["name"] if identified else None
        values: dict[str, Any] = row | {"person": shown[person], "name": name, "label": name or shown[person]}
        nodes[person] = (run, shown[person]) if among_runs else shown[person]
        graph.add_node(nodes[person], **{key: value for key, value in values.items() if value is not None})
    return nodes


def _add_ties(graph: nx.Graph, snapshot: Snapshot, run: str, nodes: dict[str, Hashable]) -> None:
    posted = pl.from_dicts(snapshot.rows(snapshot.find("forum-threads"), run=run))
    place = pl.col("person").replace_strict({person: number for number, person in enumerate(nodes)})
    forum = Forum.of(posted.with_columns(place))
    everyone = list(nodes.values())
    tied = [everyone[number] for number in forum.people]
    ties = sparse.triu(forum.ties(), format="csr").sorted_indices().tocoo()
    graph.add_weighted_edges_from(
        (tied[a], tied[b], int(weight)) for a, b, weight in zip(ties.row, ties.col, ties.data, strict=True)
    )
