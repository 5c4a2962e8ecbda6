"""Each shipped rule on two graphs, beside pySHACL.

On `NAME.fires.ttl` it must give exactly the triples of `NAME.expected.ttl`, and on `NAME.quiet.ttl` none.
"""

from pathlib import Path

import pyshacl
import pytest
import rdflib
from graphs import comparable
from pyoxigraph import BlankNode, Store

from lakb.kb.owl_rl import Reasoner
from lakb.kb.shacl_rules import apply_rules
from lakb.kb.triples import frame_of, ntriples
from lakb.ontology import HOME, Ontology, load_ontology, parse_turtle
from lakb.ontology.rules import compile_rules
from lakb.ontology.terms import LAKB, PREFIXES, RDFS, SH, SKOS

NAMES = sorted({file.stem for file in (HOME / "rules").iterdir()})
CASES = Path(__file__).parent / "rules"
UNREAD = {SKOS.definition, SKOS.inScheme, RDFS.domain, RDFS.range, SH.construct}
"""No rule reads these, and pySHACL is quicker without them."""


@pytest.fixture(scope="module")
def ontology():
    return load_ontology()


@pytest.fixture(scope="module")
def rules(ontology):
    return compile_rules(ontology)


def turtle(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("case", ["fires", "quiet"])
@pytest.mark.parametrize("name", NAMES)
def test_a_rule_gives_the_expected_triples_as_pyshacl_does(name, case, ontology, rules, tmp_path):
    rule_text, case_text = turtle(HOME / "rules" / f"{name}.ttl"), turtle(CASES / f"{name}.{case}.ttl")
    quads = parse_turtle(rule_text, name)
    if (HOME / "rules" / f"{name}.rule").exists():
        shape = LAKB[name.title().replace("-", "")]
        quads += [quad for quad in ontology.shipped if quad.subject in (shape, ontology.one(shape, SH.rule))]
    shapes = {quad.subject for quad in quads}
    store = Store()
    store.extend([*ontology.stored, *(facts := parse_turtle(case_text, case))])
    terms = (q for q in ontology.stored if q.predicate not in UNREAD and not isinstance(q.subject, BlankNode))
    said = [*terms, *facts]
    data = rdflib.Graph().parse(data="".join(f"{quad.triple} .\n" for quad in said), format="nt")
    before = set(data)

    own = [rule for rule in rules if rule.shape in shapes]
    derived = apply_rules(store, own, ontology, Reasoner(ontology), tmp_path, 0).drop_nulls("rule")
    ours = rdflib.Graph().parse(data=ntriples(derived), format="nt")
    expected = rdflib.Graph().parse(CASES / f"{name}.expected.ttl") if case == "fires" else rdflib.Graph()
    assert comparable(ours) == comparable(expected)
    assert bool(ours) == (case == "fires")

    graph = (
        rdflib.Graph()
        .parse(data=ntriples(frame_of(quads)), format="nt")
        .parse(HOME / "vocabulary" / "actions.ttl")
    )
    theirs = pyshacl.shacl_rules(data, shacl_graph=graph, iterate_rules=True)
    assert comparable(ours) == comparable(set(theirs.triples((None, None, None))) - before)


def test_no_shipped_rule_matches_more_than_it_names(rules):
    assert [rule.name for rule in rules if rule.reads_anything] == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("?s a lakb:Action ; lakb:about/^lakb:about+ [ lakb:rule|lakb:action 1 ]", False),
        ("FILTER NOT EXISTS { ?s lakb:risk ?risk ; a lakb:Action }", False),
        ("?s ?p ?o", True),
        ("?s lakb:about [ ?p 1 ]", True),
        ("?s a lakb:Action, ?kind", True),
        ("?s lakb:about/a lakb:Enrolment", True),
        ("?s !lakb:about ?o", True),
        ("?s lakb:about* ?o", True),
        ("FILTER NOT EXISTS { ?s lakb:risk 1 ; ?p 2 }", True),
        ("BIND (EXISTS { OPTIONAL { ?s a ?kind } } AS ?any)", True),
        ("{ SELECT $this { ?s lakb:risk 1 FILTER EXISTS { FILTER EXISTS { ?s ?p 1 } } } }", True),
        ("{ SELECT $this (EXISTS { ?s ?p 1 } AS ?any) {} }", True),
        ("?s lakb:risk 1 LATERAL { ?s lakb:about ?o }", False),
    ],
)
def test_a_pattern_is_open_ended_if_it_can_match_what_it_does_not_name(pattern, expected):
    turtle = f"""@prefix sh: <{PREFIXES["sh"]}> .
        <urn:x> sh:targetNode <urn:y> ; sh:rule [ sh:construct "CONSTRUCT {{ }} WHERE {{ {pattern} }}" ] ."""
    (rule,) = compile_rules(Ontology([], [], {"my.ttl": parse_turtle(turtle, "my.ttl")}))
    assert rule.reads_anything == expected
