"""The commands as users call them."""

import csv
import io
import json
import subprocess
import sys

import classroom
import pytest
import rdflib
from classroom import AS_OF, QUIET

import lakb
from lakb.casework.users import Role, user_with_token
from lakb.queries.scope import seen_by

CONTRACT = {
    "runs": "run course start end status students",
    "activity": "run student events sessions",
    "engagement": "run student level",
    "association-rules": "run antecedent consequent support confidence lift",
    "risk": "run student risk level",
    "network": "run person role degree weighted_degree closeness harmonic_closeness eccentricity betweenness "
    "eigenvector authority hub pagerank community",
    "learning-styles": "run student dimension score",
    "decision-rules": "run conditions conclusion cases accuracy",
    "actions": "run student action rule priority reason",
    "measures": "run miner measure value",
}
HOSTILE = '=HYPERLINK("x") <b> \' } UNION { ?s ?p ?o } \\ \n\x9b2J'


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    return classroom.build(tmp_path_factory.mktemp("class"))


@pytest.mark.parametrize("name", CONTRACT)
def test_the_named_queries_have_their_columns(demo_kb, name):
    frame = demo_kb.query(name)
    assert set(CONTRACT[name].split()) <= set(frame.columns)
    assert len(frame)


def test_a_parameter_gives_the_rows_that_a_filter_would(demo_kb):
    top = demo_kb.rows("worklist")[0]
    for name, query in demo_kb.now().queries.items():
        assert query.description, name
        everything = demo_kb.rows(name)
        for key in {"run", "student"} & set(query.parameters) & set(everything[0] if everything else ()):
            wanted = [row for row in everything if row[key] == top[key]]
            assert len(demo_kb.rows(name, **{key: top[key]})) == len(wanted), (name, key)


@pytest.mark.parametrize("form", ["json", "xml"])
def test_results_come_in_the_w3c_formats(kb, cli, form):
    result = rdflib.query.Result.parse(
        io.BytesIO(cli("query", "runs", "--format", form, kb=kb).stdout_bytes), form
    )
    assert [(str(row.run), row.students.toPython()) for row in result] == [("R1", 12)]


def test_a_query_may_be_a_file_an_ask_or_a_construct(kb, cli, tmp_path):
    (file := tmp_path / "mine.rq").write_text(
        "SELECT ?n { ?r lakb:runId ?run ; lakb:students ?n }", encoding="utf-8"
    )
    assert cli("query", file, "--param", "run=R1", kb=kb).stdout.split() == ["n", "12"]
    assert cli("query", "ASK { ?r a lakb:FinishedRun }", kb=kb).stdout.split() == ["answer", "false"]
    turtle = cli("query", "CONSTRUCT WHERE { ?r lakb:runId ?id }", "--format", "turtle", kb=kb).stdout
    assert len(rdflib.Graph().parse(data=turtle)) == 1


def test_a_mistyped_term_in_a_query_is_pointed_out(kb, cli):
    assert "Did you mean 'daysInactive'" in cli("query", "SELECT * { ?e lakb:daysInactiv ?n }", kb=kb).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "nowhere.zip"], "nowhere.zip: no such file"),
        (["build", "--as-of", "11/10/2025"], "YYYY-MM-DD"),
        (["build", "--only", "engagment"], "Did you mean 'engagement'"),
        (["build", "--run", "r1"], "Did you mean 'R1'"),
        (["build", "--timezone", "Europe/Olso"], "Did you mean 'Europe/Oslo'"),
        (["build", "--rules", "nowhere.ttl"], "nowhere.ttl: No such file"),
        (["query", "actons"], "Did you mean 'actions'"),
        (["query", "SELECT ?x {\n ?x ?y }"], "line 2, column"),
        (["query", "ASK { ?s my:p ?o }"], "needs a line PREFIX my:"),
        (["query", "DELETE WHERE { ?s ?p ?o }"], "Queries only read"),
        (["query", "SELECT * { SERVICE?nowhere{ ?s ?p ?o } }"], "SERVICE is not allowed"),
        (["query", "ASK " + "{" * 5000 + "}" * 5000], "more than 100 deep"),
        (["query", "actions", "--param", "rum=R1"], "Did you mean 'run'"),
        (["query", "actions", "--param", "run=R2"], "no run called 'R2'"),
        (["query", "actions", "--param", "R1"], "KEY=VALUE"),
        (["profile", "quiet-on"], f"Did you mean '{QUIET}'"),
        (["profile", f"Name of {QUIET}"], f"That is the name of '{QUIET}'"),
        (["export", "-o", "nowhere/out.ttl"], "no such folder"),
        (["export", "--identified", "--aggregate"], "not both"),
        (["demo"], "holds your own data"),
        (["porfile"], "Did you mean 'profile'"),
    ],
)
def test_a_wrong_call_gets_one_message_and_changes_nothing(kb, cli, arguments, message):
    before = kb.now().manifest
    result = cli(*arguments, kb=kb)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert kb.now().manifest == before


def test_a_missing_knowledge_base_is_named(cli, tmp_path):
    assert "is not a knowledge base" in cli("profile", "x", kb=tmp_path / "none").stderr
    assert "has no build to repeat" in cli("build", kb=tmp_path / "none").stderr
    assert list(tmp_path.iterdir()) == []


