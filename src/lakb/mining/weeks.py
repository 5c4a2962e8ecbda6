"""Whole course weeks, on which descriptions of a live run are mined.

Clusters and percentiles shift with every day's events. Mined each night, they would move students between
groups for no reason that a tutor could see, so they change only when a course week ends.
"""

from dataclasses import replace

import polars as pl

from lakb.caching import once_per_object
from lakb.mining.miner import Need
from lakb.records import Run, rewind
from lakb.records.findings import Table
from lakb.settings import Settings


def weeks_completed(day: int) -> int:
    """The number of whole weeks before course day `day`. That day is left out, as it may be incomplete."""
    return day // 7


def whole_weeks(run: Run, settings: Settings) -> Run:
    """A live run as it stood at the end of its last whole week.

    Args:
        run: It is returned as it is if it has finished, has no dates, or is in its first week.
        settings: The time zone and the marking delay, for the cut.
    """
    if not (run.live and run.dated and weeks_completed(run.day) > 0):
        return run
    return _last_whole_week(run, settings.timezone, settings.marking_days)


@once_per_object
def _last_whole_week(run: Run, timezone: str, marking_days: int) -> Run:
    settings = Settings.model_construct(timezone=timezone, marking_days=marking_days)
    view = rewind(_without_download_dates(run), 7 * weeks_completed(run.day) - 1, settings)
    # What counts, and who has been excused, must be the same here as in the student's standing.
    return replace(view, assessments=run.assessments, deadlines=run.deadlines, pass_mark=run.pass_mark)


def described_until(view: Run) -> Table:
    """The last day that descriptions cover, for the `view` that `whole_weeks` gave."""
    return Table("CourseRun", pl.select(describedUntil=pl.lit(view.today if view.dated else None, pl.Date)))


def _without_download_dates(run: Run) -> Run:
    """`run`, with what a download of this week says about earlier weeks made visible in them.

    A gradebook or a list of resources is dated by its download. Someone who downloads one before each build
    would otherwise never have it in a whole week. Its marks are dated from their submission instead, like any
    mark with no date. Staff count as staff from the start.
    """
    known, work = run.known, ("person", "assessment")
    undated = pl.lit(None, pl.Date).alias("recorded")
    downloaded = pl.col("recorded").is_not_null() & pl.col("submitted").is_null()
    newest = pl.col("recorded") == pl.col("recorded").filter(downloaded).max().over(work)
    submissions = known.submissions.filter(~downloaded | newest).with_columns(
        undated,
        marked=pl.when(~downloaded).then("marked"),
        submitted=pl.when(downloaded).then(pl.min("submitted").over(work)).otherwise("submitted"),
    )
    changed = replace(
        known,
        enrolments=known.enrolments.with_columns(
            pl.when(pl.col("role").ne_missing("staff")).then("recorded")
        ),
        resources=known.resources.with_columns(undated),
        assessments=known.assessments.with_columns(undated),
        submissions=submissions,
    )
    return replace(run, known=changed)


def _has_whole_week(run: Run) -> bool:
    days = 7 * weeks_completed(run.day)
    logged_by_then = run.events.is_empty() or (run.events["day"] < days).any()
    return not (run.live and run.dated) or (days > 0 and logged_by_then)


WHOLE_WEEK = Need(
    _has_whole_week, "It describes whole course weeks, and none is on record. Build again next week."
)
