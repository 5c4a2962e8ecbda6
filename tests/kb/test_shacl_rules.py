"""SHACL rules as users may write them, against pySHACL."""

import pyshacl
import pytest
import rdflib
from graphs import comparable
from pyoxigraph import Store
from servers import recorder

from lakb.errors import LakbError
from lakb.kb.owl_rl import Reasoner
from lakb.kb.shacl_rules import apply_rules, read_by
from lakb.kb.triples import frame_of, ntriples, quads_of, together
from lakb.ontology import Ontology, parse_turtle
from lakb.ontology.rules import compile_rules
from lakb.ontology.terms import PREFIXES

EX = "https://example.org/"
HEAD = f"@prefix : <{EX}> ." + "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
DATA = ":a a :T ; :n 1 ; :next :b . :b a :T ; :n 5 ; :next :c . :c a :Sub ; :n 9 . :Sub rdfs:subClassOf :T ."


def sparql(name, construct, extra="", target="sh:targetClass :T"):
    query = f"PREFIX : <{EX}> CONSTRUCT {construct}"
    return f':{name} a sh:NodeShape ; {target} ; sh:rule [ a sh:SPARQLRule ; sh:construct """{query}""" {extra} ] .'


def triple(name, parts):
    return f":{name} a sh:NodeShape ; sh:targetClass :T ; sh:rule [ a sh:TripleRule ; {parts} ] ."


RULES = {
    "chained": sparql("A", "{ $this :top true } WHERE { $this :big true }")
    + sparql("B", "{ $this :big true } WHERE { $this :n ?n FILTER (?n > 3) }"),
    "ordered": sparql("A", "{ $this :small true } WHERE { FILTER NOT EXISTS { $this :big true } }")
    + sparql("B", "{ $this :big true } WHERE { $this :n ?n FILTER (?n > 3) }")
    + ":A sh:order 2 . :B sh:order 1 .",
    "recursive": sparql("A", "{ $this :next ?far } WHERE { $this :next/:next ?far }"),
    "condition": sparql("A", "{ $this :big true } WHERE { }", "; sh:condition :Big")
    + ":Big a sh:NodeShape ; sh:property [ sh:path :n ; sh:minInclusive 5 ] .",
    "triple rule": triple("A", "sh:subject sh:this ; sh:predicate rdf:type ; sh:object :U"),
    "triple rule with a path": triple(
        "A", "sh:subject sh:this ; sh:predicate :m ; sh:object [ sh:path ( :next :n ) ]"
    ),
    "triple rule with a condition": triple(
        "A", "sh:subject sh:this ; sh:predicate :m ; sh:object 1 ; sh:condition :Last"
    )
    + ":Last a sh:NodeShape ; sh:property [ sh:path :next ; sh:maxCount 0 ] .",
    "aggregate": sparql(
        "A",
        "{ $this :sum ?s } WHERE { "
        "{ SELECT $this (SUM(?n) AS ?s) WHERE { $this :next+/:n ?n } GROUP BY $this } FILTER (?s > 0) }",
    ),
    "share": sparql("A", "{ $this :big true } WHERE { $this :n ?n FILTER (?n / 7 * 0.5 > 0.1) }"),
    "list": sparql("A", "{ $this :first true } WHERE { :A :order ( $this ?other ) }")
    + ":A :order ( :b :a ) .",
    "limit": sparql(
        "A", "{ $this :peer ?o } WHERE { ?o :n ?n FILTER (?o != $this) } ORDER BY DESC(?n) LIMIT 1"
    ),
    "nested filter": sparql(
        "A", "{ $this :peer ?o } WHERE { { ?o :n 1 FILTER (?o != $this) } UNION { ?o :n 2 } }"
    ),
    "SPARQL target": sparql(
        "A",
        "{ $this :seen true } WHERE { }",
        target=f'sh:target [ a sh:SPARQLTarget ; sh:select "PREFIX e: <{EX}> SELECT ?this {{ ?this e:n 5 }}" ]',
    ),
    "target node": sparql("A", "{ $this :seen true } WHERE { }", target="sh:targetNode :b"),
    "target objects": sparql("A", "{ $this :seen true } WHERE { }", target="sh:targetObjectsOf :next"),
}


