"""The order of a class with little or no history, from records to the ranking and the worklist."""

from dataclasses import replace

import classroom
import numpy as np
import polars as pl
import pytest
from cohorts import changed, institution, mined, rows
from factories import at, context, make_run, on, table
from pyoxigraph import RdfFormat, Store
from scipy.stats import spearmanr

from lakb.mining import mastery, risk, standing
from lakb.mining.learning_graph.graph import graph_of
from lakb.mining.learning_graph.pages import PAGE
from lakb.mining.risk.deadlines import deadline_labels
from lakb.mining.risk.reasons import reasons
from lakb.mining.risk.standing import FEATURES, Standing, graph_to_predict
from lakb.ontology import HOME

TUTOR = {"person": "tutor", "role": "staff"}
"""A run is judged on the day of its latest record, so a visit by staff brings it up to date."""
WORK = [{"assessment": "essay", "due": on(10), "kind": "computer"}]


def figures(run):
    return table(standing.MINER.mine(run, context(standing.MINER)), "Enrolment")


def by_person(run, term):
    return dict(figures(run).select("person", term).rows())


def visits(person, days, resource="home"):
    return [{"person": person, "time": at(day), "resource": resource} for day in days]


def handed_in(**marks):
    return [{"person": who, "assessment": "essay", "submitted": at(9), "score": marks[who]} for who in marks]


def test_recent_activity_counts_for_more_than_early_activity():
    events = [*visits("faded", range(12)), *visits("steady", range(0, 40, 5)), *visits("keen", range(40))]
    enrolments = [{"person": "never"}, {"person": "left", "withdrawn": on(3)}]
    places = by_person(make_run(day=40, events=events, enrolments=enrolments), "behindRank")
    assert places == {"never": 1, "faded": 2, "steady": 3, "keen": 4, "left": None}


def test_opening_what_the_class_opened_beats_as_many_clicks_elsewhere():
    events = [
        *(event for person in "abc" for page in ("notes", "quiz") for event in visits(person, [30], page)),
        *visits("d", [30, 30], "glossary"),
    ]
    run = make_run(day=40, events=events)
    assert by_person(run, "behindRank") == {"a": 2, "b": 2, "c": 2, "d": 1}
    assert by_person(run, "commonOpened") == {"a": 2, "b": 2, "c": 2, "d": 0}


def test_a_late_joiner_is_judged_on_the_days_since_they_joined():
    events = [*visits("late", range(36, 41)), *visits("alternate", range(0, 41, 2))]
    run = make_run(day=40, events=events, enrolments=[{"person": "late", "enrolled": on(36)}])
    assert by_person(run, "behindRank") == {"alternate": 1, "late": 2}


@pytest.mark.parametrize("due", [on(10), None])
def test_marks_order_a_class_with_no_log_and_lacking_work_comes_first(due):
    run = make_run(
        day=20,
        enrolments=[{"person": "none"}, TUTOR],
        events=visits("tutor", [20]),
        assessments=[WORK[0] | {"due": due}],
        submissions=handed_in(low=30, middle=60, high=90),
    )
    assert by_person(run, "behindRank") == {"none": 1, "low": 2, "middle": 3, "high": 4}
    assert by_person(run, "missedAssessments" if due else "undatedLacking")["none"] == 1


def test_marks_with_no_maximum_order_the_class_and_count_as_handed_in():
    marks = [
        {"person": who, "assessment": "essay", "points": points} for who, points in {"a": 3, "b": 7}.items()
    ]
    found = figures(
        make_run(
            day=20, assessments=WORK, submissions=marks, enrolments=[TUTOR], events=visits("tutor", [20])
        )
    )
    columns = "behindRank", "meanPercentile", "meanScore", "missedAssessments"
    assert found.select(columns).rows() == [(1, 25, None, 0), (2, 75, None, 0)]


