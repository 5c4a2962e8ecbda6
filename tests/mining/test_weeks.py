"""Descriptions of a live run rest on whole course weeks."""

from datetime import timedelta

import polars as pl
import pytest
from activity import mine
from factories import at, make_run, on

from lakb.demo import generate
from lakb.mining import load_miner
from lakb.mining.weeks import whole_weeks
from lakb.records import cut
from lakb.settings import Settings

WEEKLY = ("engagement", "traits", "habits", "styles", "clusters", "decisions")


@pytest.fixture(scope="module")
def demo():
    return generate(courses=1, future=True)


def found_on(day, miner, demo):
    past, live = demo.runs()
    run = cut(demo.records.only(live.id), live.start + timedelta(days=day), demo.settings)
    runs, options = ([past, run], {"significance": 1}) if miner == "decisions" else ([run], {})
    findings = mine(miner, runs, demo.settings, **options)[run.id]
    # A band is dropped on any night on which newer events contradict it.
    return [table.rows.drop("activeDayRatio", strict=False).write_json() for table in findings.tables]


@pytest.mark.parametrize("miner", WEEKLY)
def test_findings_change_only_when_a_week_ends(miner, demo):
    assert found_on(42, miner, demo) == found_on(48, miner, demo) != found_on(49, miner, demo)


@pytest.mark.parametrize("miner", WEEKLY)
@pytest.mark.parametrize("days", [[0, 6], [7, 9]], ids=["the first week", "a log that starts this week"])
def test_with_no_whole_week_on_record_a_miner_says_so(miner, days):
    run = make_run(events=[{"person": "a", "time": at(day)} for day in days])
    assert "whole course weeks" in load_miner(miner).unmet(run)


def test_a_finished_run_is_described_whole():
    run = make_run(200, events=[{"person": "a", "time": at(99)}])
    assert whole_weeks(run, Settings()) is run


def test_what_was_downloaded_this_week_counts_for_earlier_weeks():
    def download(day, person, score):
        return {
            "person": person,
            "assessment": "essay",
            "score": score,
            "marked": at(day),
            "recorded": on(day),
        }

    run = make_run(
        31,
        events=[{"person": "tutor", "time": at(day), "resource": "page"} for day in (1, 31)],
        enrolments=[{"person": "tutor", "role": "staff", "recorded": on(31)}],
        resources=[{"resource": "page", "activity": "book", "recorded": on(31)}],
        submissions=[
            {"person": "early", "assessment": "essay", "submitted": at(3)},
            {"person": "this week", "assessment": "essay", "submitted": at(29)},
            download(30, "early", 90),
            *(download(31, person, 60) for person in ("early", "this week", "undated")),
        ],
    )
    view = whole_weeks(run, Settings())
    assert view.day == 27
    assert view.submissions.select("person", "score").rows() == [("early", 60), ("undated", 60)]
    assert view.events["activity"].to_list() == ["book"]
    assert view.enrolments.filter(pl.col("role") == "staff")["person"].to_list() == ["tutor"]
