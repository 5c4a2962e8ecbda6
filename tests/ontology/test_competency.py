"""The competency questions. Each query's answer on the demo must equal one worked out from its source records."""

from datetime import timedelta

import polars as pl
import pytest

from lakb.demo import generate

STUDENT = "lakb:inRun/lakb:runId ?run ; lakb:person/lakb:personId ?student"
WHO = ["run", "person"]


class Sources:
    """The demo's records, which end on the as-of date."""

    def __init__(self):
        demo = generate()
        self.as_of, self.records = demo.as_of, demo.records
        self.runs = demo.records.runs
        self.live = self.runs.filter(pl.col("end") >= demo.as_of).select("run")
        self.students = demo.records.enrolments.filter(role="student")
        self.current = self.students.join(self.live, on="run").filter(pl.col("withdrawn").is_null())
        day = pl.col("submitted").dt.convert_time_zone(demo.timezone).dt.date()
        self.work = (
            demo.records.submissions.sort("submitted", "marked", "score")
            .group_by(*WHO, "assessment")
            .agg(day=day.min(), score=pl.col("score").drop_nulls().last())
            .join(demo.records.assessments.select("run", "assessment", "due"), on=["run", "assessment"])
            .sort("due", "assessment")
        )
        self.scored = self.work.drop_nulls("score")


def failed_first(s):
    first = s.scored.filter(pl.col("due") == pl.min("due").over("run"), pl.col("score") < 50)
    return first.join(s.live, on="run").select(WHO)


def fell_by_20(s):
    changes = s.scored.join(s.live, on="run").group_by(WHO).agg(pl.col("score").diff().last())
    return changes.filter(pl.col("score") <= -20).select(WHO)


def late_by_two_days(s):
    own = s.records.deadlines.select(*WHO, "assessment", own="due")
    work = s.work.join(s.live, on="run").join(own, on=[*WHO, "assessment"], how="left")
    work = work.join(s.students.select(*WHO, "enrolled"), on=WHO).filter(pl.col("enrolled") <= pl.col("due"))
    return work.filter(pl.col("day") >= pl.coalesce("own", "due") + timedelta(2)).select(*WHO, "assessment")


def hard_last_time(s):
    passes = s.scored.join(s.live, on="run", how="anti").group_by("run", "assessment")
    return passes.agg(pl.col("score").ge(50).mean()).filter(pl.col("score") < 0.7).drop("score")


def not_opened(s):
    return s.current.join(s.records.events.filter(resource="announcements"), on=WHO, how="anti").select(WHO)


def retaking(s):
    courses = s.students.join(s.runs.select("run", "course"), on="run")
    failed = courses.filter(pl.col("outcome").is_in(["fail", "withdrawn"])).join(s.live, on="run", how="anti")
    return courses.join(s.live, on="run").join(failed, on=["person", "course"], how="semi").select(WHO)


QUESTIONS = {
    "Who failed the first assessment?": (
        f"""?run ?student {{ ?e lakb:firstScore ?score ; {STUDENT} ; lakb:inRun/lakb:passMark ?pass
        FILTER (?score < ?pass) }}""",
        failed_first,
    ),
    "Whose mark fell by 20?": (
        f"?run ?student {{ ?e lakb:scoreChange ?change ; {STUDENT} FILTER (?change <= -20) }}",
        fell_by_20,
    ),
    "What was handed in two days late or more?": (
        f"""?run ?student ?id {{ ?m lakb:daysLate ?days ; lakb:assessment/lakb:assessmentId ?id ; lakb:about ?e .
        ?e {STUDENT} FILTER (?days >= 2) }}""",
        late_by_two_days,
    ),
    "Which assessments did under 70% pass last time?": (
        """?run ?id { ?r a lakb:FinishedRun ; lakb:runId ?run .
        ?work lakb:inRun ?r ; lakb:assessmentId ?id ; lakb:passShare ?share FILTER (?share < 0.7) }""",
        hard_last_time,
    ),
    "Who has not opened the announcements?": (
        f"?run ?student {{ ?e lakb:hasNotOpened/lakb:title 'Announcements' ; {STUDENT} }}",
        not_opened,
    ),
    "Who is taking a course again after not passing it?": (
        f"""?run ?student {{ VALUES ?result {{ lakb:Fail lakb:Withdrawn }}
        ?before lakb:outcome ?result ; lakb:person ?p ; lakb:inRun/lakb:runOf ?course .
        ?e lakb:person ?p ; lakb:inRun [ a lakb:LiveRun ; lakb:runOf ?course ] ; {STUDENT} }}""",
        retaking,
    ),
    "Who tutors whom now?": (
        f"""?run ?student ?tutor {{ ?e lakb:tutoring ?role ; {STUDENT} . ?role lakb:heldBy/lakb:userName ?tutor
        MINUS {{ ?role lakb:heldUntil ?day }} }}""",
        lambda s: s.students.select(*WHO, "tutor"),
    ),
    "In which runs is the risk that of the outcome?": (
        "?run { ?r lakb:riskKind lakb:OutcomeRisk ; lakb:runId ?run }",
        lambda s: s.live,
    ),
    "Which outcomes can there be?": (
        "?label { ?concept skos:inScheme lakb:OutcomeScheme ; rdfs:label ?label }",
        lambda s: s.students.select("outcome").drop_nulls(),
    ),
    "From which files do the risks come?": (
        """(REPLACE(?name, '.*/|[.]csv', '') AS ?table) {
        ?mining lakb:asserts lakb:risk ; prov:used/prov:wasDerivedFrom/lakb:fileName ?name }""",
        lambda s: pl.DataFrame([name for name, rows in s.records if len(rows)]),
    ),
}


@pytest.fixture(scope="module")
def sources():
    return Sources()


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_graph_answers(question, demo_kb, sources):
    query, reference = QUESTIONS[question]
    expected = set(reference(sources).rows())
    assert {tuple(row.values()) for row in demo_kb.rows(f"SELECT {query}")} == expected != set()