def test_names_and_ids_stay_text_everywhere(tmp_path, cli):
    content = classroom.tables()
    for row in [*content["enrolments"], *content["events"]]:
        row |= (
            {"person": HOSTILE, **({"name": HOSTILE} if "name" in row else {})}
            if row["person"] == QUIET
            else {}
        )
    kb = classroom.build(tmp_path, content, capacity=5)
    stored = next(row["student"] for row in kb.rows("worklist") if row["student"].startswith("="))
    assert stored == HOSTILE
    assert {row["student"] for row in kb.rows("actions", student=HOSTILE)} == {HOSTILE}
    assert json.loads(cli("profile", HOSTILE, "--format", "json", kb=kb).stdout)["name"] == HOSTILE
    assert HOSTILE in map(str, kb.to_rdflib().objects())
    for arguments in (["profile", HOSTILE], ["query", "worklist"]):
        assert "\\n\\x9b2J" in cli(*arguments, kb=kb).stdout
    cells = [
        cell
        for row in csv.reader(io.StringIO(cli("query", "worklist", "--format", "csv", kb=kb).stdout))
        for cell in row
    ]
    assert "'" + HOSTILE in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_an_id_with_a_character_that_xml_forbids_is_found_and_forgotten_as_shown(tmp_path):
    content = classroom.tables()
    content["enrolments"].append({"run": "R1", "person": "a\x1bb"})
    kb = classroom.build(tmp_path, content)
    assert kb.profile("a\x1bb")["iri"] == kb.profile("a\ufffdb")["iri"]
    lakb.forget("a\ufffdb", kb.folder.path)
    assert classroom.rebuild(kb.folder.path).rows("runs")[0]["students"] == 12


def test_the_profile_gives_the_chain_of_evidence(kb):
    (enrolment,) = kb.profile(QUIET)["enrolments"]
    evidence = next(action["evidence"] for action in enrolment["actions"] if action["rule"] == "gone quiet")
    facts = [(fact["subject"], fact["property"], fact["value"], fact["miners"]) for fact in evidence["facts"]]
    assert (None, "days inactive", 30, ["standing"]) in facts
    assert "data/events.csv" in evidence["origins"][0]["sources"]


def test_every_action_and_class_in_the_demo_has_facts_and_sources(demo_kb):
    students = demo_kb.rows(
        "SELECT (MIN(?id) AS ?student) { ?a lakb:rule ?r ; lakb:about/lakb:person/lakb:personId ?id } GROUP BY ?r"
    )
    students += demo_kb.rows(
        "SELECT (MIN(?id) AS ?student) { ?e a lakb:Enrolment, ?k ; lakb:person/lakb:personId ?id } GROUP BY ?k"
    )
    enrolments = [
        enrolment for row in students for enrolment in demo_kb.profile(row["student"])["enrolments"]
    ]
    chains = [
        item["evidence"]
        for enrolment in enrolments
        for item in (*enrolment["actions"], *enrolment["classes"])
    ]
    assert {
        chain["name"]
        for chain in chains
        if not (chain["facts"] and any(o["sources"] for o in chain["origins"]))
    } == set()
    assert any(origin["quality"] for chain in chains for origin in chain["origins"])


def test_validate_reports_a_users_shape_in_words_and_as_rdf(kb, cli, tmp_path):
    assert cli("validate", kb=kb).exit_code == 0
    (shapes := tmp_path / "shapes.ttl").write_text(
        """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix lakb: <https://w3id.org/lakb#> .
        <urn:a> sh:targetClass lakb:CourseRun ; sh:property [ sh:path lakb:students ; sh:minInclusive 20 ] .
        <urn:b> sh:targetClass lakb:CurrentEnrolment ; sh:sparql [ sh:message "Idle." ; sh:prefixes lakb: ;
            sh:select "SELECT $this WHERE { $this lakb:events 0 }" ] .""",
        encoding="utf-8",
    )
    result = cli("validate", "--shapes", shapes, kb=kb)
    assert result.exit_code == 1
    assert "Violation (1): lakb:students breaks the min inclusive constraint" in result.stdout
    assert "Violation (1): Idle." in result.stdout
    report = rdflib.Graph().parse(
        data=cli("validate", "--shapes", shapes, "--format", "turtle", kb=kb).stdout
    )
    assert len(list(report.objects(None, rdflib.SH.result))) == 2

    before = kb.now().manifest
    assert cli("build", "--rules", shapes, kb=kb).exit_code == 1
    assert kb.now().manifest == before


def test_the_summary_says_what_was_skipped_and_why(tmp_path, cli):
    result = cli(
        "build", classroom.write(tmp_path / "data"), "--as-of", AS_OF, "--only", "network", kb=tmp_path / "kb"
    )
    assert "network      skipped on R1: There are no forum posts" in result.stderr
    assert result.stdout == ""


def test_the_demo_ends_with_a_tutors_link_and_does_not_overwrite_tables_that_were_edited(tmp_path, cli):
    link = cli("demo", "--students", 12, kb=tmp_path / "kb").stdout.splitlines()[-1]
    demo = lakb.open(tmp_path / "kb")
    with demo.casework.reading() as database:
        tutor = user_with_token(database, link.removeprefix("http://127.0.0.1:8000/?token=").encode())
    assert tutor.role is Role.TUTOR
    assert seen_by(demo.now(), tutor).rows("worklist")
    (tmp_path / "demo-data" / "runs.csv").write_text("mine", encoding="utf-8")
    assert "holds files that the demo did not write" in cli("demo", kb=tmp_path / "kb").stderr


@pytest.mark.parametrize("arguments", [["--help"], ["profile", QUIET], ["query", "actions"]])
def test_light_commands_load_no_heavy_library(kb, arguments, monkeypatch):
    monkeypatch.setenv("LAKB_KB", str(kb.folder.path))
    monkeypatch.setenv("PYTHONPATH", lakb.__path__[0] + "/..")
    command = [sys.executable, "-X", "importtime", "-m", "lakb", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in loaded
    assert loaded.isdisjoint({"polars", "pandas", "numpy", "rdflib", "pydantic", "starlette", "jinja2"})
