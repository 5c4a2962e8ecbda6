"""Marks, assessments' figures and openings, on classes whose records are known."""

import csv
import io
import zipfile
from datetime import date
from statistics import mean, median

import polars as pl
import pytest
from factories import at, make_run, on

from lakb.errors import LakbError
from lakb.kb.backbone import backbone
from lakb.kb.openings import named_resources, with_tracked_resources
from lakb.ontology import load_ontology
from lakb.settings import Settings


def values(run, term, names=None):
    """A property's values by the keys of its table."""
    [rows] = (t.rows for t in with_tracked_resources(backbone(run, 3), names or []) if term in t.rows.columns)
    keys = [key for key in ("person", "id") if key in rows.columns]
    return {" ".join(row[:-1]): row[-1] for row in rows.select(*keys, term).drop_nulls().rows()}


def work(person, assessment, day, score=None, **more):
    return {"person": person, "assessment": assessment, "submitted": at(day, 12), "score": score, **more}


@pytest.fixture(scope="module")
def essay():
    """An essay that was due on day 20, seen on day 30."""
    usual = ["timely", "tardy", "granted", "unmarked", "team", "absent", "extended", "overrun", "excused"]
    return make_run(
        day=30,
        settings=Settings(marking_days=0),
        enrolments=[
            *({"person": person} for person in usual),
            {"person": "joined", "enrolled": on(25)},
            {"person": "caught-up", "enrolled": on(25)},
            {"person": "left", "withdrawn": on(10)},
        ],
        assessments=[{"assessment": "essay", "due": on(20)}, {"assessment": "oral", "due": on(10)}],
        deadlines=[
            {"person": "granted", "assessment": "essay", "due": on(24)},
            {"person": "extended", "assessment": "essay", "due": on(35)},
            {"person": "overrun", "assessment": "essay", "due": on(22)},
            {"person": "excused", "assessment": "essay", "excused": True},
        ],
        submissions=[
            work("timely", "essay", 20, 80),
            work("tardy", "essay", 23, 30),
            work("granted", "essay", 23, 40),
            work("caught-up", "essay", 28, 50),
            work("unmarked", "essay", 19, 99, marked=at(31)),
            work("absent", "essay", 31, 99),
            {"person": "team", "assessment": "essay", "team_submitted": at(18)},
        ],
    )


def test_a_status_respects_extensions_exemptions_and_enrolment(essay):
    assert {key.removesuffix(" essay"): status for key, status in values(essay, "workStatus").items()} == {
        "timely": "Submitted",
        "tardy": "SubmittedLate",
        "granted": "Submitted",
        "caught-up": "Submitted",
        "unmarked": "Submitted",
        "team": "Submitted",
        "absent": "Missed",
        "overrun": "Missed",
        "extended": "Extended",
        "excused": "Excused",
    }
    assert values(essay, "daysLate") == {"tardy essay": 3}
    assert values(essay, "personalDue")["granted essay"] == on(24)


def test_only_scores_that_are_known_count(essay):
    assert sorted(values(essay, "score").values()) == [30, 40, 50, 80]
    figures = ("scoredStudents", "classMean", "classMedian", "passShare", "submittedShare")
    assert [values(essay, name)["essay"] for name in figures] == [4, 50, 45, 0.5, round(5 / 7, 3)]


def test_the_trend_goes_by_deadline_and_leaves_out_practice():
    run = make_run(
        assessments=[
            {"assessment": "warm-up", "due": on(3), "weight": 0},
            {"assessment": "z", "due": on(10), "weight": 10},
            {"assessment": "undated", "weight": 10},
            {"assessment": "a", "due": on(30), "weight": 10},
        ],
        submissions=[
            *(
                work("ann", name, day, score)
                for name, day, score in [("warm-up", 3, 1), ("z", 31, 70), ("a", 29, 45)]
            ),
            work("bob", "undated", 20, 60),
            work("bob", "a", 30, 65),
        ],
    )
    assert values(run, "firstAssessment") == {"": "z"}
    assert values(run, "firstScore") == {"ann": 70}
    assert values(run, "scoreChange") == {"ann": -25, "bob": 5}
    assert values(run, "previousAssessment") == {"ann": "z", "bob": "undated"}


