"""`.rule` files, as a course lead would type them."""

import random

import pyshacl
import pytest
import rdflib
from graphs import comparable
from pyoxigraph import Store

from lakb.errors import LakbError
from lakb.kb.triples import frame_of, ntriples
from lakb.ontology import load_ontology, parse_turtle
from lakb.ontology.rule_form import compile_form
from lakb.ontology.rule_form.figures import Vocabulary
from lakb.ontology.rules import compile_rule, compile_rules
from lakb.ontology.terms import LAKB, PREFIXES, SH
from lakb.pipeline.rule_checks import check_against_sources

FACTS = parse_turtle(
    "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
    + """@prefix : <https://example.org/> .
    :run lakb:passMark 40 ; lakb:medianScore 60 ; lakb:medianActiveDays 21 ; lakb:firstAssessment :essay .
    :essay lakb:title "Essay 1" ; lakb:classMedian 55 . :other lakb:title "Task: Essay 10" .
    :guide lakb:title "File: Exam guide" ; lakb:inRun :run ; lakb:tracked true .
    :a a lakb:CurrentEnrolment, lakb:DisengagedEnrolment ; lakb:inRun :run ; lakb:meanScore 35.5 ; lakb:activeDays 1 ;
        lakb:risk 0.625 ; lakb:riskLevel lakb:HighRisk ; attr:study_mode "Part-time" ; attr:credits 60 ;
        lakb:scoreChange -25 ; lakb:hasNotOpened :guide ; lakb:lastActive "2025-09-02"^^xsd:date ; lakb:degree 0 ;
        lakb:missedAssessments 1 ; lakb:expectedAssessments 3 ; lakb:hasStarted true .
    :b a lakb:CurrentEnrolment ; lakb:inRun :run ; lakb:meanScore 80 ; lakb:activeDays 30 ; lakb:risk 0.1 ;
        lakb:riskLevel lakb:LowRisk ; attr:study_mode "full-time" ; attr:credits 120 ; lakb:scoreChange 5 ;
        lakb:lastActive "2025-10-20"^^xsd:date ; lakb:degree 2 ; lakb:forumPosts 4 ; lakb:hasStarted false .
    :c a lakb:CurrentEnrolment ; lakb:inRun :run .
    :m1 lakb:about :a ; lakb:assessment :essay ; lakb:score 30 ; lakb:workStatus lakb:SubmittedLate ; lakb:daysLate 2 .
    :m2 lakb:about :b ; lakb:assessment :other ; lakb:score 10 ; lakb:workStatus lakb:Submitted ;
        lakb:submittedOn "2025-09-02"^^xsd:date .
    :m3 lakb:about :c ; lakb:assessment :essay ; lakb:workStatus lakb:Missed .""",
    "facts.ttl",
)


def form(when, reason="Why.", rest="action: check in\npriority: this week"):
    return f"rule: my rule\nwhen: {when}\n{rest}\nreason: {reason}\n"


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary(load_ontology())


@pytest.fixture(scope="module")
def reasons(vocabulary):
    """Gives the reason for each student whom a file's one rule matches."""
    graph, store = vocabulary.graph, Store()
    store.extend([*FACTS, *graph.stored])

    def apply(text):
        quads, _ = compile_form(text, "my.rule", vocabulary, shipped=False)
        rule = next(
            compile_rule(graph, quad.subject, quad.object) for quad in quads if quad.predicate == SH.rule
        )
        for quad in quads:
            graph.store.remove(quad)
        triples = store.query(rule.query(), prefixes=PREFIXES)
        return {t.subject.value.split("/")[3]: t.object.value for t in triples if t.predicate == LAKB.reason}

    return apply


