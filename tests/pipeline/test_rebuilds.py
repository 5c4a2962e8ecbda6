"""What a rebuild does again, and that it ends with the graph of a full build."""

import json
import shutil

import classroom
import pytest
from classroom import AS_OF, QUIET, day, flagged, graph_of, rebuild

import lakb
from lakb.demo import generate
from lakb.pipeline import finish, miner_calls


@pytest.fixture
def mined(monkeypatch):
    """The runs that reach a miner."""
    seen, original = [], miner_calls.mine_run
    monkeypatch.setattr(
        miner_calls, "mine_run", lambda run, *rest: seen.append(run.id) or original(run, *rest)
    )
    return seen


def stages_of(kb, **settings):
    stages = []
    rebuild(kb, progress=stages.append, **settings)
    return stages


def test_a_rebuild_with_nothing_changed_does_nothing(tmp_path):
    classroom.build(tmp_path)
    assert stages_of(tmp_path / "kb") == []
    assert "mining" in stages_of(tmp_path / "kb", force=True)


def test_a_changed_threshold_runs_no_miner(tmp_path, mined):
    kb = classroom.build(tmp_path)
    assert (QUIET, "gone quiet") in flagged(kb)
    mined.clear()
    rebuild(tmp_path / "kb", thresholds={"quietDays": 35})
    assert (QUIET, "gone quiet") not in flagged(kb)
    assert mined == []


def test_the_store_is_patched_until_it_is_due_to_lose_the_texts_of_deleted_triples(tmp_path, monkeypatch):
    monkeypatch.setattr(finish, "MOST_PATCHES", 2)
    kb = classroom.build(tmp_path)
    patches = [rebuild(tmp_path / "kb", as_of=day(n)).now().manifest["patches"] for n in (41, 42, 43, 44)]
    assert patches == [1, 2, 0, 1]
    patched = graph_of(kb)
    assert graph_of(rebuild(tmp_path / "kb", force=True)) == patched
    assert kb.now().manifest["patches"] == 0
    assert rebuild(tmp_path / "kb", as_of=day(45)).now().manifest["patches"] == 1
    lakb.forget(QUIET, tmp_path / "kb")
    assert kb.now().manifest["patches"] == 0


def test_with_no_sources_the_last_date_and_settings_are_repeated_and_the_settings_file_is_read_anew(tmp_path):
    config = tmp_path / "my.toml"
    config.write_text("pass_mark = 40\nminimum_group = 3", encoding="utf-8")
    kb = classroom.build(tmp_path, config=config, minimum_group=4)
    config.write_text("pass_mark = 60\nminimum_group = 3", encoding="utf-8")
    manifest = rebuild(tmp_path / "kb").now().manifest
    assert (manifest["as_of"], manifest["minimum_group"]) == (str(AS_OF), 4)
    config.unlink()
    rebuild(tmp_path / "kb", force=True)
    assert kb.rows("SELECT ?mark { ?run lakb:passMark ?mark }") == [{"mark": 60}]


