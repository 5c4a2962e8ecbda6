"""What an ontologist expects of every term, and that the data bears it out."""

import polars as pl
import pytest
from programs import program
from pyoxigraph import NamedNode

from lakb.kb.alignments import alignment_axioms
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import everything
from lakb.ontology import Ontology, load_ontology
from lakb.ontology.consistency import check_consistency
from lakb.ontology.terms import DCTERMS, LAKB, OWL, RDF, RDFS, SKOS, VANN, local_name


@pytest.fixture(scope="module")
def ontology():
    return load_ontology()


def properties(ontology):
    kinds = (OWL.DatatypeProperty, OWL.ObjectProperty)
    return [term for kind in kinds for term in ontology.subjects(RDF.type, kind) if term in LAKB]


def test_the_header_gives_a_version_a_licence_and_a_prefix(ontology):
    header = NamedNode(LAKB.iri.rstrip("#"))
    assert ontology.text(header, OWL.versionIRI) == f"{header.value}/{ontology.text(header, OWL.versionInfo)}"
    assert ontology.text(header, VANN.preferredNamespaceUri) == LAKB.iri
    assert ontology.text(header, VANN.preferredNamespacePrefix) == "lakb"
    assert "apache.org" in ontology.text(header, DCTERMS.license)


def test_every_property_has_one_domain_and_one_range(ontology):
    counts = {
        local_name(term.value): [len(ontology.objects(term, end)) for end in (RDFS.domain, RDFS.range)]
        for term in properties(ontology)
    }
    assert {name: found for name, found in counts.items() if found != [1, 1]} == {}


def test_every_concept_is_in_the_scheme_of_its_class(ontology):
    schemes = set(ontology.subjects(RDF.type, SKOS.ConceptScheme))
    strays = [
        concept.value
        for kind in ontology.subjects(RDFS.subClassOf, SKOS.Concept)
        for concept in ontology.subjects(RDF.type, kind)
        if NamedNode(kind.value + "Scheme")
        not in schemes.intersection(ontology.objects(concept, SKOS.inScheme))
    ]
    assert strays == []


def test_each_property_is_used_only_on_things_that_are_stated_to_be_of_its_domain(ontology, demo_kb):
    """So no domain adds a triple, and none is too narrow."""
    build = demo_kb.folder.build(demo_kb.now().manifest["build"])
    triples = everything(build, ["facts", "derived"])
    types = triples.filter(p=TYPE).group_by("s").agg(kinds=pl.col("o").unique().sort())
    uses = triples.join(types, on="s").select("p", "kinds").unique().collect()
    allowed = {}
    for term in properties(ontology):
        domain = ontology.one(term, RDFS.domain)
        union = domain and ontology.one(domain, OWL.unionOf)
        if domain and domain != OWL.Thing:
            classes = ontology.items(union) if union else [domain]
            narrower = [sub for kind in classes for sub in ontology.subjects(RDFS.subClassOf, kind)]
            allowed[str(term)] = set(map(str, classes + narrower))
    assert [
        (p, kinds) for p, kinds in uses.iter_rows() if p in allowed and allowed[p].isdisjoint(kinds)
    ] == []
    assert len(allowed.keys() & set(uses["p"])) > 200


def test_hermit_finds_no_unsatisfiable_class_with_the_alignments(ontology):
    program("java")
    assert check_consistency(Ontology([*ontology.shipped, *alignment_axioms()], [], {})) > 70
