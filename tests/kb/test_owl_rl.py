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
    text = "\n".join(rng.sample(AXIOMS, 8) + facts)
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


@pytest.mark.parametrize(
    ("axiom", "name"),
    [
        (":A owl:complementOf :B .", "owl:complementOf"),
        (":p a owl:FunctionalProperty .", "owl:FunctionalProperty"),
        (":a owl:sameAs :b .", "owl:sameAs"),
        (":A rdfs:subClassOf [ owl:onProperty :p ; owl:maxCardinality 1 ] .", "owl:maxCardinality"),
        (":A rdfs:subClassOf [ owl:unionOf ( :B :C ) ] .", "owl:unionOf"),
        ("[ owl:onProperty :p ; owl:allValuesFrom :B ] rdfs:subClassOf :A .", "owl:allValuesFrom"),
    ],
)
def test_what_is_not_applied_is_refused_by_name(axiom, name):
    with pytest.raises(LakbError, match=f"my.ttl: .*{name}"):
        closure(axiom)


def test_a_member_of_disjoint_classes_is_a_contradiction():
    with pytest.raises(NonConformingError, match="n1> is both"):
        closure(":A owl:disjointWith :B . :C rdfs:subClassOf :B . :n1 a :A, :C .")
