"""Say what a graph holds in other vocabularies too, so that a reader needs no reasoner."""

import polars as pl
from pyoxigraph import Quad

from lakb.kb.owl_rl import TYPE, Reasoner
from lakb.kb.triples import O, P, frame_of
from lakb.kb.writer import BACKBONE
from lakb.ontology import HOME, Ontology, parse_turtle
from lakb.ontology.terms import LAKB, PROV


def alignment_axioms() -> list[Quad]:
    files = sorted((HOME / "alignments" / "owl").glob("*.ttl"))
    return [quad for file in files for quad in parse_turtle(file.read_text(encoding="utf-8"), file.name)]


def with_alignments(triples: pl.DataFrame) -> pl.DataFrame:
    """The triples, the axioms that align them with schema.org and PROV-O, and what follows from those."""
    axioms = alignment_axioms()
    stated = pl.concat([triples, frame_of(axioms)])
    reasoner = Reasoner(Ontology(axioms, [], {}))
    reasoner.tell(stated.lazy())
    return pl.concat([stated, reasoner.infer(), _influences(triples)])


def _influences(triples: pl.DataFrame) -> pl.DataFrame:
    """Each enrolment, resource and assessment is influenced by the miners' runs that assert its properties."""
    graph = triples.lazy()
    runs = graph.filter(p=str(LAKB.inRun)).select("s", run="o")
    asserted = graph.filter(p=str(LAKB.asserts)).join(runs, on="s").select("run", p="o", mining="s")
    things = (
        graph.filter(P == TYPE, O.is_in([str(LAKB[name]) for name in BACKBONE]))
        .select("s")
        .join(runs, on="s")
    )
    pairs = graph.join(things, on="s").join(asserted, on=["run", "p"]).select("s", o="mining").unique()
    return pairs.select("s", p=pl.lit(str(PROV.wasInfluencedBy)), o="o").collect(engine="streaming")
