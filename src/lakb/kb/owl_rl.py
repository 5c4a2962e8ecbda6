"""OWL 2 RL inference as joins of data frames.

Only named classes get members, so the graph holds no triples about anonymous restrictions. Different IRIs name
different things. An axiom that this module cannot apply is refused by name.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations

import polars as pl
from pyoxigraph import BlankNode, Literal, NamedNode

from lakb.errors import LakbError, NonConformingError
from lakb.kb.data_ranges import MAX_DEPTH, Test, data_range, is_data_range, unsupported, value_of
from lakb.kb.relations import Key, Relations
from lakb.kb.triples import quads_of, together
from lakb.ontology import Ontology
from lakb.ontology.graph import Term
from lakb.ontology.terms import OWL, RDF, RDFS, short

TYPE = str(RDF.type)

_REFUSED = {OWL.sameAs, OWL.hasKey, OWL.hasSelf, OWL.ReflexiveProperty, OWL.NegativePropertyAssertion}
_REFUSED |= {OWL.bottomObjectProperty, OWL.bottomDataProperty, OWL.onProperties}
_TOP = (OWL.topObjectProperty, OWL.topDataProperty)
_AT_MOST = (OWL.maxCardinality, OWL.maxQualifiedCardinality, OWL.cardinality, OWL.qualifiedCardinality)
_NO_CONDITION = (
    OWL.allValuesFrom,
    OWL.complementOf,
    *_AT_MOST,
    OWL.minCardinality,
    OWL.minQualifiedCardinality,
)
"""Facts cannot show that something meets these, since a graph may lack some."""

Step = Callable[[], None]


@dataclass
class Axiom:
    apply: Step
    seen: dict[Key, int] | None = None
    """The size of each table that it read, when it last ran."""


class Reasoner:
    """Holds a graph's facts between calls, so that rules and inference can take turns."""

    def __init__(self, ontology: Ontology, checking: bool = True) -> None:
        """An erasure is not `checking` values against the user's data ranges, which an older build ignored."""
        self.ontology, self.facts = ontology, Relations()
        self._is_data_range = cache(partial(is_data_range, ontology))
        self._data_range = cache(partial(data_range, ontology))
        self._narrower = cache(self._narrower_restrictions)
        for quad in ontology.stored:
            for term in _REFUSED.intersection((quad.predicate, quad.object)):
                raise self._refusal(quad.subject, short(term.value))
        self.ends = {"s": self._named_ends(RDFS.domain), "o": self._named_ends(RDFS.range)}
        steps = [*self._axioms(), *self._constraints(), *(self._value_ranges() if checking else ())]
        self.axioms = [Axiom(step) for step in steps]
        # A run on no facts finds faulty axioms at once, and shows which classes and properties matter.
        self.facts.new = [self.infer()]
        self.relevant = {key[0] for key in self.facts.tables} | {TYPE}

    def tell(self, triples: pl.LazyFrame) -> None:
        """Take in more asserted triples."""
        relevant = triples.select("s", "p", "o").filter(pl.col("p").is_in(self.relevant)).cast(pl.Categorical)
        told, implied = pl.collect_all([relevant, self._types_of_ends(triples)], engine="streaming")
        typing = pl.col("p") == TYPE
        for (name,), rows in told.filter(typing).partition_by("o", as_dict=True).items():
            self.facts.add((TYPE, str(name)), rows.select("s"))
        for (name,), rows in told.filter(~typing).partition_by("p", as_dict=True).items():
            self.facts.add((str(name),), rows.select("s", "o"))
        self._conclude_types(implied)

    def infer(self) -> pl.DataFrame:
        """Apply the axioms until nothing follows, and return the new triples."""
        facts = self.facts
        while due := [axiom for axiom in self.axioms if self._is_due(axiom)]:
            for axiom in due:
                facts.read = {}
                axiom.apply()
                axiom.seen = facts.read
        new, facts.new = facts.new, []
        return together(new)

    def _is_due(self, axiom: Axiom) -> bool:
        return axiom.seen is None or any(len(self.facts.tables[key]) != n for key, n in axiom.seen.items())

    # Domains and ranges that are named classes. There are hundreds, so they are applied in one join.

    def _named_ends(self, axiom: NamedNode) -> pl.DataFrame:
        pairs = [
            (str(term), str(of))
            for term, of in self.ontology.links(axiom)
            if isinstance(of, NamedNode) and of != OWL.Thing and not self._is_data_range(of)
        ]
        return pl.DataFrame(pairs, schema={"p": pl.String, "class": pl.String}, orient="row")

    def _types_of_ends(self, triples: pl.LazyFrame) -> pl.LazyFrame:
        typed = (triples.join(of.lazy(), on="p").select(s=end, o="class") for end, of in self.ends.items())
        return pl.concat(typed).unique().cast(pl.Categorical)

    def _conclude_types(self, links: pl.DataFrame) -> None:
        for (name,), rows in links.partition_by("o", as_dict=True).items():
            self.facts.conclude((TYPE, str(name)), rows.select("s"))

    # The other axioms

    def _axioms(self) -> Iterator[Step]:
        links, subjects = self.ontology.links, self.ontology.subjects
        for axiom, end in ((RDFS.domain, "s"), (RDFS.range, "o")):
            for term, of in links(axiom):
                if isinstance(of, BlankNode) and not (
                    self.ontology.one(of, OWL.unionOf) or self._is_data_range(of)
                ):
                    yield partial(self._type_ends, term, end, of)
        for narrow, broad in links(RDFS.subClassOf) + _both_ways(links(OWL.equivalentClass)):
            if broad != OWL.Thing and not (self._is_data_range(narrow) or self._is_data_range(broad)):
                yield partial(self._subclass, narrow, broad)
        for operation in (
            OWL.intersectionOf,
            OWL.unionOf,
            OWL.disjointUnionOf,
            OWL.oneOf,
            OWL.complementOf,
            OWL.onProperty,
        ):
            for named in subjects(operation):
                if isinstance(named, NamedNode) and not self._is_data_range(named):
                    yield partial(self._defined_in_place, named)
        for narrow, broad in links(RDFS.subPropertyOf) + _both_ways(links(OWL.equivalentProperty)):
            if broad not in _TOP:
                yield partial(self._chain, [narrow], broad)
        symmetric = [(term, term) for term in subjects(RDF.type, OWL.SymmetricProperty)]
        for term, inverse in _both_ways(links(OWL.inverseOf)) + symmetric:
            if isinstance(term, NamedNode) and isinstance(inverse, NamedNode):
                yield partial(self._inverse, term, inverse)
        for term in [*subjects(RDF.type, OWL.TransitiveProperty), RDFS.subClassOf]:
            yield partial(self._chain, [term, term], term)
        for term, steps in links(OWL.propertyChainAxiom):
            yield partial(self._chain, self.ontology.items(steps), term)

    def _type_ends(self, term: Term, end: str, of: Term) -> None:
        self._conclude(of, self._links(term).select(s=end))

    def _subclass(self, narrow: Term, broad: Term) -> None:
        self._conclude(broad, self._members(narrow))

    def _defined_in_place(self, named: NamedNode) -> None:
        if not self.ontology.one(named, OWL.allValuesFrom):
            self.facts.conclude((TYPE, str(named)), self._satisfying(named, 0))
        self._entail(named, self._members(named), 0)

    def _chain(self, steps: list[Term], term: Term) -> None:
        def follow(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
            return left.join(right.rename({"s": "o", "o": "end"}), on="o").select("s", o="end")

        self._conclude_links(term, reduce(follow, map(self._links, steps)))

    def _inverse(self, term: Term, inverse: Term) -> None:
        self._conclude_links(inverse, self._links(term).select(s="o", o="s"))

    # Properties

    def _links(self, term: Term) -> pl.DataFrame:
        if isinstance(term, BlankNode):
            return self._links(self._inverted(term)).select(s="o", o="s")
        if term in (RDF.type, *_TOP):
            raise self._refusal(term, f"{short(term.value)} as a condition")
        return self.facts.get((str(term),))

    def _conclude_links(self, term: Term, links: pl.DataFrame) -> None:
        if isinstance(term, BlankNode):
            term, links = self._inverted(term), links.select(s="o", o="s")
        if term == RDF.type:
            self._conclude_types(links)
            return
        self._links(term)
        before = len(self.facts.new)
        self.facts.conclude((str(term),), links)
        for fresh in self.facts.new[before:]:
            self._conclude_types(self._types_of_ends(fresh.lazy()).collect())

    def _inverted(self, term: Term) -> NamedNode:
        if not isinstance(named := self.ontology.one(term, OWL.inverseOf), NamedNode):
            raise self._refusal(term, "a property with no name, other than an owl:inverseOf,")
        return named

    # Who is in a class

    def _members(self, of: Term, depth: int = 0) -> pl.DataFrame:
        if of == OWL.Thing:
            raise self._refusal(of, "owl:Thing as a condition")
        return (
            self._satisfying(of, depth + 1) if isinstance(of, BlankNode) else self.facts.get((TYPE, str(of)))
        )

    def _satisfying(self, of: Term, depth: int) -> pl.DataFrame:
        """Who meets a class expression."""
        one, items = partial(self.ontology.one, of), self.ontology.items
        if depth > MAX_DEPTH:
            raise self._refusal(of, f"a class expression nested more than {MAX_DEPTH} deep")
        if parts := one(OWL.intersectionOf):
            conditions = [part for part in items(parts) if part != OWL.Thing] or [OWL.Thing]
            members = (self._members(part, depth) for part in conditions)
            return reduce(lambda left, right: left.join(right, on="s", how="semi"), members)
        if parts := one(OWL.unionOf) or one(OWL.disjointUnionOf):
            return pl.concat(self._members(part, depth) for part in items(parts) or [OWL.Nothing])
        if parts := one(OWL.oneOf):
            return pl.DataFrame({"s": [str(part) for part in items(parts)]}, schema={"s": pl.Categorical})
        if (term := one(OWL.onProperty)) and (value := one(OWL.hasValue)) is not None:
            return _with_value(self._links(term), value).select("s")
        if term and (filler := one(OWL.someValuesFrom)):
            shown = self._with_values_from(self._links(term), filler, depth).select("s")
            return pl.concat([shown, *(self.facts.get(("some", str(other))) for other in self._narrower(of))])
        used = next((short(construct.value) for construct in _NO_CONDITION if one(construct)), None)
        raise self._refusal(of, f"{used} as a condition" if used else "an incomplete class expression")

    def _with_values_from(self, links: pl.DataFrame, filler: Term, depth: int) -> pl.DataFrame:
        if filler in (OWL.Thing, RDFS.Literal):
            return links
        if self._is_data_range(filler):
            return _with_literals(links, self._data_range(filler))
        return links.join(self._members(filler, depth), left_on="o", right_on="s", how="semi")

    def _narrower_restrictions(self, of: Term) -> list[Term]:
        """The other existential restrictions that imply this one, whose members need not show a value."""
        one, broader = self.ontology.one, self.ontology.closure
        return [
            other
            for other, filler in self.ontology.links(OWL.someValuesFrom)
            if other != of
            and one(of, OWL.someValuesFrom) in broader(filler, RDFS.subClassOf) | {OWL.Thing}
            and one(of, OWL.onProperty) in broader(one(other, OWL.onProperty) or other, RDFS.subPropertyOf)
        ]

    # What follows from being in a class

    def _conclude(self, of: Term, members: pl.DataFrame, depth: int = 0) -> None:
        if isinstance(of, BlankNode):
            self._entail(of, members, depth + 1)
        elif of != OWL.Thing:
            self.facts.conclude((TYPE, str(of)), members)

    def _entail(self, of: Term, members: pl.DataFrame, depth: int) -> None:
        """A union, an enumeration or a least number of values says nothing about any named thing."""
        one = partial(self.ontology.one, of)
        if depth > MAX_DEPTH:
            raise self._refusal(of, f"a class expression nested more than {MAX_DEPTH} deep")
        if parts := one(OWL.intersectionOf):
            for part in self.ontology.items(parts):
                self._conclude(part, members, depth)
        elif other := one(OWL.complementOf):
            both = members.join(self._members(other, depth), on="s")
            _forbid(both, f"is a {self.ontology.label(other)!r}, which the ontology says it cannot be")
        elif not (term := one(OWL.onProperty)):
            return
        elif (value := one(OWL.hasValue)) is not None:
            members = members.join(_with_value(self._links(term), value), on="s", how="anti")
            self._conclude_links(term, members.with_columns(o=pl.lit(str(value), pl.Categorical)))
        elif filler := one(OWL.allValuesFrom):
            links = self._links(term).join(members, on="s", how="semi")
            if self._is_data_range(filler):
                self._keep_in_range(term, filler, links)
            else:
                self._conclude(filler, links.select(s="o"), depth)
        elif most := next(filter(None, map(one, _AT_MOST)), None):
            links = self._links(term).join(members, on="s", how="semi")
            filler = one(OWL.onClass) or one(OWL.onDataRange) or OWL.Thing
            if not most.value.isdigit():
                raise self._refusal(of, f"the cardinality {most}")
            self._keep_at_most(int(most.value), term, self._with_values_from(links, filler, depth))
        elif ("some", str(of)) in self.facts.tables:
            self.facts.add(("some", str(of)), members)

    # Contradictions

    def _constraints(self) -> Iterator[Step]:
        ontology = self.ontology
        having = partial(ontology.subjects, RDF.type)

        def pairs(link: NamedNode, lists: list[Term]) -> list[tuple[Term, Term]]:
            return [
                *ontology.links(link),
                *(two for head in lists for two in combinations(ontology.items(head), 2)),
            ]

        lists = [ontology.one(node, OWL.members) for node in having(OWL.AllDisjointClasses)]
        for one, other in pairs(
            OWL.disjointWith, lists + [head for _, head in ontology.links(OWL.disjointUnionOf)]
        ):
            yield partial(self._keep_apart, one, other)
        lists = [ontology.one(node, OWL.members) for node in having(OWL.AllDisjointProperties)]
        for one, other in pairs(OWL.propertyDisjointWith, lists):
            yield partial(self._keep_links_apart, one, other)
        for term in having(OWL.FunctionalProperty):
            yield partial(self._keep_functional, term)
        for term in having(OWL.InverseFunctionalProperty):
            yield partial(self._keep_functional, term, inverse=True)
        for term in having(OWL.IrreflexiveProperty):
            yield partial(self._keep_one_way, term, only_loops=True)
        for term in having(OWL.AsymmetricProperty):
            yield partial(self._keep_one_way, term)
        yield lambda: _forbid(self._members(OWL.Nothing), "is in a class that can have no members")

    def _value_ranges(self) -> Iterator[Step]:
        """The shapes check the shipped ranges, so only the user's are checked here."""
        for quads in self.ontology.own.values():
            for quad in quads:
                if quad.predicate == RDFS.range and self._is_data_range(quad.object):
                    yield partial(self._keep_in_range, quad.subject, quad.object)

    def _keep_apart(self, one: Term, other: Term) -> None:
        label = self.ontology.label
        _forbid(
            self._members(one).join(self._members(other), on="s"),
            f"is both a {label(one)!r} and a {label(other)!r}, which the ontology says nothing can be",
        )

    def _keep_links_apart(self, one: Term, other: Term) -> None:
        both, label = self._links(one).join(self._links(other), on=["s", "o"]), self.ontology.label
        _forbid(both, f"has the same value for {label(one)!r} and {label(other)!r}, which are disjoint")

    def _keep_functional(self, term: Term, inverse: bool = False) -> None:
        links = self._links(term)
        if inverse:
            shared = links.filter(pl.len().over("o") > 1)
            _forbid(shared, f"shares its {self.ontology.label(term)!r}, which is inverse functional")
        else:
            self._keep_at_most(1, term, links)

    def _keep_at_most(self, most: int, term: Term, links: pl.DataFrame) -> None:
        crowded = links.filter(pl.len().over("s") > most)
        first: dict[object, str] = {}
        same = {text: first.setdefault(value_of(value), text) for text, value in _terms(crowded).items()}
        crowded = crowded.filter(pl.col("o").cast(pl.String).replace(same).n_unique().over("s") > most)
        _forbid(
            crowded,
            f"has more values of {self.ontology.label(term)!r} than the {most} that the ontology allows",
        )

    def _keep_one_way(self, term: Term, only_loops: bool = False) -> None:
        links = self._links(term)
        mutual = links.join(links.select(s="o", o="s"), on=["s", "o"])
        mutual, kind = (mutual.filter(s=pl.col("o")), "irreflexive") if only_loops else (mutual, "asymmetric")
        _forbid(mutual, f"is linked both ways by {self.ontology.label(term)!r}, which is {kind}")

    def _keep_in_range(self, term: Term, of: Term, links: pl.DataFrame | None = None) -> None:
        links = self._links(term) if links is None else links
        outside = links.join(_with_literals(links, self._data_range(of, True)), on="o", how="anti")
        if len(outside):
            name = f", {short(of.value)}" if isinstance(of, NamedNode) else ""
            _forbid(
                outside, f"has the value {outside['o'][0]} for {short(term.value)}, outside its range{name}"
            )

    def _refusal(self, term: Term, what: str) -> LakbError:
        return unsupported(self.ontology, term, what)


def _forbid(offenders: pl.DataFrame, problem: str) -> None:
    if len(offenders):
        raise NonConformingError(f"{offenders['s'][0]} {problem}.", offenders["s"])


def _terms(links: pl.DataFrame) -> dict[str, Term]:
    """The distinct values of some links, by their text."""
    if links.is_empty():
        return {}
    values = links.select(pl.col("o").unique().cast(pl.String)).with_columns(s=pl.lit(TYPE), p=pl.lit(TYPE))
    return {text: quad.object for text, quad in zip(values["o"], quads_of(values), strict=True)}


def _with_literals(links: pl.DataFrame, test: Test) -> pl.DataFrame:
    passing = [text for text, value in _terms(links).items() if isinstance(value, Literal) and test(value)]
    return links.join(pl.DataFrame({"o": passing}, schema={"o": pl.Categorical}), on="o", how="semi")


def _with_value(links: pl.DataFrame, value: Term) -> pl.DataFrame:
    """43 and 43.0 are one number."""
    if isinstance(meaning := value_of(value), str) or meaning == value:
        return links.filter(pl.col("o") == str(value))
    return _with_literals(links, lambda literal: value_of(literal) == meaning)


def _both_ways(pairs: list[tuple[Term, Term]]) -> list[tuple[Term, Term]]:
    return pairs + [(second, first) for first, second in pairs]
