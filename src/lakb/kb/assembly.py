"""From a build's facts to its whole graph: infer, apply the rules, rank and validate."""

from pathlib import Path

import polars as pl
from pyoxigraph import Store

from lakb.errors import NonConformingError
from lakb.kb.history import history_terms
from lakb.kb.loading import fill
from lakb.kb.owl_rl import TYPE, Reasoner
from lakb.kb.shacl_rules import apply_rules
from lakb.kb.triples import GIVEN, everything, frame_of, scan, together
from lakb.kb.validation import validate_triples
from lakb.kb.worklist import rank_worklists, worklist_terms
from lakb.ontology import Knowledge, load_ontology, save_knowledge
from lakb.ontology.rules import compile_rules
from lakb.ontology.terms import ATTR
from lakb.ontology.unknown_terms import check_terms

MOST_IN_MEMORY = 10_000_000
"""Rules that read more triples than this work on disk."""


class Assembler:
    """Checks a user's knowledge when it is made, so that a faulty rule is reported before any mining.

    Its methods work on a build's folder, which holds `facts.parquet` to begin with.
    """

    def __init__(self, knowledge: Knowledge, thresholds: dict[str, float]) -> None:
        self.knowledge, self.thresholds = knowledge, thresholds
        self.ontology = load_ontology(knowledge.turtle, thresholds)
        self.rules = compile_rules(self.ontology)
        check_terms(self.ontology, self.rules, knowledge.queries)
        self.reasoner = Reasoner(self.ontology)

    def infer(self, build: Path, log: pl.DataFrame) -> None:
        """Write what the ontology and the log state, and what follows from that and the facts."""
        facts = scan(build / "facts.parquet")
        self._check_attributes(facts)
        stated = together([frame_of(self.ontology.stored), log]).unique(maintain_order=True)
        self.reasoner.tell(pl.concat([facts, stated.lazy()]))
        stated.write_parquet(build / "stated.parquet")
        self.reasoner.infer().write_parquet(build / "inferred.parquet")
        save_knowledge(build, self.knowledge, self.thresholds)

    def derive(self, build: Path, capacity: float, scratch: Path) -> Store:
        """Write what the rules derive, and the worklists. Gives the store in which that was done."""
        graph = everything(build, GIVEN)
        read = self._what_rules_read(graph)
        size, size_read = (frame.select(pl.len()).collect().item() for frame in (graph, read))
        store = Store(scratch / "rules" if size_read > MOST_IN_MEMORY else None)
        fill(store, read, scratch)
        derived = apply_rules(store, self.rules, self.ontology, self.reasoner, scratch, size)
        ranks, shareable_ranks = rank_worklists(store, capacity)
        pl.concat([derived, ranks], how="diagonal").write_parquet(build / "derived.parquet")
        shareable_ranks.write_parquet(build / "shareable-ranks.parquet")
        return store

    def validate(self, build: Path, scratch: Path) -> list[str]:
        """Raise unless the graph conforms. Gives the shapes' warnings."""
        report = validate_triples(everything(build), self.ontology.store, scratch)
        if not report.conforms:
            raise NonConformingError(f"{report}\nThe knowledge base was left as it was.")
        return [str(report)] if report.violations else []

    def _what_rules_read(self, graph: pl.LazyFrame) -> pl.LazyFrame:
        """Rules run in a store of their own, which is quicker the less it holds."""
        if any(rule.reads_anything for rule in self.rules):
            return graph
        named = worklist_terms().union(
            history_terms(), *(rule.reads() | rule.writes() for rule in self.rules)
        )
        terms = [f"<{iri}>" for iri in named]
        return graph.filter(pl.col("p").is_in(terms), (pl.col("p") != TYPE) | pl.col("o").is_in(terms))

    def _check_attributes(self, facts: pl.LazyFrame) -> None:
        if self.ontology.own:
            terms = facts.select(pl.col("p").unique()).collect()["p"]
            attributes = [term[1:-1] for term in terms if term.startswith(f"<{ATTR.iri}")]
            check_terms(self.ontology, self.rules, attributes=attributes)