def test_extensions_and_exemptions_are_respected_by_standing_risk_and_mastery():
    run = make_run(
        day=20,
        enrolments=[
            {"person": "missed"},
            {"person": "excused"},
            {"person": "extended"},
            {"person": "overran"},
            TUTOR,
        ],
        assessments=WORK,
        events=visits("tutor", [20]),
        submissions=handed_in(a=80, b=80, c=80),
        deadlines=[
            {"person": "excused", "assessment": "essay", "excused": True},
            {"person": "extended", "assessment": "essay", "due": on(25)},
            {"person": "overran", "assessment": "essay", "due": on(15)},
        ],
    )
    owing = figures(run).filter(pl.col("missedAssessments") > 0)
    assert owing.select("person", "ownDue", "behindRank").rows() == [
        ("missed", None, 1),
        ("overran", on(15), 1),
    ]
    graph = graph_of(run)
    assert graph.people.filter(graph.students["missed/share"] > 0).to_list() == ["missed", "overran"]
    labels = dict(deadline_labels(run).select("person", "missed").rows())
    assert labels == {"a": False, "b": False, "c": False, "missed": True, "overran": True}


def test_work_that_a_student_is_excused_from_gets_no_forecast():
    runs = institution().runs()
    forecasts = rows(mined(mastery.MINER, runs, network_from=10_000), "MasteryForecast")
    name, person, page = forecasts.select("run", "person", "id").row(0)
    [run] = (run for run in runs if run.id == name)
    work = run.assessments.filter(PAGE == page).select("assessment", person=pl.lit(person))
    excused = replace(run, deadlines=work.with_columns(due=pl.lit(None, pl.Date), excused=True))
    runs = [excused if other is run else other for other in runs]
    after = rows(mined(mastery.MINER, runs, network_from=10_000), "MasteryForecast")
    assert after.equals(forecasts.slice(1))


def with_earlier_run_of(students):
    demo = institution(courses=1)
    earlier = pl.col("run") == min(demo.records.runs["run"])
    gone = demo.truth.filter(earlier, pl.int_range(pl.len()).over("run") >= students)
    tables = ("enrolments", "events", "submissions", "posts")
    return changed(
        demo, **dict.fromkeys(tables, lambda rows: rows.join(gone, on=["run", "person"], how="anti"))
    )


def test_an_earlier_run_of_40_gives_risks_that_lean_on_standing_and_quote_its_figures():
    demo = with_earlier_run_of(40)
    [run] = (run for run in demo.runs() if run.live)
    found = mined(risk.MINER, demo)
    assert "standing against the class" in table(found[None], "ModelCard")["modelKind"].item()
    students = rows(found, "Enrolment").join(figures(run), on="person")
    assert spearmanr(students["risk"], students["behindRank"]).statistic < -0.9
    reasons = students.with_columns(reason=pl.concat_list("mainReason", "furtherReason")).explode("reason")
    for label, term in {"Clicks so far": "events", "Mean score": "meanScore"}.items():
        quoted = reasons.filter(pl.col("reason").str.starts_with(label))
        assert len(quoted) and np.allclose(
            quoted["reason"].str.extract(r": ([\d.]+)").cast(float), quoted[term]
        )


def test_a_refusal_gives_the_counts_found_and_needed():
    outcomes = [{"person": str(n), "outcome": "fail" if n < 3 else "pass"} for n in range(12)]
    earlier = make_run(day=200, run="earlier", enrolments=outcomes, events=visits("0", [1]))
    reason = mined(risk.MINER, [earlier, make_run(day=20, events=visits("a", [20]))])["R"].reason
    assert "12 students, of whom 3 fell short and 9 did not; 25 are needed, with 5 of each" in reason


@pytest.fixture(scope="module")
def uneven():
    """Twenty students who all came today. Student n is active on every nth day, so no other rule fires."""
    tables = classroom.tables()
    tables["enrolments"] = [{"run": "R1", "person": f"s{n:02}"} for n in range(1, 21)]
    tables["events"] = [
        {"run": "R1", "person": f"s{n:02}", "time": classroom.day(day), "count": 30 - n}
        for n in range(1, 21)
        for day in range(40, 0, -n)
    ]
    return tables


@pytest.mark.parametrize(("capacity", "places"), [(0.1, 2), (5, 5)])
def test_free_places_go_to_those_furthest_behind(tmp_path, uneven, capacity, places):
    kb = classroom.build(tmp_path, uneven, capacity=capacity)
    ranking = [(row["student"], row["rank"], row["basis"]) for row in kb.rows("ranking")]
    assert ranking == [(f"s{21 - rank:02}", rank, "standing") for rank in range(1, 21)]
    worklist = kb.rows("worklist")
    assert [row["student"] for row in worklist] == [student for student, _, _ in ranking[:places]]
    assert worklist[0]["risk"] is None
    assert worklist[0]["reason"] == (
        "Behind the class: 10 clicks in the last 14 days (class median 39); 2 active days (class median 4)."
    )


