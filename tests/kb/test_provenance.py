"""Two nights of one institution: a finished run and a live one, in the same files."""

import io

import classroom
import pytest
from classroom import QUIET, STEADY, day, rebuild
from pyoxigraph import RdfFormat, Store

from lakb import LakbError
from lakb.ontology.terms import PREFIXES


def institution(last_day):
    live, finished = classroom.tables("R2"), classroom.tables()
    finished["runs"][0]["end"] = day(30)
    finished["events"] = [row for row in finished["events"] if row["time"] < str(day(30))]
    live["events"] = [row for row in live["events"] if row["time"] <= f"{day(last_day)} 24"]
    live["enrolments"] = [row | {"tutor": "First Tutor", "groups": "A, B"} for row in live["enrolments"]]
    live["enrolments"].append({"run": "R2", "person": QUIET, "tutor": "second", "recorded": day(20)})
    live["enrolments"].append({"run": "R2", "person": STEADY[0], "tutor": "future", "recorded": day(90)})
    return {name: rows + finished[name] for name, rows in live.items()}


def lines(kb, **options):
    kb.export(stream := io.BytesIO(), "ntriples", **options)
    return set(stream.getvalue().decode().splitlines())


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The knowledge base, and its identified export after each night."""
    home = tmp_path_factory.mktemp("nights")
    first = lines(classroom.build(home, institution(40), as_of=day(40)), identified=True)
    kb = classroom.build(home, institution(42), as_of=day(42))
    return kb, first, lines(kb, identified=True)


def test_a_finished_run_keeps_its_triples_although_its_files_have_changed(nights):
    _, first, second = nights
    of_run = [{line for line in night if "/run/R1" in line.split()[0]} for night in (first, second)]
    assert of_run[0] == of_run[1]
    assert any("#endedAtTime>" in line for line in of_run[0])


def test_two_nights_merge_with_one_time_and_agent_for_each_activity(nights):
    _, first, second = nights
    (store := Store()).load("\n".join(first | second), RdfFormat.N_TRIPLES)
    query = """SELECT ?kind (COUNT(DISTINCT ?activity) AS ?activities) (COUNT(*) AS ?descriptions) {
        VALUES ?kind { lakb:Build lakb:MinerRun }
        ?activity a ?kind ; prov:endedAtTime ?time ; prov:wasAssociatedWith [ a prov:SoftwareAgent ] .
        OPTIONAL { ?activity lakb:asOf ?day } } GROUP BY ?kind ORDER BY ?kind"""
    counts = [[int(term.value) for term in list(row)[1:]] for row in store.query(query, prefixes=PREFIXES)]
    assert counts == [[2, 2], [3, 3]]
    datasets = "SELECT DISTINCT ?data ?build { ?data a dcat:Dataset ; prov:wasGeneratedBy ?build }"
    assert len({row["data"] for row in store.query(datasets, prefixes=PREFIXES)}) == 2


def test_a_named_graph_keeps_one_exports_figures_apart(nights):
    nights[0].export(stream := io.BytesIO(), "trig", named_graph=True)
    (store := Store()).load(stream.getvalue(), RdfFormat.TRIG)
    query = """SELECT ?day (COUNT(*) AS ?people) {
        GRAPH ?night { ?night prov:wasGeneratedBy/lakb:asOf ?day . ?person a schema:Person } } GROUP BY ?day"""
    assert [[term.value for term in row] for row in store.query(query, prefixes=PREFIXES)] == [
        [str(day(42)), "12"]
    ]
    with pytest.raises(LakbError, match="no named graphs"):
        nights[0].export(io.BytesIO(), "turtle", named_graph=True)


def test_the_history_has_each_night(nights):
    history = nights[0].history(student=QUIET)
    assert history["as_of"].dt.date.tolist() == [day(40), day(42)]
    assert set(history["student"]) == {QUIET}
    assert history["rank"].tolist()[-1] == nights[0].rows("ranking", student=QUIET)[0]["rank"]


def test_a_forced_build_of_the_same_inputs_changes_no_triple(nights):
    kb, _, second = nights
    assert lines(rebuild(kb.folder.path, force=True), identified=True) == second


def test_findings_lead_to_the_current_files(nights):
    kb = nights[0]
    assert {row["file"].rpartition("/")[2] for row in kb.rows("sources", run="R1")} == {
        "runs.csv",
        "enrolments.csv",
        "events.csv",
    }
    (store := Store()).load("\n".join(nights[2]), RdfFormat.N_TRIPLES)
    untraced = """ASK { ?e lakb:activeDays ?days
        MINUS { ?e prov:wasInfluencedBy/prov:used/prov:wasDerivedFrom/lakb:sha256 ?hash } }"""
    assert not store.query(untraced, prefixes=PREFIXES)
    assert "events.csv" in kb.rows("provenance", run="R1", property="active days")[0]["sources"]


def test_tutoring_is_a_role_for_a_time_and_stays_private_with_groups(nights):
    kb = nights[0]
    query = """SELECT ?tutor ?from ?until { ?e lakb:person/lakb:personId ?student ; lakb:tutoring ?role .
        ?role lakb:heldBy/lakb:userName ?tutor
        OPTIONAL { ?role lakb:heldFrom ?from } OPTIONAL { ?role lakb:heldUntil ?until } } ORDER BY ?from"""
    spells = {who: [tuple(row.values()) for row in kb.rows(query, student=who)] for who in (QUIET, STEADY[0])}
    assert spells == {
        QUIET: [("first tutor", None, day(20)), ("second", day(20), None)],
        STEADY[0]: [("first tutor", None, None)],
    }
    assert kb.rows("SELECT DISTINCT ?id { ?run lakb:runOf/lakb:courseId ?id }") == [{"id": "C"}]
    sizes = "SELECT ?name (COUNT(*) AS ?n) { ?e lakb:inGroup/lakb:title ?name } GROUP BY ?name ORDER BY ?name"
    assert kb.rows(sizes) == [{"name": "A", "n": 12}, {"name": "B", "n": 12}]
    for scope in ({}, {"aggregate": True}, {"identified": True, "run": "R1"}):
        assert not [
            line
            for line in lines(kb, **scope)
            if any(f"/{x}/" in line for x in ("user", "group", "tutoring"))
        ]
