"""A user's files as the W3C's documents show them and as Protégé saves them.

`protege.owl` was written by the OWL API, which is the library that Protégé saves with.
"""

from pathlib import Path

import pyshacl
import pytest
import rdflib
from pyoxigraph import RdfFormat, parse

from lakb.errors import LakbError
from lakb.kb.triples import frame_of
from lakb.kb.validation import validate_triples
from lakb.ontology import load_ontology, prefixes_in, read_knowledge
from lakb.ontology.rules import compile_rules
from lakb.ontology.terms import OWL, PREFIXES
from lakb.ontology.unknown_terms import check_terms

EX = "https://example.org/my#"
HEAD = f"@prefix : <{EX}> ." + "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
PROTEGE = Path(__file__).with_name("protege.owl").read_text(encoding="utf-8")


def checked(text):
    ontology = load_ontology({"my.ttl": HEAD + text})
    check_terms(ontology, compile_rules(ontology))
    return ontology


def test_shapes_give_what_pyshacl_gives(tmp_path):
    text = f"""<> a owl:Ontology ; owl:imports sh:, <http://www.w3.org/2004/02/skos/core> .
        :a a :T, :Both ; :n "5"^^xsd:short ; :to :b ; :m 3 . :b a :T ; :n 7 ; :to :a2 ; :m 0 .
        :Logic a sh:NodeShape ; sh:targetClass :T ; sh:not [ sh:class :Both ] ;
            sh:or ( [ sh:path :m ; sh:in ( 1 2 3 ) ] [ sh:and ( [ sh:path :to ; sh:class :T ] ) ] ) .
        :Short a sh:NodeShape ; sh:targetClass :T ; sh:property [ sh:path :n ; sh:hasValue "5"^^xsd:short ] .
        :Both a owl:Class, sh:NodeShape ; sh:property [ sh:path :absent ; sh:minCount 1 ] .
        :Share a sh:NodeShape ; sh:targetClass :T ;
            sh:sparql [ sh:select "SELECT $this {{ $this <{EX}m> ?m FILTER (?m / 7 * 0.5 > 1 - 0.5 - 0.4) }}" ] .
        :Chosen a sh:NodeShape ; sh:nodeKind sh:Literal ;
            sh:target [ a sh:SPARQLTarget ; sh:select "SELECT ?this {{ ?this <{EX}m> ?m FILTER (?m / 2.5 < 1) }}" ] ."""
    ontology = checked(text)
    report = validate_triples(frame_of(ontology.own["my.ttl"]).lazy(), ontology.own["my.ttl"], tmp_path)
    _, results, _ = pyshacl.validate(rdflib.Graph().parse(data=HEAD + text), advanced=True)
    sh = rdflib.SH
    theirs = sorted(
        (
            results.value(result, sh.focusNode).n3(),
            results.value(result, sh.sourceConstraintComponent).fragment,
        )
        for result in results.objects(None, sh.result)
    )
    assert sorted((violation.node, violation.constraint) for violation in report.violations) == theirs
    assert len(theirs) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[] a <http://www.w3.org/2003/11/swrl#Imp> .", "SWRL"),
        (':R a sh:SPARQLRule ; sh:construct "CONSTRUCT { } WHERE { }" .', "no shape has 'R' as its sh:rule"),
        (":A owl:equivalentClass [ owl:onProperty lakb:worklistRank ; owl:hasValue 1 ] .", "`ranking`"),
        (
            ':S sh:targetNode :S ; sh:rule [ sh:construct "CONSTRUCT { } WHERE { $this lakb:rank 1 }" ] .',
            "cannot use lakb:rank.*`ranking`",
        ),
        ("<> owl:imports <https://example.org/other> .", "fetches nothing"),
        (":Mine a owl:Class . :S a sh:NodeShape ; sh:targetClass :Minee .", "Did you mean 'Mine'"),
        (":S a sh:NodeShape ; sh:datatype xsd:intger .", "Did you mean 'integer'"),
    ],
)
def test_what_would_never_apply_is_refused_by_name(text, message):
    with pytest.raises(LakbError, match=f"my.ttl: .*{message}"):
        checked(text)


def test_a_folder_is_read_in_each_form_that_protege_saves_as_rdf(tmp_path):
    (tmp_path / "a.owl").write_text(PROTEGE, encoding="utf-8-sig")
    (tmp_path / "b.OWL").write_text(f"{HEAD} :B owl:equivalentClass lakb:Enrolment .", encoding="utf-8")
    (tmp_path / "catalog-v001.xml").write_text("<catalog/>", encoding="utf-8")
    (tmp_path / "._a.owl").write_bytes(b"\xff\0")
    ontology = load_ontology(read_knowledge([tmp_path]).turtle)
    defining = {Path(ontology.file_of(term) or "").name for term in ontology.subjects(OWL.equivalentClass)}
    assert defining == {"", "a.owl", "b.OWL"}


@pytest.mark.parametrize(
    "text",
    ['<?xml version="1.0"?>\n<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "Prefix(:=<urn:x#>)"],
)
def test_owl_that_is_not_rdf_is_refused_with_what_to_do(text):
    with pytest.raises(LakbError, match="Save it as RDF/XML or Turtle"):
        load_ontology({"my.owl": text})


def test_only_prefixes_with_one_meaning_serve_in_queries():
    turtle = {"a.ttl": "@prefix a: <urn:a#> . @prefix b: <urn:b#> . @prefix lakb: <urn:mine#> ."}
    turtle["b.owl"] = PROTEGE
    queries = {"q.rq": "PREFIX b: <urn:other#>\nprefix c: <urn:c#>\nASK {}"}
    assert prefixes_in(turtle, queries) == {"a": "urn:a#", "c": "urn:c#"} | dict.fromkeys(
        ("", "support"), "http://example.org/support#"
    )


def test_a_threshold_can_be_the_limit_of_a_data_range():
    limit = ":R owl:onDatatype xsd:decimal ; owl:withRestrictions ( [ xsd:minInclusive lakb:quietDays ] ) ."
    quads = load_ontology({"my.ttl": HEAD + limit}, {"quietDays": 9}).own["my.ttl"]
    assert [quad.object.value for quad in quads if quad.predicate.value.endswith("minInclusive")] == ["9"]


def test_a_shape_that_names_its_properties_in_an_expression_sees_them(tmp_path):
    shapes = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix x: <http://www.w3.org/ns/shacl-node-expr#> .
        <urn:S> a sh:NodeShape ; sh:targetNode <urn:a>, <urn:b> ;
            sh:expression [ x:exists [ x:pathValues <urn:p> ] ] ."""
    data = frame_of([("<urn:a>", "<urn:p>", '"x"')]).lazy()
    assert validate_triples(data, parse(shapes, RdfFormat.TURTLE), tmp_path).nodes_at_fault == {"<urn:b>"}