def test_a_class_in_which_all_do_alike_has_a_ranking_and_no_worklist(tmp_path):
    tables = classroom.tables()
    for name in ("enrolments", "events"):
        tables[name] = [row for row in tables[name] if row["person"] in classroom.STEADY]
    kb = classroom.build(tmp_path, tables)
    assert (len(kb.rows("ranking")), kb.rows("worklist")) == (9, [])


def test_the_order_is_by_urgency_then_risk_then_standing_and_never_by_minor_actions():
    students = {
        "urgent": ("lakb:risk 0.1 ; lakb:behindRank 6", [1]),
        "thisWeek": ("lakb:risk 0.2 ; lakb:behindRank 5", [2]),
        "riskier": ("lakb:risk 0.35 ; lakb:behindRank 4", []),
        "furtherBehind": ("lakb:risk 0.3 ; lakb:behindRank 1", []),
        "manyMinor": ("lakb:risk 0.3 ; lakb:behindRank 2", [3, 3, 4]),
        "fewerClicks": ("lakb:events 5", []),
        "clicks": ("lakb:events 9", []),
    }
    turtle = "@prefix lakb: <https://w3id.org/lakb#> . @prefix : <urn:> ."
    for name, (facts, priorities) in students.items():
        turtle += f":{name} a lakb:CurrentEnrolment ; lakb:inRun :r ; {facts} .\n"
        turtle += f':{name} lakb:person [ lakb:personId "{name}" ] .\n'
        turtle += "".join(
            f"[] a lakb:Action ; lakb:about :{name} ; lakb:priority {p} .\n" for p in priorities
        )
    store = Store()
    store.load(turtle, RdfFormat.TURTLE)
    order = store.query((HOME / "ranking.rq").read_text(encoding="utf-8"))
    assert [row["enrolment"].value.removeprefix("urn:") for row in order] == list(students)


def test_the_demo_is_ranked_by_its_risk_model_and_profiles_show_two_forecasts(demo_kb):
    ranking = demo_kb.query("ranking")
    assert set(ranking["basis"]) == {"risk model"} and len(ranking) == len(demo_kb.query("risk"))
    last = ranking.iloc[-1]
    [enrolment, *_] = demo_kb.profile(last["student"], last["run"])["enrolments"]
    [coming] = (section["lines"] for section in enrolment["sections"] if section["title"] == "Coming work")
    assert [line["text"].endswith("if they attempt it") for line in coming] == [True, True]


def test_lateness_is_quoted_only_over_work_that_has_fallen_due():
    early = {"person": "a", "assessment": "final", "submitted": at(5)}
    run = make_run(
        day=20,
        events=visits("a", [20]),
        assessments=[*WORK, {"assessment": "final", "due": on(90), "kind": "computer"}],
        submissions=[*handed_in(a=80), early],
    )
    assert graph_of(run).figures["timing"].tolist() == [-1]


def test_missed_work_and_not_a_middling_mark_is_the_main_reason_for_one_who_missed_most():
    work = [{"assessment": f"a{n}", "due": on(5 * n), "kind": "computer"} for n in (1, 2, 3)]
    marks = {"a": 60, "b": 62, "c": 70, "d": 72, "e": 74, "stopped": 65}
    submissions = [
        {"person": person, "assessment": f"a{n}", "submitted": at(5 * n), "score": mark}
        for person, mark in marks.items()
        for n in ((1,) if person == "stopped" else (1, 2, 3))
    ]
    events = [event for person in marks for event in visits(person, [20])]
    graph = graph_to_predict(make_run(day=20, events=events, assessments=work, submissions=submissions))
    _, found = reasons(graph, FEATURES, graph.standing, Standing(slope=1, intercept=0), most=1)
    (reason,) = found[graph.people.index_of("stopped")]
    assert reason.text.startswith("Assessments missed: 2 ")
