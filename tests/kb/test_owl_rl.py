"""Each OWL construct that a user's extension may hold, against owlrl on random graphs."""

import random

import owlrl
import pytest
import rdflib

from lakb.errors import LakbError, NonConformingError
from lakb.kb.owl_rl import Reasoner
from lakb.kb.triples import frame_of, ntriples
from lakb.ontology import Ontology, parse_turtle
from lakb.ontology.terms import PREFIXES

EX = "https://example.org/"
HEAD = f"@prefix : <{EX}> ." + "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
AXIOMS = [
    ":A rdfs:subClassOf :B .",
    ":B owl:equivalentClass :C .",
    ":p rdfs:domain :D ; rdfs:range :E .",
    ":p rdfs:subPropertyOf :q .",
    ":q owl:equivalentProperty :r .",
    ":r owl:inverseOf :s .",
    ":s a owl:SymmetricProperty .",
    ":q a owl:TransitiveProperty .",
    ":t owl:propertyChainAxiom ( :p :q ) .",
    ":F owl:equivalentClass [ owl:intersectionOf ( :A :D ) ] .",
    ":G owl:equivalentClass [ owl:unionOf ( :A :E ) ] .",
    ":D owl:equivalentClass [ owl:onProperty :p ; owl:hasValue :n1 ] .",
    "[ owl:onProperty :q ; owl:someValuesFrom :B ] rdfs:subClassOf :F .",
    ":A rdfs:subClassOf [ owl:onProperty :r ; owl:allValuesFrom :G ] .",
    "[ owl:oneOf ( :n2 :n3 ) ] rdfs:subClassOf :C .",
    ":s rdfs:domain :B ; rdfs:range :C . :t rdfs:range :A .",
    ":E rdfs:subClassOf [ owl:onProperty :q ; owl:someValuesFrom :B ] . :B a owl:Class .",
    ":r rdfs:domain [ owl:unionOf ( :A :B ) ] .",
    ":kind rdfs:subPropertyOf rdf:type . :n4 :kind :A .",
]


def closure(text):
    quads = parse_turtle(HEAD + text, "my.ttl")
    reasoner = Reasoner(Ontology([], [], {"my.ttl": quads}))
    reasoner.tell(frame_of(quads).lazy())
    return rdflib.Graph().parse(data=ntriples(frame_of(quads)) + ntriples(reasoner.infer()), format="nt")


def about_nodes(graph):
    return {
        t for t in graph if t[0].startswith(EX + "n") and t[2].startswith(EX) and t[1] != rdflib.OWL.sameAs
    }


@pytest.mark.parametrize("seed", range(25))
def test_random_axioms_give_what_owlrl_gives(seed):
    rng = random.Random(seed)
    facts = [f":n{rng.randrange(6)} a :{rng.choice('ABCDEFG')} ." for _ in range(5)]
    facts += [f":n{rng.randrange(6)} :{rng.choice('pqrs')} :n{rng.randrange(6)} ." for _ in range(6)]
    text = "\n".join(rng.sample(AXIOMS, 10) + facts)
    reference = rdflib.Graph().parse(data=HEAD + text)
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(reference)
    assert about_nodes(closure(text)) == about_nodes(reference)


def test_a_range_of_numbers_includes_only_its_stated_ends():
    facets = "owl:withRestrictions ( [ xsd:minInclusive 0.5 ] [ xsd:maxExclusive 2 ] )"
    graph = closure(
        f":A owl:equivalentClass [ owl:onProperty :p ; owl:someValuesFrom [ owl:onDatatype xsd:decimal ; {facets} ] ] ."
        ':n1 :p 0.49 . :n2 :p 0.5 . :n3 :p 1 . :n4 :p 2.0 . :n5 :p "1" .'
    )
    assert {str(node)[-2:] for node in graph.subjects(rdflib.RDF.type, rdflib.URIRef(EX + "A"))} == {
        "n2",
        "n3",
    }


def test_a_value_is_compared_as_a_number_and_not_stated_twice():
    graph = closure(
        ":A owl:equivalentClass [ owl:onProperty :p ; owl:hasValue 43 ] . :n1 :p 43.0 . :n2 :p 43.5 ."
    )
    assert list(graph.subjects(rdflib.RDF.type, rdflib.URIRef(EX + "A"))) == [rdflib.URIRef(EX + "n1")]
    assert len(list(graph.triples((None, rdflib.URIRef(EX + "p"), None)))) == 2


VALUES = """:n1 :p 40.5 . :n2 :p 70 . :n3 :p "evening" . :n4 :p "2025-09-02"^^xsd:date . :n5 :p "5"^^xsd:short .
    :n6 :p :n1 ."""


def restricted(datatype, facet):
    return f"[ a rdfs:Datatype ; owl:onDatatype {datatype} ; owl:withRestrictions ( [ {facet} ] ) ]"


