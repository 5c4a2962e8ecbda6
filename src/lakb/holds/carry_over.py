"""Take held runs' facts from the last build into the next."""

from collections.abc import Mapping
from datetime import date

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.kb.names import Iris
from lakb.kb.triples import O, P, S, frame_of
from lakb.ontology.terms import LAKB, PROV, XSD


def carried_over(facts: pl.LazyFrame, causes: Mapping[str, tuple[str, date]], iris: Iris) -> pl.LazyFrame:
    """The runs' facts, marked with each one's cause and date, and the people, files and measures that they name."""
    run_of_subject = S.str.extract(f"^<({pl.escape_regex(iris.base)}run/[^/>]+)")
    own = facts.filter(run_of_subject.is_in([iris.run(run) for run in causes])).collect()
    shared = facts.filter(S.str.starts_with(f"<{iris.base}"), run_of_subject.is_null()).collect()
    # Findings across runs are mined again without these runs, so a link to one would come to mean something else.
    across = shared.filter(p=str(PROV.wasGeneratedBy))["s"].implode()
    own = own.filter(~O.is_in(across), ~P.is_in([str(LAKB.heldBecause), str(LAKB.heldSince)]))
    named = shared.filter(S.is_in(own["o"].implode()), ~S.str.starts_with(f"<{iris.base}miner/"))
    marks = [
        (NamedNode(iris.run(run)), term, value)
        for run, (cause, day) in causes.items()
        for term, value in (
            (LAKB.heldBecause, Literal(cause)),
            (LAKB.heldSince, Literal(str(day), datatype=XSD.date)),
        )
    ]
    return pl.concat([own, named, frame_of(marks)]).lazy()
