"""Shapes state what may not be said together of a student, and the miners never say it."""

import warnings

import numpy as np
import polars as pl
import pyshacl
import pytest
import rdflib
from factories import at, on

import lakb
from lakb.ontology import HOME

PREFIXES = "@prefix lakb: <https://w3id.org/lakb#> . @prefix : <urn:test:> ."
STUDENT = ':run lakb:medianEvents 50.5 ; lakb:describedUntil "2025-10-01" . :student lakb:inRun :run ; '
TYPICAL = "lakb:events 9 ; lakb:typicalOfGroup true ; lakb:inLearnerGroup [ lakb:markLevel {} ]"
CASES = {
    "disengaged and busy": ("a lakb:DisengagedEnrolment ; lakb:events {}", 50, 51),
    "high and idle": ("lakb:engagementBand lakb:HighBand ; lakb:events {}", 51, 50),
    "two bands": ("lakb:engagementBand lakb:LowBand, {}", "lakb:LowBand", "lakb:UsualBand"),
    "engaged before starting": ("lakb:engagementBand lakb:UsualBand ; lakb:hasStarted {}", "true", "false"),
    "performance with no mark": (
        "lakb:events 9 ; lakb:academicPerformance 0.1 ; {} 60",
        "lakb:meanScore",
        ":other",
    ),
    "passes with no mark": (TYPICAL, "lakb:LowLevel", "lakb:HighLevel"),
    "passes and failed": (
        TYPICAL.format("lakb:HighLevel") + " ; lakb:grade 45 ; lakb:outcome {}",
        "lakb:Pass",
        "lakb:Fail",
    ),
    "a mean of few": ("lakb:inLearnerGroup [ lakb:meanMark 60 ; lakb:markedShare {} ]", 0.51, 0.5),
    "a group that passes unmarked": (
        "lakb:inLearnerGroup [ lakb:markLevel lakb:HighLevel ; lakb:markedShare {} ]",
        0.9,
        0.06,
    ),
    "a description of few": (
        "lakb:inCluster [ lakb:describesMembers true ; lakb:descriptionCoverage {} ]",
        0.6,
        0.4,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_contradiction_does_not_conform(case):
    shapes, (statement, right, wrong) = rdflib.Graph().parse(HOME / "shapes" / "agreement.ttl"), CASES[case]

    def conforms(value):
        data = rdflib.Graph().parse(data=f"{PREFIXES} {STUDENT} {statement.format(value)} .")
        return pyshacl.validate(data, shacl_graph=shapes)[0]

    assert conforms(right)
    assert not conforms(wrong)


def test_no_student_of_the_demo_is_in_two_classes_of_engagement(demo_kb):
    rows = demo_kb.rows(
        """SELECT ?e ?class WHERE {
            VALUES ?class { lakb:DisengagedEnrolment lakb:NormallyEngagedEnrolment lakb:HighlyEngagedEnrolment }
            ?e a ?class }"""
    )
    assert len({row["e"] for row in rows}) == len(rows)
    assert len({row["class"] for row in rows}) > 1


def random_run(seed):
    """Skewed activity in bursts, also before day 0, with late joiners, leavers, and sparse or late marks."""
    random, size, live = np.random.default_rng(seed), 40, seed % 3 > 0
    people, effort = np.arange(size).astype(str), random.lognormal(size=size)
    weekly = random.poisson(3 * effort[:, None] * random.gamma(random.choice([0.3, 3]), 1, (size, 6)))
    student, week = np.divmod(np.repeat(np.arange(weekly.size), weekly.ravel()), 6)
    days = 7 * week - 7 + random.integers(7, size=len(week))
    submissions = [
        {
            "person": person,
            "assessment": str(due),
            "submitted": at(due + int(random.integers(-3, 12))),
            "score": min(100.0, 35 * effort[n] + random.uniform(0, 20)) if random.random() < 0.8 else None,
        }
        for due in (5, 12, 20)
        for n, person in enumerate(people)
        if random.random() < effort[n] + 0.2
    ]
    return {
        "runs": [{"start": on(0), "end": on(100 if live else 30)}],
        "enrolments": {
            "person": people,
            "enrolled": [on(int(day)) for day in random.choice([-9, -9, -9, 15, 30], size)],
            "withdrawn": [on(31) if leaves else None for leaves in random.random(size) < 0.1],
            "outcome": random.choice(["pass", "fail"], size),
        },
        "events": {
            "person": people[student],
            "time": [at(int(day), 9) for day in days],
            "activity": random.choice(["page", "quiz", "forum"], len(days)),
        },
        "assessments": [
            {
                "assessment": str(due),
                "due": on(due),
                "kind": "computer",
                "weight": int(random.choice([0, 10, 10])),
            }
            for due in (5, 12, 20)
        ],
        "submissions": submissions,
    }


def test_what_the_miners_say_of_random_runs_conforms(tmp_path):
    runs = {str(seed): random_run(seed) for seed in range(12)}
    (tmp_path / "data").mkdir()
    for table in runs["0"]:
        frames = (pl.DataFrame(run[table]).with_columns(run=pl.lit(name)) for name, run in runs.items())
        pl.concat(frames, how="diagonal_relaxed").write_parquet(tmp_path / "data" / f"{table}.parquet")
    with warnings.catch_warnings(action="ignore"):
        kb = lakb.build(
            tmp_path / "data",
            tmp_path / "kb",
            as_of=on(33),
            only=["engagement", "traits", "clusters"],
            workers=1,
        )
    assert len({row["band"] for row in kb.rows("engagement")}) == 4
    assert {"full participation", "non-participation"} <= {row["participation"] for row in kb.rows("traits")}