@pytest.mark.parametrize(
    ("when", "students"),
    [
        ("mean score is below the pass mark", "a"),
        ("Mean Score < 40%.", "a"),
        ("meanScore ≥ median_score + 20", "b"),
        ("mean score is not 80", "a"),
        ("mean score is unknown", "c"),
        ("risk is above 60%", "a"),
        ("active days is below half of median active days", "a"),
        ("active days < 10% of median active days", "a"),
        ("missed assessments / expected assessments * 3 is at least 1", "a"),
        ("missed assessments / expected assessments > 30%", "a"),
        ("active days is over quietDays", "b"),
        ("change of score is at most -20 points", "a"),
        ("forum posts is 0", "a"),
        ("risk level is high or medium", "a"),
        ("risk level is not high risk", "b"),
        ("last active is before 2025-10-01", "a"),
        ("has started", "a"),
        ("has started is no", "b"),
        ("is disengaged", "a"),
        ("the student is not disengaged", "bc"),
        ("column study_mode is part-time", "a"),
        ("column “study mode” is not “part-time” or 'evening'", "b"),
        ("column credits is 60", "a"),
        ("column credits > 60 and risk < 0.5", "b"),
        ("column campus is north", ""),
        ('score on "essay 1" is below pass mark', "a"),
        ('score on "Essay 1" < class median on "Essay 1"', "a"),
        ('status on "Essay 1" is missed or late', "ac"),
        ('days late on "Essay 1" is more than 1 day', "a"),
        ('has not opened "Exam Guide"', "a"),
        ('has opened "file: exam guide"', "bc"),
        ('has opened "Essay 1"', ""),
        ('days late on "Essay 10" is 0', "b"),
        ('days late on "Essay 1" is at most 2', "a"),
        ('status on "Essay 1" is not "submitted"', "ac"),
        ("active days is 30 or more", "b"),
        ("active days is 1 or less or risk is unknown", "ac"),
        ("mean score is not below 80", "b"),
        ("mean score is less than or equal to 35.5", "a"),
        ('score on "Essay 10" is 10', "b"),
        ("\n  - risk > 0\n  - mean score > 50", "b"),
        ("risk > 0.5\nor mean score is unknown", "ac"),
        ("risk > 0\nand: mean score > 50", "b"),
        ("pass mark is 40\nunless: mean score > 50\n  is disengaged", "c"),
        ("pass mark is 40\nunless: mean score > 50\n  and is disengaged", "abc"),
    ],
)
def test_a_condition_matches_whom_it_says(reasons, when, students):
    assert "".join(sorted(reasons(form(when)))) == students


def test_a_reason_quotes_figures_and_keeps_text_as_text(reasons):
    reason = (
        '{risk as %} ("{risk level}"), {active days} day(s), {-change of score} down,\n'
        '  {mean score / 3} on {first assessment}, {status on "Essay 1"}: \\ ?_ #'
    )
    assert reasons(form("pass mark is 40", reason)) == {
        "a": '63% ("high"), 1 day, 25 down, 11.83 on Essay 1, late: \\ ?_ #',
        "b": '10% ("low"), 30 days, -5 down, 26.67 on Essay 1, unknown: \\ ?_ #',
        "c": 'unknown ("unknown"), unknown days, unknown down, unknown on Essay 1, missed: \\ ?_ #',
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            form("risk > 0\n  mean scor < 40"),
            "line 3: 'mean scor' is not a figure. Did you mean 'mean score'",
        ),
        (form("missed asessments > 1"), "line 2: .*Did you mean 'missed assessments'"),
        (form("study_mode is evening"), "write `column` before its name"),
        (form("risk > 0", "{days inactve}"), "line 5: .*Did you mean 'days inactive'"),
        (form("risk > 0", "{risk} {column need}") + "shareable: yes", "line 5: {column need} is private"),
        (form("risk > 0", "{tutor}") + "shareable: yes", "line 5: {tutor} is private"),
        (form("risk > 0", "{risk"), "line 5: a brace is not closed"),
        (form("risk > 60"), "never 60. Did you mean 60%"),
        (form('score on "A" < 15/20'), "out of 100. Did you mean 75%"),
        (form("mean score < 0.4"), "out of 100. Did you mean 40%"),
        (form('status on "A" is not submitted'), "two meanings"),
        (form("column credits is 1,000"), "no comma"),
        (form("mean score is between 40 and 50"), "a line of its own"),
        (form("failed the first assignment"), "first score is below pass mark"),
        (form("active days < 50%"), "not a share"),
        (form("risk level is severe"), "It can be: high, low, medium"),
        (form("is disengagd"), "Did you mean 'disengaged'"),
        (form("score < 40"), "say which assessment"),
        (form("mean score"), "needs a comparison"),
        (form("mean score < 40,5"), "cannot read ',5'"),
        (form("last active is before 1/2/2025"), "written as 2025-10-31"),
        (form("risk > 0 and risk < 1 or is current"), "mixes `and` with `or`"),
        (form("has not opened the guide"), "in quotes"),
        (form("risk > 0", rest="action: chek in\npriority: 2"), "line 3: did you mean the action 'check in'"),
        (form("risk > 0", rest="action: check in\npriority: high"), "line 4: .*urgent, this week"),
        (form("risk > 0", rest="action: check in\npriorty: 2"), "line 4: .*Did you mean 'priority'"),
        (form("risk > 0", rest="action: check in"), "line 1: this rule needs .*priority"),
        (form("risk > 0").replace("my rule", "Gone quiet"), "already a rule"),
        ("when: risk > 0", "line 1: a rule starts with its name"),
    ],
)
def test_a_slip_is_reported_with_its_line_and_what_to_write(reasons, text, message):
    with pytest.raises(LakbError, match=f"^my.rule, (.*){message}"):
        reasons(text)


