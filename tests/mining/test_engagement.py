from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from factories import at, context, make_run, on, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from lakb.demo import generate
from lakb.kb.names import Names, pseudonym_in
from lakb.kb.owl_rl import Reasoner
from lakb.kb.writer import Writer
from lakb.mining import standing
from lakb.mining.engagement import MINER
from lakb.mining.miner import UnsupportedError
from lakb.ontology import load_ontology
from lakb.ontology.terms import LAKB, local_name
from lakb.records.findings import Table

TWO_LEVELS = [*range(20, 35), *range(200, 212)]


def clicking(counts, more_events=(), **tables):
    events = [
        {"person": f"s{n:03}", "time": at(3), "activity": "page", "count": count}
        for n, count in enumerate(counts)
    ]
    return make_run(events=[*events, *more_events], **tables)


def mine(run, **options):
    return MINER.mine(run, context(MINER, **options))


def levels(findings):
    return dict(findings.handover["levels"].select("person", "level").rows())


def test_the_papers_silhouettes_and_sizes(oulad):
    found = mine(oulad.load("FFF-2014B", date(2016, 1, 1)))
    measured = [found.measures[f"silhouette_k{k}"] for k in (2, 3, 5)]
    assert measured == pytest.approx([0.555, 0.502, 0.446], abs=0.005)
    assert dict(table(found, "EngagementGroup").select("id", "groupSize").rows()) == {"low": 961, "high": 416}
    assert table(found, "EngagementCentroid")["engagementFeature"].n_unique() == 10


def test_the_demos_planted_presence_is_found():
    demo = generate(courses=1, terms=1)
    [run] = demo.runs()
    found = table(mine(run), "Enrolment").join(demo.truth.filter(~pl.col("goes_quiet")), on="person")
    assert ((found["engagementLevel"] == "HighEngagement") == (found["presence"] > 0)).mean() > 0.85
    assert found.filter("never_starts")["fewClicks"].fill_null(False).all()


def test_who_and_what_is_left_out():
    enrolments = [
        {"person": "left early", "withdrawn": on(-1)},
        {"person": "left on day 0", "withdrawn": on(0)},
        {"person": "silent"},
        {"person": "tutor", "role": "staff"},
    ]
    events = [
        {"person": person, "time": at(day), "activity": "page", "count": 200}
        for person, day in [("keen too soon", -1), ("tutor", 1), ("left early", 1)]
    ]
    found = levels(mine(clicking(TWO_LEVELS, events, enrolments=enrolments)))
    others = {person: level for person, level in found.items() if not person[1].isdigit()}
    assert others == {"left on day 0": "low", "silent": "low", "keen too soon": "low"}


def test_centroids_and_t_tests_equal_scipys():
    centroids = table(mine(clicking(TWO_LEVELS)), "EngagementCentroid")
    high = centroids.row(by_predicate=pl.col("centroidOf") == "high", named=True)
    test = ttest_ind(TWO_LEVELS[15:], TWO_LEVELS[:15], equal_var=False)
    assert (high["groupSize"], high["centroidMean"], high["centroidDeviation"]) == (12, 205.5, 3.606)
    assert (high["centroidT"], high["centroidP"]) == pytest.approx((test.statistic, test.pvalue), 0.01, 0)


def test_only_weighted_coursework_that_was_due_has_a_late_flag():
    assessments = [
        {"assessment": "essay", "due": on(10), "weight": 20},
        {"assessment": "no stated weight", "due": on(11)},
        {"assessment": "practice", "due": on(10), "weight": 0},
        {"assessment": "exam", "due": on(10), "weight": 50, "kind": "exam"},
        {"assessment": "coming", "due": on(70), "weight": 20},
        {"assessment": "undated", "weight": 10},
    ]
    submissions = [
        {"person": f"s{n:03}", "assessment": "essay", "submitted": at(day, 23)}
        for n, day in enumerate([10, 11, 12, 13])
    ]
    later = [{"person": "s000", "time": at(21)}]
    found = mine(clicking(TWO_LEVELS, later, assessments=assessments, submissions=submissions))
    low = table(found, "EngagementCentroid").filter(centroidOf="low")
    assert dict(low.select("engagementFeature", "centroidMean").rows()) == {
        "clicks on page": 27,
        "late with essay": 3 / 15,
        "late with no stated weight": 0,
    }


def test_more_levels_still_run_from_low_to_high():
    found = mine(clicking([base + n for base in (900, 10, 400) for n in range(10)]))
    expected = ["HighEngagement", "LowEngagement", "MiddleEngagement"]
    assert table(found, "Enrolment")["engagementLevel"].to_list() == np.repeat(expected, 10).tolist()


@pytest.mark.parametrize("extreme", [[10**6], [10**9, 10**7, 10**5]])
def test_runaway_clickers_do_not_make_everyone_else_low(extreme):
    found = list(levels(mine(clicking(TWO_LEVELS + extreme), k=[2])).values())
    assert found == ["low"] * 15 + ["high"] * (12 + len(extreme))


