"""OWL 2 RL inference as joins of data frames.

Only named classes get members, so the graph holds no triples about anonymous restrictions. An axiom that
this module cannot apply is refused by name.
"""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce

import polars as pl
from pyoxigraph import BlankNode, Literal, NamedNode

from lakb.errors import LakbError, NonConformingError
from lakb.kb.triples import together
from lakb.ontology import Ontology
from lakb.ontology.graph import Term
from lakb.ontology.terms import OWL, RDF, RDFS, XSD, short

TYPE = str(RDF.type)
MAX_DEPTH = 50

_FACETS = {
    XSD.minInclusive: operator.ge,
    XSD.minExclusive: operator.gt,
    XSD.maxInclusive: operator.le,
    XSD.maxExclusive: operator.lt,
}
# A whole decimal is also an integer, but only its stated type counts here, as in the reference reasoner.
_NUMBERS = {XSD.integer: "integer", XSD.decimal: "integer|decimal", XSD.double: "double"}
_APPLIED = {
    OWL[name]
    for name in """Ontology Class Restriction ObjectProperty DatatypeProperty AnnotationProperty NamedIndividual
    Thing SymmetricProperty TransitiveProperty equivalentClass equivalentProperty disjointWith inverseOf
    propertyChainAxiom intersectionOf unionOf oneOf onProperty hasValue someValuesFrom allValuesFrom onDatatype
    withRestrictions imports versionInfo versionIRI priorVersion deprecated""".split()  # noqa: SIM905
}


@dataclass
class Axiom:
    apply: Callable[[], None]
    seen: dict[tuple[str, ...], int] | None = None
    """The size of each table that it read, when it last ran."""