def test_any_line_gives_a_rule_or_a_message(reasons):
    figures = (
        'risk|mean score|risk level|last active|has started|column x|column|score on "A"|first assessment'
    )
    signs = 'is|is not|<|at least|or|and|,|1|50%|of|half|-|*|/|(|)|"a"|"|high|unknown|yes|2025-01-01|contains|}|?_'
    pieces = f"{figures}|{signs}|forum posts".split("|")
    rng, compiled = random.Random(0), 0
    for _ in range(400):
        line = " ".join([rng.choice(pieces[:9]), *rng.choices(pieces, k=rng.randrange(4))])
        try:
            reasons(form(line) if rng.random() < 0.8 else form("risk > 0", f"{{{line}}}"))
            compiled += 1
        except LakbError as error:
            assert str(error).startswith("my.rule, line"), line
    assert compiled > 20


def test_the_compiled_rule_is_standard_shacl():
    when = 'score on "Essay 1" < 50% of median score + 1\n  has not opened "Exam guide"\n  risk level is high'
    ontology = load_ontology(
        {"my.rule": form(when, "{risk as %}", "action: send the guide\npriority: nudge")}
    )
    (rule,) = (rule for rule in compile_rules(ontology) if rule.own)
    assert not rule.reads_anything
    (store := Store()).extend(FACTS)

    def graph(triples):
        return rdflib.Graph().parse(data=ntriples(frame_of(triples)), format="nt")

    declared = [q for q in ontology.shipped if q.predicate in (SH.declare, SH.prefix, SH.namespace)]
    theirs = pyshacl.shacl_rules(graph(FACTS), shacl_graph=graph([*ontology.own["my.rule"], *declared]))
    ours = graph(store.query(rule.query(), prefixes=PREFIXES))
    assert comparable(ours) == comparable(set(theirs.triples((None, None, None))) - set(graph(FACTS)))
    assert len(ours) == 6
    assert [title.value for _, title in ontology.links(LAKB.tracksResource)] == ["Exam guide"]


def test_a_users_names_leave_the_shipped_rules_alone():
    mine = f"""@prefix lakb: <{LAKB.iri}> . @prefix : <https://example.org/my#> .
        :quietDays a lakb:Threshold . :LowScores a lakb:ActionRule ."""
    ontology = load_ontology({"my.ttl": mine})
    assert "lakb:quietDays" in ontology.text(ontology.one(LAKB.GoneQuiet, SH.rule), SH.construct)


def test_what_the_sources_lack_is_a_note_and_a_slip_is_an_error():
    quiz = parse_turtle(f'<https://example.org/quiz> {LAKB.title} "Quiz: Essay 1" .', "quiz.ttl")

    def check(when, more=()):
        ontology = load_ontology({"my.rule": form(when)})
        return check_against_sources(ontology, compile_rules(ontology), frame_of([*FACTS, *more]).lazy())

    assert check('column campus is north\n column study_mode is "part time"\n has not opened "guide"') == [
        "my.rule, line 2: no source has the column campus, so nobody has a value for it.",
        "my.rule, line 3: nobody has the value 'part time'. Did you mean 'Part-time'?",
        "my.rule, line 4: nothing has the title 'guide'. Did you mean 'File: Exam guide'?",
    ]
    assert "is not known" in check('has not opened "Essay 10"')[0]
    assert check('has not opened "Exam guide"') == []
    assert (
        "more than one thing in a run ('Essay 1', 'Quiz: Essay 1')"
        in check('score on "Essay 1" < 9', quiz)[0]
    )
    with pytest.raises(LakbError, match=r"my\.rule, line 2: .*Did you mean 'study_mode'"):
        check("column study_mod is evening")