@pytest.mark.parametrize("dates", [{"start": on(0), "end": on(100)}, {"end": on(100)}])
def test_a_gradebook_alone_gives_no_order_and_charges_no_late_joiner(dates):
    run = make_run(
        runs=[dates],
        enrolments=[{"person": p, "enrolled": on(40 if p == "late" else 0)} for p in ("a", "b", "c", "late")],
        submissions=[{"person": p, "assessment": name, "score": 50} for p in "ab" for name in "xy"],
    )
    assert {key for key, status in values(run, "workStatus").items() if status != "Submitted"} == {
        "c x",
        "c y",
    }
    assert values(run, "scoreChange") == {}


def test_resources_are_tracked_if_most_opened_them_or_a_rule_names_them():
    run = make_run(
        enrolments=[*({"person": p} for p in "abc"), {"person": "left", "withdrawn": on(5)}],
        resources=[{"resource": "7", "title": "The Exam Guide"}, {"resource": "unseen"}],
        events=[
            {"person": person, "time": at(day), "resource": resource}
            for person, day, resource in [
                ("a", 1, "home"),
                ("b", 1, "home"),
                ("a", 1, "7"),
                ("left", 1, "7"),
                ("c", 61, "7"),
            ]
        ],
    )
    rule = """@prefix sh: <http://www.w3.org/ns/shacl#> . []
        sh:construct '''CONSTRUCT {} { $this lakb:hasNotOpened/lakb:title ?t FILTER CONTAINS(?t, "Exam Guide") }''' ."""
    names = named_resources(
        load_ontology({"rule.ttl": rule, "b.ttl": '[] <https://w3id.org/lakb#tracksResource> "Unseen" .'})
    )
    assert values(run, "hasNotOpened") == {"c": ["home"]}
    assert {person: sorted(ids) for person, ids in values(run, "hasNotOpened", names).items()} == {
        "a": ["unseen"],
        "b": ["7", "unseen"],
        "c": ["7", "home", "unseen"],
    }


def test_a_question_about_an_untracked_resource_is_refused_and_not_answered_with_nobody(demo_kb):
    run, rare = "HIST101-2025-09", "Week 7: Core reading"
    for query, parameters in [
        ("unopened", {"resource": rare}),
        ("unopened", {"resource": rare, "student": "s0516"}),
        (f'SELECT ?e {{ ?e lakb:hasNotOpened/lakb:title "{rare}" }}', {}),
    ]:
        with pytest.raises(LakbError, match=f"(?s)is not known in .*{run}.*tracksResource"):
            demo_kb.rows(query, **parameters)
    with pytest.raises(LakbError, match="a resource with the title 'Exam guide'"):
        demo_kb.rows("unopened", resource="Exam guide")
    common = demo_kb.rows("unopened", run=run)[0]["resource"]
    assert demo_kb.rows("unopened", run=run, resource=common)
    assert "only tracked resources" in demo_kb.now().notes_on(demo_kb.find("unopened"))[0]


def test_the_figures_of_a_finished_run_equal_those_of_oulads_own_file(oulad, data):
    run = oulad.load("AAA-2013J", date(2015, 1, 1))
    with zipfile.ZipFile(data / "oulad.zip") as archive:
        [name] = (name for name in archive.namelist() if name.endswith("studentAssessment.csv"))
        rows = csv.DictReader(io.TextIOWrapper(archive.open(name), encoding="utf-8"))
        scores = [int(r["score"]) for r in rows if r["id_assessment"] == "1753" and r["score"].isdigit()]
    assert [values(run, name)["1753"] for name in ("scoredStudents", "classMean", "classMedian")] == [
        len(scores),
        round(mean(scores), 1),
        median(scores),
    ]
    assert sorted(values(run, "submittedShare")) == ["1752", "1753", "1754", "1755", "1756"], (
        "no exam on record"
    )


def test_the_queries_agree_with_each_other_and_with_missed_work(demo_kb):
    marks, figures = (
        pl.DataFrame(demo_kb.rows(n), infer_schema_length=None) for n in ("marks", "assessments")
    )
    means = marks.drop_nulls("score").group_by("run", "assessment").agg(pl.mean("score"))
    both = means.join(figures, on=["run", "assessment"])
    assert len(both) == len(means) > 0
    assert (both["score"] - both["mean"]).abs().max() < 0.051
    missed = marks.filter(status="missed").group_by("run", "student").len().rows()
    assert {(r["run"], r["student"], r["missed"]) for r in demo_kb.rows("missed-work")} <= set(missed)
    assert {row["run"] for row in demo_kb.rows("outcomes")} == set(figures["run"]) - set(marks["run"])
