"""Let SHACL rules and OWL inference take turns until neither adds anything."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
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
from lakb.ontology.terms import LAKB, PREFIXES, RDF, SH

MAX_ROUNDS = 30
MAX_TERM_BYTES = 100_000
MAX_DERIVED_PER_FACT = 2
MIN_DERIVED_LIMIT = 200_000

_TARGETS = (SH.targetClass, SH.targetNode, SH.targetSubjectsOf, SH.targetObjectsOf, SH.target)


def read_by(rules: Sequence[Rule], graph: pl.LazyFrame, also: Iterable[str] = ()) -> pl.LazyFrame:
    """The part of a graph that rules can match or make, for a store that is quicker the less it holds.

    Args:
        rules: The rules.
        graph: All triples.
        also: The IRIs of more properties and classes to keep.
    """
    if any(rule.reads_anything for rule in rules):
        return graph
    whole = set(also).union(*(rule.any_value | rule.iris_written for rule in rules))
    named = [f"<{iri}>" for iri in whole.union(*(rule.iris_read for rule in rules))]
    any_value = pl.col("p").is_in([f"<{iri}>" for iri in whole - {RDF.type.value}])
    return graph.filter(pl.col("p").is_in(named), any_value | pl.col("o").is_in(named))


def apply_rules(
    store: Store,
    rules: Sequence[Rule],
    ontology: Ontology,
    reasoner: Reasoner,
    scratch: Path,
    facts: int,
    guard: Callable[[str], AbstractContextManager] = nullcontext,
    history: dict[Rule, pl.DataFrame] | None = None,
) -> pl.DataFrame:
    """Add what the rules derive to a store, and return it with each triple's `rule`.

    The rules of one `sh:order` settle before those of the next begin. A rule fires again when something that it
    reads has grown. The shipped rules are ordered so that one pass is enough, unless a user's rule feeds them.

    Args:
        store: Holds what the rules read.
        rules: In their order.
        ontology: Holds the shapes that `sh:condition` names.
        reasoner: Has been told the facts.
        scratch: A private folder for temporary files.
        facts: The size of the graph, which limits what rules may add.
        guard: Each rule runs inside it, and it is told the rule's name.
        history: What each rule has derived. To go on after adding to the store, pass the same dict again.
    """
    budget = max(MAX_DERIVED_PER_FACT * facts, MIN_DERIVED_LIMIT)
    history = {} if history is None else history
    inputs = {rule: {f"<{iri}>" for iri in rule.iris_read} for rule in rules}
    derived = [together([]).with_columns(rule=pl.lit(None, pl.String))]
    due = {rule for rule in rules if rule.own or rule not in history or LAKB.snoozed.value in rule.iris_read}
    rounds = Counter[Rule]()
    untold: list[pl.DataFrame] = []

    def add(triples: pl.DataFrame, rule: Rule | None, wakes_shipped: bool) -> None:
        if triples.is_empty():
            return
        store.extend(quads_of(triples))
        derived.append(triples.with_columns(rule=pl.lit(rule and str(rule.shape), pl.String)))
        if listening := [other for other in rules if other.own or wakes_shipped]:
            changed = pl.when(pl.col("p") == TYPE).then("o").otherwise("p").unique()
            touched = set(triples.select(changed).to_series())
            due.update(other for other in listening if other.reads_anything or inputs[other] & touched)

    def infer(wakes_shipped: bool) -> None:
        if untold:
            reasoner.tell(pl.concat(untold).lazy())
            untold.clear()
        add(reasoner.infer(), None, wakes_shipped)

    while due:
        order = min(rule.order[0] for rule in due)
        for rule in (rule for rule in rules if rule.order[0] == order and rule in due):
            due.remove(rule)
            earlier = history.get(rule)
            with guard(f"Rule {rule.name!r}"):
                triples = _fire(rule, store, ontology, scratch, budget, earlier)
            history[rule] = triples if earlier is None else pl.concat([earlier, triples])
            if triples.is_empty():
                continue
            if triples.select(pl.max_horizontal(pl.all().str.len_bytes().max())).item() > MAX_TERM_BYTES:
                raise LakbError(f"Rule {rule.name!r} makes a text of more than {MAX_TERM_BYTES:,} bytes.")
            rounds[rule] += 1
            if rounds[rule] > MAX_ROUNDS:
                raise _unsettled(rule, f"after {MAX_ROUNDS} rounds")
            budget -= len(triples)
            unforeseen = rule.own or earlier is not None
            add(triples, rule, unforeseen)
            untold.append(triples)
            if unforeseen:
                infer(wakes_shipped=True)
        infer(wakes_shipped=False)
    return pl.concat(derived)


def _fire(
    rule: Rule, store: Store, ontology: Ontology, scratch: Path, budget: int, earlier: pl.DataFrame | None
) -> pl.DataFrame:
    """The triples that a rule makes and the store lacks."""
    targets = _meeting_conditions(rule, store, ontology, scratch) if rule.conditions else None
    results: Any = store.query(rule.query(targets), prefixes=PREFIXES)
    triples = list(islice(results, budget + 1))
    if len(triples) > budget:
        raise _unsettled(rule, "with far more triples than the graph itself")
    triples = _with_stable_blank_nodes(triples, rule)
    quads = (Quad(triple.subject, triple.predicate, triple.object) for triple in triples)
    new = frame_of(quad for quad in quads if quad not in store)
    if earlier is None or new.is_empty():
        return new
    return _without_second_answers(new, earlier.join(frame_of(triples), on=["s", "p", "o"], how="anti"), rule)


def _without_second_answers(new: pl.DataFrame, withdrawn: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """A rule that would now give another value in place of one that it gave, such as a count, keeps its first.

    That is the value as of its turn. A rule that builds on its own results, and counts nothing, goes on.
    """
    if not rule.aggregates:
        withdrawn = withdrawn.filter(~pl.col("p").is_in([f"<{iri}>" for iri in rule.any_value] + [TYPE]))
    dropped = new.join(withdrawn, on=["s", "p"], how="semi")
    while len(dropped):
        new = new.join(dropped, on=["s", "p", "o"], how="anti")
        blank = dropped.filter(pl.col("o").str.starts_with("_:"))
        dropped = new.join(blank, left_on="s", right_on="o", how="semi")
    return new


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


def _unsettled(rule: Rule, when: str) -> LakbError:
    return LakbError(
        f"Rule {rule.name!r} never settles: it was still adding triples {when}. Make its pattern stop."
    )
