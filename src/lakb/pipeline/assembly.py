"""From a build's facts to its whole graph: infer, apply the rules, rank and validate."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl
from pyoxigraph import Literal, Quad, Store

from lakb.casework import ranking
from lakb.casework.contacts import Contact
from lakb.casework.lottery import Draw, Settled
from lakb.casework.suggestions import Suggestion
from lakb.casework.triples import describe_contacts, describe_ranks, describe_snoozes, describe_worklists
from lakb.casework.worklist import Policy, drawn_worklists, listed_in, worklists
from lakb.errors import NonConformingError
from lakb.kb.loading import fill
from lakb.kb.names import Iris
from lakb.kb.owl_rl import Reasoner
from lakb.kb.shacl_rules import apply_rules, read_by
from lakb.kb.triples import GIVEN, everything, frame_of, scan
from lakb.kb.validation import Report, validate_triples
from lakb.ontology import Knowledge, load_ontology, save_knowledge
from lakb.ontology.graph import Graph
from lakb.ontology.rules import compile_rules
from lakb.ontology.terms import LAKB, PREFIXES, RDF, SH, XSD
from lakb.ontology.unknown_terms import check_terms
from lakb.pipeline.rule_checks import check_against_sources
from lakb.pipeline.rule_limits import Guard, with_limits
from lakb.queries.library import named_queries

MOST_IN_MEMORY = 10_000_000
"""Rules that read more triples than this work on disk."""
SNOOZE_ORDER = 1000
"""Rules of this `sh:order` or higher see which actions are snoozed."""
_PRIVATE_ACTIONS = (
    "SELECT ?action { ?action a lakb:Action ; lakb:rule ?rule MINUS { ?rule lakb:shareable true } }"
)


@dataclass(frozen=True)
class Ranked:
    """What a build leaves in casework."""

    suggestions: list[Suggestion]
    listed: set[tuple[str, str]]
    miners: set[tuple[str, str]]
    draws: list[Draw]


class Assembler:
    """Checks a user's knowledge when it is made, so that a faulty rule is reported before any mining.

    Its methods work on a build's folder, which holds `facts.parquet` to begin with.
    """

    def __init__(self, knowledge: Knowledge, thresholds: dict[str, float], checking: bool = True) -> None:
        """An erasure is not `checking` for unknown terms, since an older build may name one that has gone."""
        self.knowledge, self.thresholds, self.checking = knowledge, thresholds, checking
        named_queries(knowledge.queries)
        self.ontology = load_ontology(knowledge.turtle, thresholds)
        self.rules = compile_rules(self.ontology)
        if checking:
            check_terms(self.ontology, self.rules, knowledge.queries)
        self.reasoner = Reasoner(self.ontology, self.checking)
        self.notes: list[str] = []

    def infer(self, build: Path, contacts: Sequence[Contact], manifest: Mapping[str, Any]) -> None:
        """Write what the ontology and the contacts state, and what follows from that and the facts."""
        facts = scan(build / "facts.parquet")
        self.notes = check_against_sources(self.ontology, self.rules, facts) if self.checking else []
        log = describe_contacts(contacts, Iris(manifest["base_iri"]), date.fromisoformat(manifest["as_of"]))
        capacity = (LAKB.Worklist, LAKB.capacity, Literal(f"{manifest['capacity']:f}", datatype=XSD.decimal))
        stated = frame_of([*self.ontology.stored, *log, capacity]).unique(maintain_order=True)
        self.reasoner = Reasoner(self.ontology, self.checking)
        self.reasoner.tell(pl.concat([facts, stated.lazy()]))
        stated.write_parquet(build / "stated.parquet")
        self.reasoner.infer().write_parquet(build / "inferred.parquet")
        save_knowledge(build, self.knowledge, self.thresholds)

    def derive(
        self,
        build: Path,
        contacts: Sequence[Contact],
        settled: Settled,
        manifest: Mapping[str, Any],
        scratch: Path,
    ) -> Ranked:
        """Write what the rules derive, and the rankings and worklists. `settled` has the earlier draws."""
        if not any(self.ontology.file_of(rule.shape) or rule.reads_anything for rule in self.rules):
            return self._derive(build, contacts, settled, manifest, scratch, nullcontext)
        call = partial(
            _derive_apart, self.knowledge, self.thresholds, build, contacts, settled, manifest, scratch
        )
        return with_limits(call, _size(everything(build, GIVEN)), scratch)

    def _derive(
        self,
        build: Path,
        contacts: Sequence[Contact],
        settled: Settled,
        manifest: Mapping[str, Any],
        scratch: Path,
        guard: Guard,
    ) -> Ranked:
        graph, iris = everything(build, GIVEN), Iris(manifest["base_iri"])
        policy = Policy.of(self.ontology, manifest)
        read = read_by(self.rules, graph, also={LAKB.shareable.value, *ranking.terms_read()})
        store = Store(mkdtemp(dir=scratch) if _size(read) > MOST_IN_MEMORY else None)
        # With each subject's triples side by side in memory, rules take a quarter less time.
        fill(store, read.sort("s"), scratch)

        apply = partial(
            apply_rules,
            ontology=self.ontology,
            reasoner=self.reasoner,
            scratch=scratch,
            facts=_size(graph),
            guard=guard,
            history={},
        )
        early = [rule for rule in self.rules if rule.order[0] < SNOOZE_ORDER]
        derived = [apply(store, early)]
        if len(early) < len(self.rules) or any(LAKB.snoozed.value in rule.reads() for rule in early):
            store.extend(list(describe_snoozes(Graph(store), contacts, iris, policy)))
            derived.append(apply(store, self.rules))

        suggestions = ranking.suggestions_in(store)
        lists, draws = drawn_worklists(suggestions, contacts, policy, settled, manifest.get("seed", 0))
        snoozes = describe_snoozes(Graph(store), contacts, iris, policy)
        casework = frame_of([*describe_ranks(suggestions, iris), *describe_worklists(lists, iris), *snoozes])
        pl.concat([*derived, casework], how="diagonal").write_parquet(build / "derived.parquet")

        # A place in a default export must betray neither a contact nor the action of a private rule.
        shareable = ranking.suggestions_in(store) if _hide_private_actions(store) else suggestions
        places = [
            *describe_ranks(shareable, iris),
            *describe_worklists(worklists(shareable, (), policy), iris),
        ]
        frame_of(places).write_parquet(build / "shareable-ranks.parquet")
        return Ranked(suggestions, listed_in(lists), ranking.miners_in(store), draws)

    def validate(self, build: Path, scratch: Path) -> list[str]:
        """Raise unless the graph conforms. Gives the notes on the user's files, and the shapes' warnings."""
        if any(quad.predicate in (SH.select, SH.ask) for own in self.ontology.own.values() for quad in own):
            call = partial(_validate_apart, self.knowledge, self.thresholds, build, scratch)
            report = with_limits(call, _size(everything(build)), scratch)
        else:
            report = validate_triples(everything(build), self.ontology.written, scratch)
        if not report.conforms:
            raise NonConformingError(str(report), report.nodes_at_fault)
        return self.notes + [str(report)] * bool(report.violations)


def _derive_apart(knowledge: Knowledge, thresholds: dict[str, float], build: Path, *arguments: Any) -> Ranked:
    assembler = Assembler(knowledge, thresholds, checking=False)
    assembler.reasoner.tell(everything(build, GIVEN))
    assembler.reasoner.infer()
    return assembler._derive(build, *arguments)


def _validate_apart(
    knowledge: Knowledge, thresholds: dict[str, float], build: Path, scratch: Path, guard: Guard
) -> Report:
    with guard("A SPARQL constraint"):
        return validate_triples(
            everything(build), load_ontology(knowledge.turtle, thresholds).written, scratch
        )


def _size(triples: pl.LazyFrame) -> int:
    return triples.select(pl.len()).collect().item()


def _hide_private_actions(store: Store) -> bool:
    """Take the actions of private rules out of the ranking's sight. Says whether there were any."""
    found: Any = store.query(_PRIVATE_ACTIONS, prefixes=PREFIXES)
    actions = [action for (action,) in found]
    for action in actions:
        store.remove(Quad(action, RDF.type, LAKB.Action))
    return bool(actions)
