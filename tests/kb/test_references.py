"""The fast paths against the reference libraries, on the graph of a small demo institution."""

import io

import owlrl
import polars as pl
import pyshacl
import pytest
import rdflib
from classroom import rebuild
from graphs import comparable
from programs import program
from rdflib.compare import isomorphic
from rdflib.namespace import RDF, SH

from lakb.demo import generate
from lakb.errors import NonConformingError
from lakb.kb.alignments import with_alignments
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import GIVEN, O, P, S, everything, frame_of, ntriples, scan
from lakb.kb.validation import validate
from lakb.ontology import load_ontology
from lakb.ontology.consistency import check_consistency
from lakb.ontology.terms import LAKB, RDFS, SKOS, WORKLIST_TERMS
from lakb.queries.export import FORMATS

BASE = "https://lakb.example/id/"
L = rdflib.Namespace(LAKB.iri)


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    home = tmp_path_factory.mktemp("references")
    demo = generate(students=20, courses=2)
    demo.write(home / "data")
    return rebuild(home / "kb", home / "data", as_of=demo.as_of, minimum_group=3)


@pytest.fixture(scope="module")
def build(kb):
    return kb.folder.build(kb.now().manifest["build"])


def rdflib_graph(triples):
    return rdflib.Graph().parse(data=ntriples(triples.lazy().select("s", "p", "o").collect()), format="nt")


def about_data(graph):
    """The triples that say something of the data in our terms."""

    def ours(term):
        return isinstance(term, rdflib.URIRef) and str(term).startswith((LAKB.iri, "http://www.w3.org/ns/"))

    return comparable(t for t in graph if t[0].startswith(BASE) and ours(t[2] if t[1] == RDF.type else t[1]))


def test_inference_equals_owlrl(build):
    by_rules = scan(build / "derived.parquet").drop_nulls("rule").drop("rule")
    given = pl.concat([everything(build, ["facts", "stated"]), by_rules]).collect()
    # owlrl is slow. It gets every run, a few things of each other kind, and enrolments of each inferred class.
    types = everything(build).filter(S.str.starts_with(f"<{BASE}"), p=TYPE).sort("s").collect()
    sample = types.filter((pl.int_range(pl.len()).over("o") < 4) | (O == str(LAKB.CourseRun)))["s"]
    kept = ~S.str.starts_with(f"<{BASE}") | S.is_in(sample.implode())
    notes = list(map(str, (RDFS.label, SKOS.definition, LAKB.shareable, LAKB.activityWord)))
    graph = rdflib_graph(given.filter(kept, ~P.is_in(notes)))
    owlrl.DeductiveClosure(owlrl.OWLRL_Extension_Trimming).expand(graph)
    asserted, subjects = about_data(rdflib_graph(given.filter(kept))), set(sample)
    theirs = {triple for triple in about_data(graph) if triple[0] in subjects}
    ranks = list(map(str, (LAKB.rank, *WORKLIST_TERMS)))
    ours = about_data(rdflib_graph(everything(build).filter(kept, ~P.is_in(ranks))))
    assert ours - asserted == theirs - asserted
    inferred = {kind for _, _, kind in ours - asserted}
    assert {
        L[name].n3() for name in ("CurrentEnrolment", "DisengagedEnrolment", "AtRiskEnrolment", "UsualBand")
    } <= inferred


def test_rule_results_equal_pyshacl(build):
    # pySHACL does no inference between rules, so it is given what the test above shows to follow from them.
    between_rules = scan(build / "derived.parquet").filter(pl.col("rule").is_null()).drop("rule")
    graph = rdflib_graph(pl.concat([everything(build, GIVEN), between_rules]))
    before = set(graph)
    shapes = rdflib_graph(frame_of(load_ontology().stored))
    theirs = set(pyshacl.shacl_rules(graph, shacl_graph=shapes).triples((None, None, None))) - before
    ours = rdflib_graph(scan(build / "derived.parquet").drop_nulls("rule"))
    assert comparable(ours) == comparable(theirs)
    assert len(set(ours.objects(None, L.rule))) >= 8


def test_validation_equals_pyshacl_on_planted_violations(build, tmp_path):
    graph = rdflib_graph(everything(build))
    shapes = load_ontology().store
    reference = rdflib_graph(frame_of(shapes))
    # One value of every constrained property is spoilt, and one is taken away.
    for path in set(reference.objects(None, SH.path)):
        found = sorted(triple for triple in graph.triples((None, path, None)) if triple[0].startswith(BASE))
        if found:
            graph.remove(found[0])
            graph.add((found[-1][0], path, rdflib.Literal(-7)))
    graph.serialize(tmp_path / "graph.nt", format="nt", encoding="utf-8")

    report = validate(tmp_path / "graph.nt", shapes)
    _, results, _ = pyshacl.validate(graph, shacl_graph=reference)
    theirs = {
        (
            results.value(result, SH.focusNode).n3(),
            path.n3() if (path := results.value(result, SH.resultPath)) else None,
            results.value(result, SH.sourceConstraintComponent).fragment,
        )
        for result in results.objects(None, SH.result)
    }
    assert {(v.node, v.path, v.constraint) for v in report.violations} == theirs
    assert not report.conforms
    assert len(theirs) > 50


def test_hermit_finds_a_contradiction():
    program("java")
    prefixes = f"@prefix lakb: <{LAKB.iri}> . @prefix rdfs: <{rdflib.RDFS}> . @prefix owl: <{rdflib.OWL}> ."
    with pytest.raises(NonConformingError, match="inconsistent"):
        check_consistency(load_ontology({"a.ttl": f"{prefixes} <urn:x> a lakb:LiveRun, lakb:FinishedRun ."}))
    both = "<https://example.org/Both> a owl:Class ; rdfs:subClassOf lakb:LiveRun, lakb:Enrolment ."
    with pytest.raises(NonConformingError, match=r"member of .*Both"):
        check_consistency(load_ontology({"a.ttl": f"{prefixes} {both}"}))


@pytest.mark.parametrize("identified", [False, True])
def test_every_export_format_parses_to_the_same_graph(kb, identified):
    names = {"ntriples": "nt", "jsonld": "json-ld", "rdfxml": "xml"}
    graphs = []
    for form in FORMATS:
        kb.export(stream := io.BytesIO(), form, run=max(kb.now().runs), identified=identified)
        dataset = rdflib.Dataset()
        dataset.parse(data=stream.getvalue(), format=names.get(form, form))
        triples = {quad[:3] for quad in dataset.quads()}
        blank = {triple for triple in triples if any(isinstance(term, rdflib.BNode) for term in triple)}
        graphs.append((triples - blank, rdflib.Graph().__iadd__(blank)))
    (named, blank), *others = graphs
    assert len(named) > 3000
    assert all(named == other and len(blank) == len(other_blank) for other, other_blank in others)
    assert isomorphic(blank, others[0][1])


def test_an_identified_export_is_the_whole_store(kb):
    exported = {triple for triple in kb.to_rdflib() if "/dataset/" not in triple[0]}
    assert len(kb.now().store) == kb.now().manifest["triples"]
    assert len(exported) == len(with_alignments(frame_of(kb.now().store)).unique())
