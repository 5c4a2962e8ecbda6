"""Habits, styles, clusters and decision rules, from records to queries, profiles and exports."""

import polars as pl
import pytest
from activity import mine, rows
from pyoxigraph import Store

import lakb
from lakb.demo import generate
from lakb.ontology.terms import PREFIXES

MINERS = ["styles", "decisions"]
BY_CONDITIONS = """
SELECT ?rule ?e WHERE {
    {
        SELECT ?rule ?e (COUNT(?condition) AS ?met) WHERE {
            ?rule a lakb:DecisionRule ; lakb:condition ?condition ; lakb:inRuleSet ?set .
            ?condition lakb:metBy ?habit .
            ?e lakb:habit ?habit ; lakb:inRun ?run .
            ?set lakb:appliesInRun ?run .
            OPTIONAL { ?set lakb:ofCluster ?cluster }
            OPTIONAL { ?e lakb:inCluster ?own }
            FILTER (!BOUND(?cluster) || ?cluster = ?own)
        }
        GROUP BY ?rule ?e
    }
    ?rule lakb:conditionCount ?met .
}
ORDER BY ?rule ?e"""
AS_STATED = "SELECT ?rule ?e WHERE { ?e lakb:coveredBy ?rule } ORDER BY ?rule ?e"
UEF = """
[[reading.tables]]
file = "Events.xlsx"
table = "events"
columns = { person = "user", time = "timecreated", resource = "Event.context", activity = "Component" }
values = { run = "uef" }

[[reading.tables]]
file = "Results.xlsx"
table = "enrolments"
columns = { person = "user", grade = "Final_grade" }
values = { run = "uef" }
out_of = 10
"""


def section(kb, student, run, title):
    [enrolment] = (found for found in kb.profile(student)["enrolments"] if found["run"] == run)
    [lines] = (found["lines"] for found in enrolment["sections"] if found["title"].startswith(title))
    return {line["label"]: line["text"] for line in lines}


def test_conditions_in_the_graph_find_exactly_the_covered_students(demo_kb):
    assert set(demo_kb.query("decision-rules")["scope"]) == {"global", "course", "cluster", "live"}
    assert demo_kb.rows(BY_CONDITIONS) == demo_kb.rows(AS_STATED) != []


def test_the_styles_query_gives_the_miners_scores(demo_kb):
    run = next(run for run in generate().runs() if run.id == "STAT101-2025-03")
    scores = rows(mine("styles", [run])[run.id], "Enrolment")
    found = pl.DataFrame(demo_kb.rows("learning-styles", run=run.id), infer_schema_length=None)
    inputs = found.filter(dimension="input")
    assert inputs.select("student", "score").rows() == scores.select("person", "inputScore").rows()
    assert set(inputs.filter(pl.col("score") >= 1)["leans_to"]) - {None} == {"auditory"}
    assert set(inputs.filter(pl.col("score").abs() < 1)["leans_to"]) == {None}


def test_cluster_sizes_are_those_of_their_members(demo_kb):
    clusters = demo_kb.query("behaviour-clusters").query("scope == 'run'").set_index(["run", "cluster"])
    members = demo_kb.query("cluster-members").groupby(["run", "cluster"]).size()
    assert members.to_dict() == clusters["students"].to_dict() != {}


def test_a_profile_words_styles_as_habits(demo_kb):
    found = next(row for row in demo_kb.rows("learning-styles") if row["leans_to"] == "visual")
    assert section(demo_kb, found["student"], found["run"], "Learning style")["Leans visual"] == (
        "Together, these were a smaller part of their activity than is usual: "
        "announcements, chats, messages, the forum."
    )


def test_a_profile_describes_only_clear_members_who_fit_their_clusters_description(demo_kb):
    run = "STAT101-2025-09"
    fitting = demo_kb.rows(f"""
        SELECT ?student ?words ?membership (COUNT(?habit) = ?conditions AS ?fits) WHERE {{
            ?r lakb:runId "{run}" . ?e lakb:inRun ?r ; lakb:inCluster ?c ; lakb:membership ?membership .
            ?e lakb:person/lakb:personId ?student . ?c lakb:conditionWords ?words ; lakb:conditionCount ?conditions .
            OPTIONAL {{ ?c lakb:condition/lakb:metBy ?habit . ?e lakb:habit ?habit }}
        }} GROUP BY ?student ?words ?membership ?conditions""")
    kinds = {(row["fits"], row["membership"] >= 0.8): row for row in fitting}
    assert {(True, True), (True, False), (False, True)} <= set(kinds)
    for kind, row in kinds.items():
        assert (f"students, {row['words']}." in str(demo_kb.profile(row["student"]))) == all(kind)


def test_each_learning_style_has_the_teaching_style_of_the_papers_first_table(demo_kb):
    found = {
        row["learning_style"]: row["teaching_style"].split()[0] for row in demo_kb.rows("teaching-styles")
    }
    other_name = {
        "sensory": "concrete",
        "intuitive": "abstract",
        "auditory": "verbal",
        "reflective": "passive",
    }
    same_name = ["visual", "inductive", "deductive", "active", "sequential", "global"]
    assert found == other_name | dict(zip(same_name, same_name, strict=True))


def test_a_profile_gives_the_smallest_change_and_no_second_forecast(demo_kb):
    changes = demo_kb.rows("smallest-changes", run="STAT101-2025-09")
    change = next(
        row
        for row in changes
        if row["change_to"] == "exercises: occasional"
        and sum(other["student"] == row["student"] for other in changes) == 1
    )
    assert section(demo_kb, change["student"], change["run"], "What went with better results") == {
        "Could try": "More use of exercises. In earlier runs, students who had made more use of that by the end "
        "of week 8 tended to do better. That is an association, not a promise."
    }


def test_rules_and_their_students_survive_the_default_export(demo_kb, tmp_path):
    demo_kb.export(tmp_path / "shared.nt")
    store = Store()
    store.load(path=tmp_path / "shared.nt")
    assert len(list(store.query(BY_CONDITIONS, prefixes=PREFIXES))) == len(demo_kb.rows(AS_STATED))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_oulad_has_rules_for_finished_and_live_runs(data, tmp_path):
    runs = ["AAA-2013J", "GGG-2013J", "AAA-2014J"]
    kb = lakb.build(data / "oulad.zip", tmp_path, as_of="2015-01-15", runs=runs, only=MINERS)
    assert kb.rows(BY_CONDITIONS) == kb.rows(AS_STATED)
    sets = kb.query("decision-accuracy").query("scope != 'cluster'")
    assert set(sets["run"]) == set(kb.query("cluster-members")["run"]) == set(runs)
    assert (sets["held_out"] > sets["majority"]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_moodle_uef_has_clusters_and_rules_for_grades(data, tmp_path):
    (tmp_path / "lakb.toml").write_text(UEF, encoding="utf-8")
    kb = lakb.build(data / "moodle-uef", tmp_path / "kb", config=tmp_path / "lakb.toml", only=MINERS)
    assert kb.rows(BY_CONDITIONS) == kb.rows(AS_STATED) != []
    [found] = kb.rows("decision-accuracy", scope="global")
    assert (found["target"], found["cases"]) == ("grade band", 130)
    assert found["held_out"] > found["majority"] + 0.1
    assert {"habits", "styles", "clusters", "decisions"} <= set(kb.query("measures")["miner"])
