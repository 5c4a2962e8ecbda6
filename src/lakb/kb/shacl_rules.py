"""Let SHACL rules and OWL inference take turns until neither adds anything."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import polars as pl
from pyoxigraph import BlankNode, DefaultGraph, Quad, RdfFormat, Store, Triple

from lakb.errors import LakbError
from lakb.kb.owl_rl import TYPE, Reasoner
from lakb.kb.triples import frame_of, quads_of, together
from lakb.kb.validation import validate
from lakb.ontology import Ontology
from lakb.ontology.graph import Term
from lakb.ontology.rules import Rule
from lakb.ontology.terms import LAKB, PREFIXES, SH

MAX_ROUNDS = 30
MAX_TERM_BYTES = 100_000
MAX_DERIVED_PER_FACT = 2
MIN_DERIVED_LIMIT = 200_000

_TARGETS = (SH.targetClass, SH.targetNode, SH.targetSubjectsOf, SH.targetObjectsOf, SH.target)


def apply_rules(
    store: Store,
    rules: Sequence[Rule],
    ontology: Ontology,
    reasoner: Reasoner,
    scratch: Path,
    facts: int,
    guard: Callable[[str], AbstractContextManager] = nullcontext,
) -> pl.DataFrame:
    """Add what the rules derive to a store of `facts` triples, and return it with each triple's `rule`.

    Each rule runs inside `guard`, which is told its name.
    """
    budget = max(MAX_DERIVED_PER_FACT * facts, MIN_DERIVED_LIMIT)
    inputs = {rule: {f"<{iri}>" for iri in rule.reads()} for rule in rules}
    derived = [together([]).with_columns(rule=pl.lit(None, pl.String))]
    due = set(rules)

    def add(triples: pl.DataFrame, rule: Rule | None) -> None:
        store.extend(quads_of(triples))
        derived.append(triples.with_columns(rule=pl.lit(rule and str(rule.shape), pl.String)))
        touched = triples.select(pl.when(pl.col("p") == TYPE).then("o").otherwise("p").unique()).to_series()
        if len(touched):
            due.update(
                other for other in rules if other.reads_anything or not inputs[other].isdisjoint(touched)
            )

    for _ in range(MAX_ROUNDS):
        busy = []
        for _, same_order in groupby(rules, key=lambda rule: rule.order[0]):
            for rule in filter(due.__contains__, same_order):
                due.remove(rule)
                with guard(f"Rule {rule.name!r}"):
                    triples = _fire(rule, store, ontology, scratch, budget)
                if len(triples):
                    if (
                        triples.select(pl.max_horizontal(pl.all().str.len_bytes().max())).item()
                        > MAX_TERM_BYTES
                    ):
                        raise LakbError(
                            f"Rule {rule.name!r} makes a text of more than {MAX_TERM_BYTES:,} bytes."
                        )
                    budget -= len(triples)
                    add(triples, rule)
                    reasoner.tell(triples.lazy())
                    busy.append(rule)
            add(reasoner.infer(), None)
        if not due:
            return pl.concat(derived)
    raise _unsettled(busy, f"after {MAX_ROUNDS} rounds")


def _fire(rule: Rule, store: Store, ontology: Ontology, scratch: Path, budget: int) -> pl.DataFrame:
    """The triples that a rule makes and the store lacks."""
    targets = _meeting_conditions(rule, store, ontology, scratch) if rule.conditions else None
    results: Any = store.query(rule.query(targets), prefixes=PREFIXES)
    triples = list(islice(results, budget + 1))
    if len(triples) > budget:
        raise _unsettled([rule], "with far more triples than the graph itself")
    quads = (
        Quad(triple.subject, triple.predicate, triple.object)
        for triple in _with_stable_blank_nodes(triples, rule)
    )
    return frame_of(quad for quad in quads if quad not in store)


def _meeting_conditions(rule: Rule, store: Store, ontology: Ontology, scratch: Path) -> str:
    """A pattern for those of the rule's targets that conform to its `sh:condition` shapes."""
    focus = [row[0] for row in store.query(f"SELECT ?this {rule.targets}")]  # type: ignore[union-attr]
    shapes = [quad for quad in ontology.store if quad.predicate not in _TARGETS]
    shapes += [Quad(LAKB.conditions, SH.node, condition) for condition in rule.conditions]
    shapes += [Quad(LAKB.conditions, SH.targetNode, node) for node in focus]
    store.dump(graph := scratch / "conditions.nt", RdfFormat.N_TRIPLES, from_graph=DefaultGraph())
    failing = {v.node for v in validate(graph, shapes).violations if v.shape == str(LAKB.conditions)}
    if any(isinstance(node, BlankNode) for node in focus):
        raise LakbError(f"Rule {rule.name!r}: sh:condition is not supported on blank nodes. Give them IRIs.")
    return "VALUES ?this { " + " ".join(str(node) for node in focus if str(node) not in failing) + " }"


def _with_stable_blank_nodes(triples: list[Triple], rule: Rule) -> list[Triple]:
    """Name a rule's new blank nodes by what is said of them, so that firing it again adds nothing."""
    if not re.search(r"[\[(]|_:", rule.template) and "BNODE" not in rule.pattern.upper():
        return triples
    blank = {term for triple in triples for term in triple if isinstance(term, BlankNode)}
    # The engine's fresh labels are hexadecimal. Those already in the store start with another letter.
    names: dict[Term, str] = {node: "" for node in blank if node.value[0] not in "or"}
    for _ in range(3 if names else 0):
        said: dict[Term, list[str]] = {node: [] for node in names}
        for triple in triples:
            for place in (0, 2):
                if triple[place] in names:
                    said[triple[place]].append(f"{place} {[names.get(term, str(term)) for term in triple]}")
        for node, statements in said.items():
            names[node] = hashlib.sha256(f"{rule.shape}{sorted(statements)}".encode()).hexdigest()[:24]

    def stable(term: Term) -> Term:
        return BlankNode("r" + names[term]) if term in names else term

    return [Triple(stable(triple.subject), triple.predicate, stable(triple.object)) for triple in triples]


def _unsettled(rules: Iterable[Rule], when: str) -> LakbError:
    names = ", ".join(sorted({repr(rule.name) for rule in rules}))
    return LakbError(
        f"Rule {names} never settles: it was still adding triples {when}. Make its pattern stop."
    )
