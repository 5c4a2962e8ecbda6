"""What the builds of earlier dates said of each student."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl
from pyoxigraph import NamedNode

from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB

if TYPE_CHECKING:
    from lakb.queries import KnowledgeBase

COLUMNS = {
    "as_of": pl.String,
    "run": pl.String,
    "pseudonym": pl.String,
    "tutor": pl.String,
    "rank": pl.Int64,
    "risk": pl.Float64,
    "recent_events": pl.Int64,
    "priority": pl.Int64,
    "listed": pl.Int64,
    "rules": pl.String,
}
_BUILDS = """(
    SELECT max(build) AS build, as_of FROM builds
    WHERE (finished OR build = :current) AND as_of <= :as_of GROUP BY as_of
)"""


def history_of(kb: KnowledgeBase, run: str | None, student: str | None) -> pl.DataFrame:
    """A row for each date and student, from the last build of that date. One who has left the sources has no id."""
    graph = kb.now()
    chosen = {
        "current": graph.manifest.get("history"),
        "as_of": graph.manifest["as_of"],
        "run": None if run is None else graph.run_id(run),
        "pseudonym": None if student is None else pseudonym_in(graph.person(student).value),
    }
    source = f"{_BUILDS} CROSS JOIN suggestions USING (build)"
    if student is not None:
        source = f"ranked_students CROSS JOIN {_BUILDS} CROSS JOIN suggestions USING (build, run, pseudonym)"
    conditions = " AND ".join(
        f"{name} = :{name}" for name in ("run", "pseudonym") if chosen[name] is not None
    )
    query = (
        f"SELECT {', '.join(COLUMNS)} FROM {source} WHERE {conditions or 'TRUE'} ORDER BY as_of, run, rank"
    )
    with kb.casework.reading() as database:
        rows = pl.DataFrame(list(map(tuple, database.execute(query, chosen))), schema=COLUMNS, orient="row")
    ids = {
        pseudonym: graph.text(NamedNode(graph.iris.person(pseudonym)), LAKB.personId)
        for pseudonym in rows["pseudonym"].unique()
    }
    return rows.with_columns(
        pl.col("as_of").str.to_date("%Y-%m-%d"),
        pl.col("listed").cast(pl.Boolean),
        pl.col("rules").str.json_decode(pl.List(pl.String)),
    ).insert_column(
        2, pl.col("pseudonym").replace_strict(ids, default=None, return_dtype=pl.String).alias("student")
    )
