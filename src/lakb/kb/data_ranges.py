"""OWL 2 data ranges: datatypes, their restrictions, and combinations of them."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError
from lakb.ontology import Ontology
from lakb.ontology.graph import Term
from lakb.ontology.terms import OWL, RDF, RDFS, XSD, short

Test = Callable[[Literal], bool]
MAX_DEPTH = 50

_INF = float("inf")
_INTEGERS = {
    XSD.integer: (-_INF, _INF),
    XSD.nonNegativeInteger: (0, _INF),
    XSD.positiveInteger: (1, _INF),
    XSD.nonPositiveInteger: (-_INF, 0),
    XSD.negativeInteger: (-_INF, -1),
}
for _name, _bits in {"Long": 64, "Int": 32, "Short": 16, "Byte": 8}.items():
    _INTEGERS[XSD[_name.lower()]] = (-(2 ** (_bits - 1)), 2 ** (_bits - 1) - 1)
    _INTEGERS[XSD[f"unsigned{_name}"]] = (0, 2**_bits - 1)
_EXACT = {*_INTEGERS, XSD.decimal}
_TEXTS = {XSD.string, XSD.normalizedString, XSD.token}
_WIDER = {
    XSD.decimal: _EXACT,
    OWL.real: _EXACT,
    OWL.rational: _EXACT,
    RDF.PlainLiteral: {*_TEXTS, RDF.langString},
    XSD.dateTime: {XSD.dateTime, XSD.dateTimeStamp},
} | dict.fromkeys(_TEXTS, _TEXTS)
"""The datatypes whose values may be written with other datatypes."""
_FACETS: dict[NamedNode, Callable[[Any, Any], Any]] = {
    XSD.minInclusive: operator.ge,
    XSD.minExclusive: operator.gt,
    XSD.maxInclusive: operator.le,
    XSD.maxExclusive: operator.lt,
    XSD.length: lambda text, length: len(text) == length,
    XSD.minLength: lambda text, length: len(text) >= length,
    XSD.maxLength: lambda text, length: len(text) <= length,
    XSD.pattern: lambda text, pattern: re.fullmatch(pattern, text),
}


def is_data_range(ontology: Ontology, term: Term) -> bool:
    """Whether a term stands for literals, and not for a class."""
    if term in XSD or term in _WIDER or term in (RDFS.Literal, RDF.langString):
        return True
    parts = ontology.one(term, OWL.unionOf) or ontology.one(term, OWL.intersectionOf)
    return bool(
        RDFS.Datatype in ontology.objects(term, RDF.type)
        or ontology.one(term, OWL.onDatatype)
        or ontology.one(term, OWL.datatypeComplementOf)
        or (parts and ontology.one(parts, RDF.first) in XSD)
        or isinstance(ontology.one(ontology.one(term, OWL.oneOf) or RDF.nil, RDF.first), Literal)
    )


def data_range(ontology: Ontology, term: Term, by_value: bool = False, depth: int = 0) -> Test:
    """A test of whether a literal is in the range.

    Args:
        ontology: Holds the range's definition.
        term: The range.
        by_value: Count a whole decimal as an integer. Inference, like the reference reasoner, goes by the stated
            datatype, but such a value contradicts nothing.
        depth: How many ranges hold this one.
    """
    if depth > MAX_DEPTH:
        raise unsupported(ontology, term, f"a data range nested more than {MAX_DEPTH} deep")

    def inner(part: Term) -> Test:
        return data_range(ontology, part, by_value, depth + 1)

    if definition := ontology.one(term, OWL.equivalentClass):
        return inner(definition)
    for operation, combine in ((OWL.intersectionOf, all), (OWL.unionOf, any)):
        if parts := ontology.one(term, operation):
            tests = [inner(part) for part in ontology.items(parts)]
            return lambda literal: combine(test(literal) for test in tests)
    if parts := ontology.one(term, OWL.oneOf):
        values = {value_of(part) for part in ontology.items(parts)}
        return lambda literal: value_of(literal) in values
    if other := ontology.one(term, OWL.datatypeComplementOf):
        excluded = inner(other)
        return lambda literal: not excluded(literal)
    if datatype := ontology.one(term, OWL.onDatatype):
        facets = ontology.items(ontology.one(term, OWL.withRestrictions) or RDF.nil)
        tests = [inner(datatype), *(test for facet in facets for test in _facets(ontology, facet))]
        return lambda literal: all(test(literal) for test in tests)
    if not isinstance(term, NamedNode):
        raise unsupported(ontology, term, "an incomplete data range")
    return lambda literal: _has_datatype(literal, term, by_value)


def value_of(term: Term) -> Any:
    """What a term means, so that 43 and 43.0 are equal. An IRI, or a literal that is not understood, is itself."""
    if not isinstance(term, Literal):
        return term
    try:
        if term.datatype in _EXACT or term.datatype in (XSD.double, XSD.float):
            return number if not (number := Decimal(term.value)).is_nan() else term
        if term.datatype == XSD.date:
            return date.fromisoformat(term.value[:10])
        if term.datatype in _WIDER[XSD.dateTime]:
            moment = datetime.fromisoformat(term.value)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError):
        return term
    return term.value if term.datatype in _TEXTS else term


def unsupported(ontology: Ontology, term: Term, what: str) -> LakbError:
    """The refusal of a construct, with the file that describes `term`."""
    file = ontology.file_of(term) or "The ontology"
    return LakbError(f"{file}: lakb does not reason with {what}. Write a SHACL rule or shape.")


def _has_datatype(literal: Literal, datatype: NamedNode, by_value: bool) -> bool:
    if datatype in _INTEGERS:
        (least, most), value = _INTEGERS[datatype], value_of(literal)
        stated = literal.datatype in (_EXACT if by_value else _INTEGERS) and isinstance(value, Decimal)
        return stated and value == value.to_integral_value() and least <= value <= most
    return datatype == RDFS.Literal or literal.datatype in _WIDER.get(datatype, {datatype})


def _facets(ontology: Ontology, node: Term) -> list[Test]:
    def test(facet: NamedNode, limit: Term) -> Test:
        refusal = unsupported(ontology, node, f"the facet {short(facet.value)} {limit}")
        if facet not in _FACETS:
            raise refusal
        compare, bound = _FACETS[facet], value_of(limit)

        def holds(literal: Literal) -> bool:
            try:
                return bool(compare(value_of(literal), bound))
            except (TypeError, re.error):
                raise refusal from None

        return holds

    return [test(quad.predicate, quad.object) for quad in ontology.store.quads_for_pattern(node, None, None)]
