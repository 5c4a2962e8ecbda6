"""Who has not opened the resources that matter: those that most of a class has opened, and those that a rule names.

Only the students who have *not* opened one are stated, since for a common resource they are the fewer.
"""

import re
from collections.abc import Sequence

import polars as pl
from pyoxigraph import Literal

from lakb.ontology import Ontology
from lakb.ontology.terms import LAKB, SH
from lakb.records import Run
from lakb.records.findings import Table

MOST_OF_CLASS = 0.5
OPENINGS = "Openings"
"""Names a table that `with_tracked_resources` replaces. Records are cached before the rules are known."""
_QUOTED = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")


def opening_tables(run: Run) -> list[Table]:
    """For a live run with a log, each resource's `openers` among the current students."""
    current = run.students.filter(pl.col("withdrawn").is_null())["person"]
    if not run.live or run.events.is_empty():
        return []
    openers = (
        run.events.lazy()
        .filter(pl.col("count") > 0, pl.col("person").is_in(current.implode()))
        .select("resource", "person")
        .unique()
        .drop_nulls()
        .group_by("resource")
        .agg(openers="person")
        .collect(engine="in-memory")
    )
    if openers.is_empty():
        return []
    resources = run.resources.select("resource", "title").join(openers, on="resource", how="left")
    return [Table(OPENINGS, resources.with_columns(pl.col("openers").fill_null([])))]


def named_resources(ontology: Ontology) -> list[str]:
    """In lower case, the texts by which a user's files may name resources.

    These are a file's values of `lakb:tracksResource` or, if it has none, whatever is quoted in those of its
    rules that read `lakb:hasNotOpened`.
    """
    names: set[str] = set()
    for quads in ontology.own.values():
        texts = [(quad.predicate, quad.object.value) for quad in quads if isinstance(quad.object, Literal)]
        queries = (text for term, text in texts if term in SH and "hasNotOpened" in text)
        quoted = {double or single for query in queries for double, single in _QUOTED.findall(query)}
        # A reason's plural ending is quoted too, and is part of almost every title.
        names |= {text for term, text in texts if term == LAKB.tracksResource} or quoted - {"s"}
    return sorted({name.lower() for name in names if any(map(str.isalnum, name))})


def with_tracked_resources(tables: Sequence[Table], names: list[str]) -> list[Table]:
    """A run's own tables, with its openings put into the ontology's terms.

    Args:
        tables: From `backbone`.
        names: From `named_resources`. One names each resource that has it as its id, or as part of its title.
    """
    others = [table for table in tables if table.of != OPENINGS]
    if len(others) == len(tables):
        return others
    openings = next(table.rows for table in tables if table.of == OPENINGS)
    enrolments = next(table.rows for table in tables if table.of == "Enrolment").lazy()
    current = enrolments.filter(role="StudentRole", hasWithdrawn=False).select("person")
    users, title = pl.col("openers").list.len(), pl.coalesce("title", "resource").str.to_lowercase()
    named = (
        pl.col("resource").str.to_lowercase().is_in(names) | title.str.contains_any(names) if names else False
    )
    resources = (
        openings.lazy()
        .join(current.select(size=pl.len()), how="cross")
        .with_columns(tracked=(users > MOST_OF_CLASS * pl.col("size")) | named)
    )
    tracked = resources.filter("tracked")
    lacking = (
        current.join(tracked.select("resource"), how="cross")
        .join(
            tracked.select("resource", person="openers").explode("person"),
            on=["resource", "person"],
            how="anti",
        )
        .group_by("person")
        .agg(hasNotOpened="resource")
    )
    figures = resources.select(id="resource", currentUsers=users, tracked=pl.when("tracked").then(True))
    of_resources, of_students = pl.collect_all([figures, lacking], engine="in-memory")
    return [*others, Table("Resource", of_resources, adds=True), Table("Enrolment", of_students, adds=True)]
