"""A user's own class, rule, shape and query, starting from `lakb init`."""

import shutil
from pathlib import Path

import pytest
from programs import program


@pytest.fixture
def project(own_kb, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    assert cli("init").exit_code == 0
    return tmp_path / "knowledge"


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def test_the_examples_go_from_a_dry_run_to_an_explained_action(project, own_kb, cli):
    before = own_kb.now().manifest
    shutil.copy(Path(__file__).parents[1] / "ontology" / "protege.owl", project)
    elsewhere = "rule: north\nwhen: column campus is north\naction: check in\npriority: 2\nreason: Far away."
    (project / "elsewhere.rule").write_text(elsewhere, encoding="utf-8")
    trial = [line.split() for line in cli("build", "--dry-run").stdout.splitlines()[1:]]
    assert own_kb.now().manifest == before
    slow = {tuple(words[3:5]) for words in trial if words[:3] == ["slow", "start", "new"]}
    trial = [words for words in trial if words[:2] != ["slow", "start"]]
    assert {tuple(words[:4]) for words in trial} == {("ready", "for", "more", "new")}

    built = cli("build")
    assert (built.exit_code, "line 2: no source has the column campus" in built.stderr) == (0, True)
    actions = own_kb.rows("actions")
    assert {(row["run"], row["student"]) for row in actions if row["rule"] == "slow start"} == slow != set()
    low = own_kb.rows(
        "SELECT ?e { ?e a lakb:CurrentEnrolment ; lakb:meanScore ?s FILTER (?s < 40) } ORDER BY ?e"
    )
    assert own_kb.rows("SELECT ?e { ?e a support:Struggling, support:Advised } ORDER BY ?e") == low != []
    matched = {
        (row["run"], row["student"]) for row in own_kb.rows("actions") if row["rule"] == "ready for more"
    }
    assert matched == {tuple(words[4:6]) for words in trial}
    assert matched <= {(row["run"], row["student"]) for row in own_kb.rows("high-flyers")}
    assert own_kb.rows("high-flyers", least=101) == []
    profile = cli("profile", min(matched)[1]).stdout
    for part in (
        "Offer a challenge (nudge). Mean score",
        'Axiom "high flyer"',
        "the standing miner",
        "= 10 (threshold)",
    ):
        assert part in profile
    assert cli("record", min(matched)[1], "offer a challenge", "--run", min(matched)[0]).exit_code == 0


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("stretch.ttl", "lakb:activeDays", "lakb:activeDay", "Did you mean 'activeDays'"),
        (
            "stretch.ttl",
            "sh:targetClass my:HighFlyer",
            "sh:targetClass my:HighFlier",
            "Did you mean 'HighFlyer'",
        ),
        ("stretch.ttl", "sh:targetClass", "sh:targetClas", "no target"),
        ("stretch.ttl", "lakb:activeDays", "attr:prior_atempts", "Did you mean 'prior_attempts'"),
        ("shapes.ttl", "sh:minInclusive", "sh:minInclusiv", "Did you mean 'minInclusive'"),
        ("classes.ttl", "lakb:CurrentEnrolment", "lakb:CurrentEnrollment", "Did you mean 'CurrentEnrolment'"),
        ("classes.ttl", '"high flyer" ;', '"high flyer"', "line 12"),
        ("slow-start.rule", "first score is", "frist score is", "line 5: 'frist score' is not a figure"),
        ("high-flyers.rq", "lakb:meanScore", "lakb:meanScor", "Did you mean 'meanScore'"),
        ("high-flyers.rq", "least decimal", "least float", "must be one of"),
        ("high-flyers.rq", "} ORDER", " ORDER", "not valid SPARQL"),
    ],
)
def test_a_slip_is_reported_with_its_file_and_the_nearest_term(project, cli, file, old, new, message):
    edit(project / file, old, new)
    result = cli("build", "--dry-run")
    assert result.exit_code == 2
    assert file.split(".")[0] in result.stderr
    assert message in result.stderr


def test_init_overwrites_nothing(project, cli):
    edit(project / "stretch.ttl", "rdf:value 10", "rdf:value 99")
    assert "Kept" in cli("init").stderr
    assert "rdf:value 99" in (project / "stretch.ttl").read_text(encoding="utf-8")


def test_an_extension_is_checked_with_hermit(project, cli):
    program("java")
    assert "classes.ttl" in cli("validate", "--ontology").stdout
    edit(
        project / "classes.ttl",
        "a owl:Class ; rdfs:label",
        "a owl:Class ; rdfs:subClassOf lakb:CourseRun ; rdfs:label",
    )
    result = cli("validate", "--ontology")
    assert (result.exit_code, "HighFlyer" in result.stderr) == (1, True)