def test_rules_and_thresholds_that_are_given_directly_add_to_the_files(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.rq").write_text("ASK {}", encoding="utf-8")
    (config := tmp_path / "my.toml").write_text(
        'rules = ["a.rq"]\nthresholds.quietDays = 3', encoding="utf-8"
    )
    classroom.build(tmp_path, config=config, rules=tmp_path / "b.rq")
    kb = rebuild(tmp_path / "kb", thresholds={"snoozeDays": 5})
    assert {"a", "b"} <= set(kb.now().queries)
    values = {row["threshold"]: row["value"] for row in kb.rows("thresholds")}
    assert (values["quietDays"], values["snoozeDays"]) == (3, 5)


def test_a_later_date_mines_only_the_live_runs(tmp_path, mined):
    old = classroom.tables("OLD")
    old["runs"][0]["end"], old["events"] = day(20), [e for e in old["events"] if e["time"] < str(day(20))]
    classroom.build(tmp_path, {name: rows + old[name] for name, rows in classroom.tables().items()})
    mined.clear()
    rebuild(tmp_path / "kb", as_of=day(47))
    assert mined == ["R1"]


def test_after_one_run_changes_only_it_is_mined_and_the_graph_equals_a_full_build(tmp_path, mined):
    demo = generate(students=40, courses=2)
    runs = sorted(demo.records.runs["run"])
    for run in runs:
        (tmp_path / "data" / run).mkdir(parents=True)
        for table, rows in demo.records.only(run):
            rows.write_parquet(tmp_path / "data" / run / f"{table}.parquet")
    settings = {"as_of": demo.as_of, "timezone": demo.timezone}
    before = graph_of(rebuild(tmp_path / "kb", tmp_path / "data", **settings))
    shutil.copytree(tmp_path / "kb", tmp_path / "full")

    demo.records.only(runs[-1]).events.slice(200).write_parquet(
        tmp_path / "data" / runs[-1] / "events.parquet"
    )
    mined.clear()
    incremental = graph_of(rebuild(tmp_path / "kb"))
    assert mined == [runs[-1]]
    assert before != incremental == graph_of(rebuild(tmp_path / "full", force=True, workers=2))


def test_iris_are_stable_across_builds_and_differ_between_knowledge_bases(tmp_path):
    first = classroom.build(tmp_path / "a").profile(QUIET)["iri"]
    assert rebuild(tmp_path / "a" / "kb", force=True, as_of=day(50)).profile(QUIET)["iri"] == first
    assert classroom.build(tmp_path / "b").profile(QUIET)["iri"] != first


@pytest.mark.parametrize(
    "pattern",
    ["cache/findings/*", "cache/records/*/*", "builds/*/store/*", "builds/*/*.parquet"],
)
def test_damaged_derived_data_is_rebuilt(tmp_path, pattern):
    kb = classroom.build(tmp_path)
    expected = flagged(kb)
    for file in kb.folder.path.glob(pattern):
        size = file.stat().st_size
        file.unlink()
        file.write_bytes(b"?" * size)
    assert flagged(rebuild(tmp_path / "kb", capacity=5)) == expected


def test_a_folder_of_a_newer_format_is_refused_by_name(tmp_path):
    manifest = classroom.build(tmp_path).folder.path / "manifest.json"
    manifest.write_text(json.dumps({"lakb_format": 99, "build": 1}), encoding="utf-8")
    for attempt in (lambda: lakb.open(tmp_path / "kb"), lambda: classroom.build(tmp_path)):
        with pytest.raises(lakb.LakbError, match="has format 99"):
            attempt()


def test_a_folder_that_holds_other_things_is_not_built_into(tmp_path):
    (tmp_path / "kb").mkdir()
    (tmp_path / "kb" / "thesis.txt").touch()
    with pytest.raises(lakb.LakbError, match="not empty and is not a knowledge base"):
        classroom.build(tmp_path)
    assert [file.name for file in (tmp_path / "kb").iterdir()] == ["thesis.txt"]


def test_only_the_owner_can_read_the_folder(tmp_path):
    assert classroom.build(tmp_path).folder.path.stat().st_mode & 0o077 == 0


def test_a_rule_with_a_variable_property_sees_the_whole_graph_and_makes_the_same_blank_nodes(tmp_path):
    rule = """@prefix sh: <http://www.w3.org/ns/shacl#> . <urn:rule> sh:targetClass <https://w3id.org/lakb#Enrolment> ;
        sh:rule [ sh:construct "CONSTRUCT { $this <urn:found> [ <urn:as> ?p ] } { $this ?p 'Town of WHO' }" ] ."""
    for who in (QUIET, classroom.ABSENT):
        (tmp_path / "rule.ttl").write_text(rule.replace("WHO", who), encoding="utf-8")
        kb = classroom.build(tmp_path, rules=tmp_path / "rule.ttl")
        assert kb.rows("SELECT ?id { ?e <urn:found> [] ; lakb:person/lakb:personId ?id }") == [{"id": who}]
    assert graph_of(kb) == graph_of(rebuild(tmp_path / "kb", force=True))


def test_a_projects_settings_go_over_the_source_folders_and_none_is_dropped_unsaid(
    tmp_path, monkeypatch, cli
):
    classroom.write(tmp_path / "data")
    (tmp_path / "data" / "lakb.toml").write_text(
        "pass_mark = 40\nminimum_group = 3\ncapacity = 3", encoding="utf-8"
    )
    (tmp_path / "lakb.toml").write_text("capacity = 4\nseed = 1", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    kb = classroom.build(tmp_path)
    assert (kb.now().manifest["minimum_group"], kb.now().manifest["capacity"]) == (10, 4)
    assert kb.rows("SELECT ?mark { ?run lakb:passMark ?mark }") == [{"mark": 40}]
    assert "these were ignored: capacity, minimum_group" in cli("build", kb=kb).stderr
    monkeypatch.chdir(tmp_path / "kb")
    assert "`--as-of today` lets it move on" in cli("build", kb=tmp_path / "kb").stderr
    assert (
        "The last build set capacity, seed"
        in cli("build", "../data", "--only", "standing", kb=tmp_path / "kb").stderr
    )
