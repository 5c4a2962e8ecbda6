"""What an export may and may not hold."""

import io
import re

import classroom
import pytest
import rdflib
from classroom import QUIET, rebuild
from pyoxigraph import RdfFormat, Store

import lakb
from lakb.demo import ATTRIBUTES, generate
from lakb.kb.export import sorted_distinct
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import frame_of
from lakb.ontology.terms import PREFIXES
from lakb.queries.tables import tables_in

PRIVATE_RULE = """
@prefix lakb: <https://w3id.org/lakb#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
<https://example.org/Rule> a sh:NodeShape ; sh:targetClass lakb:CurrentEnrolment ;
    sh:rule [ a sh:SPARQLRule ; sh:prefixes lakb: ; sh:construct '''
        CONSTRUCT { ?action a lakb:Action ; lakb:about $this ; lakb:action lakb:CheckIn ; lakb:priority 3 ;
            lakb:rule <https://example.org/Rule> ; lakb:reason ?town . $this rdfs:label ?town ; lakb:title ?town }
        WHERE { $this attr:home_town ?town BIND (IRI(CONCAT(STR($this), "/", ENCODE_FOR_URI(?town))) AS ?action) }
    ''' ] .
"""


def exported(kb, **options):
    kb.export(stream := io.BytesIO(), "ntriples", **options)
    return stream.getvalue().decode()


def as_tables(kb, scope):
    return "".join(rows.write_csv() for rows in tables_in(kb, None, scope).values())


def ask(text, query):
    store = Store()
    store.load(text, RdfFormat.N_TRIPLES)
    return [[term.value for term in row] for row in store.query(query, prefixes=PREFIXES)]


def test_a_default_export_holds_no_id_name_or_attribute(demo_kb):
    people = generate().records.enrolments
    text = "\n".join(
        line for line in exported(demo_kb).splitlines() if line.startswith("<https://lakb.example/")
    )
    words = set(re.findall(r"[\w-]+", text))
    assert words.isdisjoint([*people["person"], *ATTRIBUTES])
    assert not [name for name in people["name"].unique() if name in text]
    assert words.isdisjoint({*people["study_mode"], *people["region"], *people["age_band"]})
    assert "/attribute#" not in text
    assert "#risk>" in text
    cells = set(re.findall(r"[\w-]+", as_tables(demo_kb, "pseudonymous")))
    assert cells.isdisjoint([*people["person"], *people["region"], *people["tutor"], "name"])
    assert set(people["person"]) <= set(re.findall(r"[\w-]+", exported(demo_kb, identified=True)))


def test_notes_and_what_a_users_rule_derives_stay_out_of_a_default_export(tmp_path):
    (tmp_path / "rule.ttl").write_text(PRIVATE_RULE, encoding="utf-8")
    kb = classroom.build(tmp_path, rules=[tmp_path / "rule.ttl"])
    lakb.record(QUIET, "check in", kb.folder.path, note="Town gossip")
    assert "Town of" in kb.rows("actions", student=classroom.STEADY[0])[0]["reason"]
    assert "Town" not in exported(kb)
    assert "example.org" not in exported(kb)
    assert "Town" not in as_tables(kb, "pseudonymous")
    assert "Town gossip" in as_tables(kb, "identified")
    rebuild(kb.folder.path)
    assert "/log/" not in exported(kb)


def test_a_rank_in_a_default_export_does_not_betray_a_private_rule(tmp_path):
    (tmp_path / "rule.ttl").write_text(PRIVATE_RULE, encoding="utf-8")
    kb = classroom.build(tmp_path, rules=[tmp_path / "rule.ttl"], capacity=20)
    assert len(kb.rows("worklist")) == 11
    assert ask(exported(kb), "SELECT ?rank { ?e lakb:worklistRank ?rank } ORDER BY ?rank") == [["1"], ["2"]]


def test_an_aggregate_export_holds_no_median_or_resource_of_one_student(tmp_path):
    content = classroom.tables()
    content["submissions"] = [
        {"run": "R1", "person": QUIET, "assessment": "a", "submitted": "2025-09-03", "score": 23.5}
    ]
    content["events"].append(
        {"run": "R1", "person": QUIET, "time": "2025-09-03 10:00", "resource": "medical-extension"}
    )
    kb = classroom.build(tmp_path, content)
    for secret in ('"23.5"', "medical-extension"):
        assert secret in exported(kb, identified=True)
        assert secret not in exported(kb, aggregate=True)
        assert secret.strip('"') not in as_tables(kb, "aggregate")
    assert ask(exported(kb, aggregate=True), "SELECT ?n { ?run lakb:medianEvents ?n }") == [["21"]]


def test_an_aggregate_export_holds_no_individual_and_no_small_group(demo_kb):
    text = exported(demo_kb, aggregate=True)
    pseudonyms = {row["p"][-20:] for row in demo_kb.rows("SELECT ?p { ?p lakb:personId [] }")}
    assert pseudonyms.isdisjoint(re.findall(r"[0-9a-f]{20}", text))
    assert pseudonyms.isdisjoint(re.findall(r"[0-9a-f]{20}", as_tables(demo_kb, "aggregate")))
    sizes = [int(size) for (size,) in ask(text, "SELECT ?n { ?group lakb:groupSize ?n }")]
    assert min(sizes) >= 10 > min(row["n"] for row in demo_kb.rows("SELECT ?n { ?group lakb:groupSize ?n }"))


def test_an_aggregate_export_leaves_out_a_small_run(tmp_path):
    kb = classroom.build(tmp_path, minimum_group=12)
    assert "/run/R1" not in exported(kb, aggregate=True)
    assert "/run/R1" in exported(rebuild(kb.folder.path, minimum_group=11), aggregate=True)


def test_an_export_of_one_run_holds_no_other_run_and_describes_itself(demo_kb):
    run = demo_kb.rows("runs")[0]
    text = exported(demo_kb, run=run["run"])
    assert ask(text, "SELECT ?id { ?run lakb:runId ?id }") == [[run["run"]]]
    assert ask(text, "SELECT ?n { ?data a dcat:Dataset ; void:triples ?n }") == [
        [str(len(text.splitlines()))]
    ]
    counted = "SELECT ?n { ?data void:classPartition [ void:class lakb:Student ; void:entities ?n ] }"
    assert ask(text, counted) == [[str(run["students"])]]


def test_a_file_gets_its_format_from_its_suffix_and_is_private_and_survives_a_failed_export(tmp_path):
    kb = classroom.build(tmp_path)
    kb.export(target := tmp_path / "out.rdf")
    assert target.stat().st_mode & 0o077 == 0
    with pytest.raises(lakb.LakbError, match="Did you mean 'R1'"):
        kb.export(target, run="R11")
    assert len(rdflib.Graph().parse(target, format="xml")) > 1000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "kb", "out.rdf"]


@pytest.mark.parametrize("size", [0, 1, 600])
def test_triples_are_sorted_and_distinct_across_ranges_of_subjects(monkeypatch, size):
    monkeypatch.setattr("lakb.kb.export.SORTED_AT_ONCE", 20)
    monkeypatch.setattr("lakb.kb.export.SAMPLED", 2)
    triples = [(f"<s{n * 7 % 23}>", [TYPE, "<a>"][n % 2], f'"{n % 5}"') for n in range(size)]
    expected = sorted(set(triples), key=lambda triple: (triple[0], triple[1] != TYPE, triple[2]))
    assert sorted_distinct(frame_of(triples)).rows() == expected
