"""Load triples into an Oxigraph store."""

from pathlib import Path

import polars as pl
from pyoxigraph import RdfFormat, Store

from lakb.kb.triples import HAS_BLANK_NODE, everything, in_file, quads_of


def fill(store: Store, triples: pl.LazyFrame, scratch: Path) -> None:
    # Loading a file would rename blank nodes.
    with in_file(triples.filter(~HAS_BLANK_NODE), scratch) as file:
        # The writer escapes every term.
        store.bulk_load(path=file, format=RdfFormat.N_TRIPLES, lenient=True)
    store.bulk_extend(quads_of(triples.filter(HAS_BLANK_NODE).collect()))


def count_triples(build: Path) -> int:
    return (
        everything(build)
        .select(pl.struct("s", "p", "o").hash().n_unique())
        .collect(engine="streaming")
        .item()
    )