@dataclass
class Relations:
    """Each class's members (s) and each property's links (s, o), as far as the axioms look at them."""

    tables: dict[tuple[str, ...], pl.DataFrame] = field(default_factory=dict)
    read: dict[tuple[str, ...], int] = field(default_factory=dict)
    new: list[pl.DataFrame] = field(default_factory=list)

    def get(self, key: tuple[str, ...]) -> pl.DataFrame:
        columns = "s" if len(key) == 2 else "so"
        table = self.tables.setdefault(key, pl.DataFrame(schema=dict.fromkeys(columns, pl.Categorical)))
        self.read.setdefault(key, len(table))
        return table

    def add(self, key: tuple[str, ...], rows: pl.DataFrame) -> pl.DataFrame:
        """Add rows, and return those that are new."""
        fresh = rows.unique()
        if key in self.tables:
            fresh = fresh.join(self.tables[key], on=fresh.columns, how="anti")
        self.tables[key] = pl.concat([self.tables.get(key, fresh.clear()), fresh])
        return fresh

    def conclude(self, key: tuple[str, ...], rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        fresh = self.add(key, rows).cast(pl.String).filter(~pl.col("s").str.starts_with('"'))
        self.new.append(fresh.select("s", p=pl.lit(key[0]), o=pl.lit(key[1]) if key[1:] else "o"))


class Reasoner:
    """Holds a graph's facts between calls, so that rules and inference can take turns."""

    def __init__(self, ontology: Ontology) -> None:
        _refuse_other_constructs(ontology)
        self.ontology = ontology
        self.facts = Relations()
        self.axioms = [Axiom(apply) for apply in self._axioms()]
        self.disjoint = ontology.links(OWL.disjointWith)
        # A run on no facts finds faulty axioms at once, and shows which classes and properties matter.
        self.facts.new = [self.infer()]
        self.relevant = {key[0] for key in self.facts.tables} | {TYPE}

    def tell(self, triples: pl.LazyFrame) -> None:
        """Take in more asserted triples."""
        told = (
            triples.filter(pl.col("p").is_in(self.relevant)).cast(pl.Categorical).collect(engine="streaming")
        )
        typing = pl.col("p") == TYPE
        for (name,), rows in told.filter(typing).partition_by("o", as_dict=True).items():
            self.facts.add((TYPE, str(name)), rows.select("s"))
        for (name,), rows in told.filter(~typing).partition_by("p", as_dict=True).items():
            self.facts.add((str(name),), rows.select("s", "o"))

    def infer(self) -> pl.DataFrame:
        """Apply the axioms until nothing follows, and return the new triples."""
        facts = self.facts
        while due := [axiom for axiom in self.axioms if self._is_due(axiom)]:
            for axiom in due:
                facts.read = {}
                axiom.apply()
                axiom.seen = facts.read
        for one, other in self.disjoint:
            if len(both := self._members(one).join(self._members(other), on="s")):
                raise NonConformingError(
                    f"{both['s'][0]} is both a {self.ontology.label(one)!r} and a "
                    f"{self.ontology.label(other)!r}, which the ontology says nothing can be.",
                    both["s"],
                )
        new, facts.new = facts.new, []
        return together(new)

    def _is_due(self, axiom: Axiom) -> bool:
        return axiom.seen is None or any(len(self.facts.tables[key]) != n for key, n in axiom.seen.items())

    def _axioms(self) -> Iterator[Callable[[], None]]:
        links, subjects = self.ontology.links, self.ontology.subjects
        for term, of in links(RDFS.domain):
            yield partial(self._type_ends, term, "s", of)
        for term, of in links(RDFS.range):
            if of not in XSD and of != RDFS.Literal:
                yield partial(self._type_ends, term, "o", of)
        for narrow, broad in links(RDFS.subClassOf) + _both_ways(links(OWL.equivalentClass)):
            yield partial(self._subclass, narrow, broad, whole=(narrow, broad) in links(RDFS.subClassOf))
        for operation in (OWL.intersectionOf, OWL.unionOf, OWL.oneOf, OWL.onProperty):
            for named in subjects(operation):
                if isinstance(named, NamedNode):
                    yield partial(self._defined_in_place, named)
        for narrow, broad in links(RDFS.subPropertyOf) + _both_ways(links(OWL.equivalentProperty)):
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
        self._conclude(of, self._links(term).select(s=end), whole=True)

    def _subclass(self, narrow: Term, broad: Term, whole: bool) -> None:
        self._conclude(broad, self._members(narrow), whole)

    def _defined_in_place(self, named: NamedNode) -> None:
        if not self.ontology.one(named, OWL.allValuesFrom):
            self.facts.conclude((TYPE, str(named)), self._satisfying(named, 0))
        self._entail(named, self._members(named), False, 0)

    def _chain(self, steps: list[Term], term: Term) -> None:
        def follow(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
            return left.join(right.rename({"s": "o", "o": "end"}), on="o").select("s", o="end")

        self._conclude_links(term, reduce(follow, map(self._links, steps)))

    def _inverse(self, term: Term, inverse: Term) -> None:
        self._conclude_links(inverse, self._links(term).select(s="o", o="s"))

    def _links(self, term: Term) -> pl.DataFrame:
        if isinstance(term, BlankNode):
            return self.facts.get((str(self._inverted(term)),)).select(s="o", o="s")
        return self.facts.get((str(term),))

    def _conclude_links(self, term: Term, links: pl.DataFrame) -> None:
        if isinstance(term, BlankNode):
            term, links = self._inverted(term), links.select(s="o", o="s")
        self._links(term)
        self.facts.conclude((str(term),), links)

    def _inverted(self, term: Term) -> NamedNode:
        if not isinstance(named := self.ontology.one(term, OWL.inverseOf), NamedNode):
            raise self._refusal(term, "a property with no name, other than an owl:inverseOf,")
        return named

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
            members = (self._members(part, depth) for part in items(parts))
            return reduce(lambda left, right: left.join(right, on="s", how="semi"), members)
        if parts := one(OWL.unionOf):
            return pl.concat(self._members(part, depth) for part in items(parts))
        if parts := one(OWL.oneOf):
            return pl.DataFrame({"s": [str(part) for part in items(parts)]}, schema={"s": pl.Categorical})
        if (term := one(OWL.onProperty)) and (value := one(OWL.hasValue)) is not None:
            return self._links(term).filter(_equals(value)).select("s")
        if term and (filler := one(OWL.someValuesFrom)):
            return self._with_values_from(self._links(term), filler, depth).select("s")
        raise self._refusal(
            of, "owl:allValuesFrom as a condition" if term else "an incomplete class expression"
        )

    def _with_values_from(self, links: pl.DataFrame, filler: Term, depth: int) -> pl.DataFrame:
        if filler in (OWL.Thing, RDFS.Literal):
            return links
        datatype = filler if filler in XSD else self.ontology.one(filler, OWL.onDatatype)
        if datatype is None:
            return links.join(self._members(filler, depth), left_on="o", right_on="s", how="semi")
        if datatype not in _NUMBERS:
            raise self._refusal(filler, f"a restriction on {short(datatype.value)} values")
        number = _number(datatype)
        tests = [number.is_not_null()]
        for facet in self.ontology.items(self.ontology.one(filler, OWL.withRestrictions) or RDF.nil):
            quad: Term
            for quad in self.ontology.store.quads_for_pattern(facet, None, None):
                try:
                    tests.append(_FACETS[quad.predicate](number, float(quad.object.value)))
                except (KeyError, ValueError):
                    raise self._refusal(
                        filler, f"the facet {short(quad.predicate.value)} {quad.object}"
                    ) from None
        return links.filter(tests)

    def _conclude(self, of: Term, members: pl.DataFrame, whole: bool, depth: int = 0) -> None:
        if isinstance(of, BlankNode):
            self._entail(of, members, whole, depth + 1)
        elif of != OWL.Thing:
            self.facts.conclude((TYPE, str(of)), members)

    def _entail(self, of: Term, members: pl.DataFrame, whole: bool, depth: int) -> None:
        """What follows for the members of a class expression.

        A union or an existential restriction says nothing about any named thing. That is harmless as the
        other half of a definition, but where it is the `whole` point of an axiom the axiom is refused.
        """
        one = partial(self.ontology.one, of)
        if depth > MAX_DEPTH:
            raise self._refusal(of, f"a class expression nested more than {MAX_DEPTH} deep")
        if parts := one(OWL.intersectionOf):
            for part in self.ontology.items(parts):
                self._conclude(part, members, whole, depth)
        elif (term := one(OWL.onProperty)) and (value := one(OWL.hasValue)) is not None:
            members = members.join(self._links(term).filter(_equals(value)), on="s", how="anti")
            self._conclude_links(term, members.with_columns(o=pl.lit(str(value), pl.Categorical)))
        elif term and (filler := one(OWL.allValuesFrom)):
            values = self._links(term).join(members, on="s", how="semi").select(s="o")
            self._conclude(filler, values, whole, depth)
        elif whole:
            raise self._refusal(
                of, "owl:unionOf, owl:oneOf or owl:someValuesFrom as a superclass, domain or range"
            )

    def _refusal(self, term: Term, what: str) -> LakbError:
        return _unsupported(self.ontology.file_of(term), what)


def _number(datatype: NamedNode) -> pl.Expr:
    pattern = rf'^"([^"]*)"\^\^<{XSD.iri}(?:{_NUMBERS[datatype]})>$'
    return pl.col("o").cast(pl.String).str.extract(pattern).cast(pl.Float64, strict=False)


def _equals(value: Term) -> pl.Expr:
    """43 and 43.0 are one number."""
    if (
        isinstance(value, Literal)
        and re.fullmatch(r"-?[\d.]+", value.value)
        and value.datatype in (XSD.integer, XSD.decimal)
    ):
        return _number(XSD.decimal) == float(value.value)
    return pl.col("o") == str(value)


def _both_ways(pairs: list[tuple[Term, Term]]) -> list[tuple[Term, Term]]:
    return pairs + [(second, first) for first, second in pairs]


def _refuse_other_constructs(ontology: Ontology) -> None:
    term: Term
    for quad in ontology.stored:
        for term in (quad.predicate, quad.object):
            if term in OWL and term not in _APPLIED:
                raise _unsupported(ontology.file_of(quad.subject), short(term.value))


def _unsupported(file: str | None, what: str) -> LakbError:
    return LakbError(
        f"{file or 'The ontology'}: lakb does not reason with {what}. Write a SHACL rule or shape."
    )