def test_ordinary_students_at_the_low_level_do_not_have_few_clicks():
    rows = table(mine(clicking([0, 30, *range(90, 130), *range(2000, 2010)])), "Enrolment")
    assert (rows["engagementLevel"] == "LowEngagement").sum() == 42
    assert rows.filter("fewClicks")["person"].to_list() == ["s000", "s001"]


def test_a_small_level_is_not_described():
    found = mine(clicking([*range(20), 500, 501, 502]))
    assert list(levels(found).values()).count("high") == 3
    assert set(table(found, "EngagementCentroid")["centroidOf"]) == {"low"}


def test_scaling_lets_a_rare_activity_count():
    chats = [{"person": f"s{n:03}", "time": at(1), "activity": "chat", "count": 2} for n in range(0, 40, 2)]
    run = clicking([100 + n for n in range(40)], chats)
    chatters = {chat["person"] for chat in chats}
    for scale in (True, False):
        high = {person for person, level in levels(mine(run, scale=scale, k=[2])).items() if level == "high"}
        assert (high == chatters) == scale


@pytest.mark.parametrize(
    ("counts", "reason"),
    [([1, 5, 90], "3 started the run"), ([7] * 30, "have the same clicks"), ([0] * 30, "No student")],
)
def test_degenerate_runs_are_skipped(counts, reason):
    with pytest.raises(UnsupportedError, match=reason):
        mine(clicking(counts))


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 10**6), st.booleans())
def test_the_order_of_events_changes_nothing(seed, scale):
    rng = np.random.default_rng(seed)
    words = [None, *"abcdefg"]
    run = make_run(
        events=[
            {"person": f"s{rng.integers(30)}", "time": at(1), "activity": words[n % 8]} for n in range(160)
        ]
    )
    shuffled = replace(run, events=run.events.sample(fraction=1, shuffle=True, seed=seed))
    first, second = mine(run, scale=scale), mine(shuffled, scale=scale)
    assert first.measures == second.measures
    assert all(a.rows.equals(b.rows) for a, b in zip(first.tables, second.tables, strict=True))


def visiting(students, thresholds=None, **tables):
    """A class of 30 with 10 clicks on each of 14 days, and `students` as (days, clicks a day)."""
    students = {f"s{n}": (range(0, 28, 2), 10 + n % 2) for n in range(30)} | students
    events = [
        {"person": person, "time": at(day), "activity": "page", "count": clicks}
        for person, (days, clicks) in students.items()
        for day in days
    ]
    run = make_run(events=[*events, {"person": "s0", "time": at(30), "count": 1}], **tables)
    earlier = {"standing": standing.MINER.mine(run, context(standing.MINER))}
    rows = table(MINER.mine(run, context(MINER, earlier=earlier)), "Enrolment")
    rows, ontology = rows.filter(~pl.col("person").str.contains(r"^s\d")), load_ontology({}, thresholds)
    names, reasoner = Names("https://example.org/", b"key"), Reasoner(ontology)
    reasoner.tell(Writer(ontology, names).triples([("R", Table("Enrolment", rows))]).lazy())
    inferred = reasoner.infer().filter(p=str(LAKB.engagementBand))
    bands = {pseudonym_in(s[1:-1]): local_name(o[1:-1]) for s, _, o in inferred.iter_rows()}
    assert len(bands) == len(inferred)
    return {person: bands.get(names.pseudonym(person)) for person in rows["person"]}


def test_a_threshold_moves_the_line_between_bands():
    student = {"middling": (range(10), 9)}
    assert visiting(student) == {"middling": "UsualBand"}
    assert visiting(student, {"fewClicksBelow": 0.7}) == {"middling": "LowBand"}


def test_a_band_rests_on_both_clicks_and_days():
    students = {
        "few clicks on few days": (range(3), 5),
        "few clicks on the usual days": (range(14), 2),
        "many clicks on few days": (range(3), 500),
        "many clicks on many days": (range(25), 40),
    }
    assert visiting(students, enrolments=[{"person": "never came"}]) == {
        "few clicks on few days": "LowBand",
        "few clicks on the usual days": None,
        "many clicks on few days": "UsualBand",
        "many clicks on many days": "HighBand",
        "never came": "LowBand",
    }


def test_a_late_joiner_is_compared_over_their_own_time():
    enrolments = [{"person": "joined late", "enrolled": on(21)}]
    students = dict.fromkeys(["joined late", "came late"], (range(21, 28, 2), 10))
    assert visiting(students, enrolments=enrolments) == {"joined late": "UsualBand", "came late": "LowBand"}


def test_a_student_who_has_caught_up_this_week_is_no_longer_in_the_low_band():
    assert visiting({"back": ([28, 29], 200)}, enrolments=[{"person": "back"}]) == {"back": None}