FROM_30, BELOW_50 = (restricted("xsd:decimal", f) for f in ("xsd:minInclusive 30", "xsd:maxExclusive 50"))


@pytest.mark.parametrize(
    ("values", "members"),
    [
        (f"[ a rdfs:Datatype ; owl:intersectionOf ( {FROM_30} {BELOW_50} ) ]", "1"),
        ("[ a rdfs:Datatype ; owl:unionOf ( xsd:integer xsd:string ) ]", "235"),
        (f"[ a rdfs:Datatype ; owl:datatypeComplementOf {FROM_30} ]", "345"),
        ('[ a rdfs:Datatype ; owl:oneOf ( 70.0 "evening" ) ]', "23"),
        (restricted("xsd:date", 'xsd:maxExclusive "2025-10-01"^^xsd:date'), "4"),
        (restricted("xsd:date", 'xsd:maxExclusive "2025-09-02"^^xsd:date'), ""),
        (restricted("xsd:string", 'xsd:pattern "eve.*"'), "3"),
        (restricted("xsd:int", "xsd:minExclusive 5"), "2"),
        (":High", "12"),
    ],
)
def test_a_class_can_be_defined_by_any_data_range(values, members):
    graph = closure(
        f":A owl:equivalentClass [ owl:onProperty :p ; owl:someValuesFrom {values} ] . {VALUES}"
        f":High a rdfs:Datatype ; owl:equivalentClass {FROM_30} ."
    )
    assert "".join(sorted(n[-1] for n in graph.subjects(rdflib.RDF.type, rdflib.URIRef(EX + "A")))) == members


@pytest.mark.parametrize(
    ("axiom", "kept", "broken"),
    [
        (":p rdfs:range xsd:integer .", ":n1 :p 3, 4.0 .", ':n1 :p "3" .'),
        (f":p rdfs:range {BELOW_50} .", ":n1 :p 49.9 .", ":n1 :p 50 ."),
        (":p a owl:FunctionalProperty .", ":n1 :p 1, 1.0 . :n2 :p 2 .", ":n1 :p 2 ."),
        (":p a owl:InverseFunctionalProperty .", ":n1 :p :n2, :n3 .", ":n4 :p :n2 ."),
        (":p a owl:IrreflexiveProperty .", ":n1 :p :n2 . :n2 :p :n1 .", ":n1 :p :n1 ."),
        (":p a owl:AsymmetricProperty .", ":n1 :p :n2 .", ":n2 :p :n1 ."),
        (":p owl:propertyDisjointWith :q .", ":n1 :p 1 ; :q 2 .", ":n1 :q 1 ."),
        ("[] a owl:AllDisjointClasses ; owl:members ( :A :B :C ) .", ":n1 a :A .", ":n1 a :C ."),
        (":A owl:disjointUnionOf ( :B :C ) .", ":n1 a :B .", ":n1 a :C ."),
        (":A rdfs:subClassOf [ owl:complementOf :B ] .", ":n1 a :A .", ":n1 a :B ."),
        (":A rdfs:subClassOf owl:Nothing .", ":n1 a :B .", ":n1 a :A ."),
        (":A rdfs:subClassOf [ owl:onProperty :p ; owl:maxCardinality 1 ] .", ":n1 :p 1, 2 .", ":n1 a :A ."),
        (
            ":A rdfs:subClassOf [ owl:onProperty :p ; owl:allValuesFrom xsd:date ] .",
            ":n1 :p 1 .",
            ":n1 a :A .",
        ),
    ],
)
def test_a_constraint_is_silent_until_the_facts_break_it(axiom, kept, broken):
    closure(axiom + kept)
    with pytest.raises(NonConformingError, match=f"^<{EX}n"):
        closure(axiom + kept + broken)


@pytest.mark.parametrize(
    ("axiom", "name"),
    [
        (":A owl:equivalentClass [ owl:complementOf :B ] .", "owl:complementOf"),
        (":A owl:complementOf :B .", "owl:complementOf"),
        (":a owl:sameAs :b .", "owl:sameAs"),
        (":A owl:hasKey ( :p ) .", "owl:hasKey"),
        (":A owl:equivalentClass [ owl:onProperty :p ; owl:minCardinality 2 ] .", "owl:minCardinality"),
        ("[ owl:onProperty :p ; owl:allValuesFrom :B ] rdfs:subClassOf :A .", "owl:allValuesFrom"),
    ],
)
def test_what_is_not_applied_is_refused_by_name(axiom, name):
    with pytest.raises(LakbError, match=f"my.ttl: .*{name}"):
        closure(axiom)


def test_a_member_of_disjoint_classes_is_a_contradiction():
    with pytest.raises(NonConformingError, match="n1> is both"):
        closure(":A owl:disjointWith :B . :C rdfs:subClassOf :B . :n1 a :A, :C .")
