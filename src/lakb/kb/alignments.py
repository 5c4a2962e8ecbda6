"""Say what a graph holds in other vocabularies too, so that a reader needs no reasoner."""

import polars as pl
from pyoxigraph import Quad

from lakb.kb.owl_rl import Reasoner
from lakb.kb.triples import frame_of
from lakb.ontology import HOME, Ontology, parse_turtle


def alignment_axioms() -> list[Quad]:
    files = sorted((HOME / "alignments" / "owl").glob("*.ttl"))
    return [quad for file in files for quad in parse_turtle(file.read_text(encoding="utf-8"), file.name)]


def with_alignments(triples: pl.DataFrame) -> pl.DataFrame:
    """The triples, the axioms that align them with schema.org and PROV-O, and what follows from those."""
    axioms = alignment_axioms()
    stated = pl.concat([triples, frame_of(axioms)])
    reasoner = Reasoner(Ontology(axioms, [], {}))
    reasoner.tell(stated.lazy())
    return pl.concat([stated, reasoner.infer()])