def derive(rules, scratch):
    quads = parse_turtle(HEAD + DATA + rules, "my.ttl")
    ontology, store = Ontology([], [], {"my.ttl": quads}), Store()
    reasoner = Reasoner(ontology)
    reasoner.tell(frame_of(quads).lazy())
    rules = compile_rules(ontology)
    store.extend(quads_of(read_by(rules, together([frame_of(quads), reasoner.infer()]).lazy()).collect()))
    return apply_rules(store, rules, ontology, reasoner, scratch, 0)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_derives_what_pyshacl_derives(name, tmp_path):
    ours = rdflib.Graph().parse(data=ntriples(derive(RULES[name], tmp_path)), format="nt")
    data, shapes = (rdflib.Graph().parse(data=HEAD + text) for text in (DATA + RULES[name], RULES[name]))
    before = set(data)
    for _ in range(3):
        data = pyshacl.shacl_rules(data, shacl_graph=shapes, iterate_rules=True)
    assert comparable(ours) == comparable(set(data.triples((None, None, None))) - before) != set()


def test_a_rule_that_makes_blank_nodes_settles(tmp_path):
    rule = sparql("A", "{ $this :note [ :value ?n ] } WHERE { $this ?any ?n FILTER (isNumeric(?n)) }")
    assert len(derive(rule, tmp_path)) == 6


def test_rules_and_inference_feed_each_other(tmp_path):
    rules = sparql("A", "{ $this a :Big } WHERE { $this :n 9 }") + ":Big rdfs:subClassOf :Notable ."
    rules += sparql("B", "{ $this :seen true } WHERE { }", target="sh:targetClass :Notable")
    assert derive(rules, tmp_path).filter(p=f"<{EX}seen>")["s"].to_list() == [f"<{EX}c>"]


FLAGS = sparql("A", "{ $this :flag 1 } WHERE { $this :n 5 }") + sparql(
    "C", "{ $this :flag 2 } WHERE { $this :n 5 }"
)
COUNT = "WHERE { { SELECT $this (COUNT(?f) AS ?n) WHERE { $this :flag ?f } GROUP BY $this } }"


@pytest.mark.parametrize(
    ("template", "orders", "count"),
    [
        ("{ $this :flags ?n }", ":B sh:order 2 . :C sh:order 3 .", 1),
        ("{ $this :note [ :flags ?n ] }", ":B sh:order 2 . :C sh:order 3 .", 1),
        ("{ $this :flags ?n }", "", 2),
        ("{ $this :flags ?n ; :flag 3 }", ":B sh:order 1 .", 2),
    ],
)
def test_a_count_is_given_once_as_of_its_turn(template, orders, count, tmp_path):
    derived = derive(FLAGS + sparql("B", f"{template} {COUNT}") + orders, tmp_path)
    assert [int(value.split('"')[1]) for value in derived.filter(p=f"<{EX}flags>")["o"]] == [count]


def test_a_subquery_that_selects_everything_sees_the_focus_node(tmp_path):
    rule = sparql("A", "{ $this :peer ?o } WHERE { { SELECT * { ?o :n 1 FILTER (?o != $this) } } }")
    assert sorted(derive(rule, tmp_path)["s"]) == [f"<{EX}b>", f"<{EX}c>"]


def test_the_store_holds_only_the_values_that_rules_name():
    quads = parse_turtle(HEAD + DATA + sparql("A", "{ $this :x 1 } WHERE { $this :next :c }"), "my.ttl")
    read = read_by(compile_rules(Ontology([], [], {"my.ttl": quads})), frame_of(quads).lazy()).collect()
    assert read.filter(p=f"<{EX}next>")["o"].to_list() == [f"<{EX}c>"]


def test_a_rule_cannot_call_a_service(tmp_path):
    with recorder() as (url, requests), pytest.raises(LakbError, match="rule 'A': SERVICE"):
        derive(sparql("A", f"{{ $this :p 1 }} WHERE {{ SERVICE<{url}>{{ ?a ?b ?c }} }}"), tmp_path)
    assert requests == []


def test_a_deactivated_rule_derives_nothing(tmp_path):
    assert derive(RULES["triple rule"] + ":A sh:deactivated true .", tmp_path).is_empty()


def test_a_rule_that_never_settles_is_stopped_and_named(tmp_path):
    with pytest.raises(LakbError, match="'Counter' never settles"):
        derive(sparql("Counter", "{ $this :n ?m } WHERE { $this :n ?n BIND (?n + 1 AS ?m) }"), tmp_path)


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        ("{ $this :p 1 } WHERE { $this :n ?n MINUS { $this :n 1 } }", "MINUS"),
        ("{ $this :p ?n } WHERE { { SELECT ?n WHERE { ?x :n ?n } } }", r"select \$this"),
        ("{ $this :p 1 } WHERE { $this :n }", "not valid SPARQL at line 1"),
    ],
)
def test_a_faulty_rule_is_named_with_its_file(construct, message, tmp_path):
    with pytest.raises(LakbError, match=f"my.ttl: rule 'A': .*{message}"):
        derive(sparql("A", construct), tmp_path)
