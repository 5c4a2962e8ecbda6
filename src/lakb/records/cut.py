"""The one as-of cut. Later rows are dropped first, and only then is anything merged or derived."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from lakb.records import coursework, derive
from lakb.records.run import Run
from lakb.records.tables import TIME, Records
from lakb.settings import Settings

LIVE_WITHIN = timedelta(days=28)
EARLY_SHARE = 0.1
NO_DAYS = pl.DataFrame(schema={"person": pl.String, "date": pl.Date})


def cut(records: Records, as_of: date, settings: Settings, latest: date | None = None) -> Run | None:
    """One run's records as they stood at the end of `as_of`; None if the run had not begun.

    `latest` is the day of the sources' latest record up to `as_of`. It defaults to the run's own.
    """
    known = _known_by(records, as_of, settings)
    stated = derive.merged(known.runs, "run").to_dicts()
    facts = stated[0] if stated else {}
    enrolments = derive.enrolments(known)
    # Counting every day's activity is most of a cut's work, and is needed only for a date that nothing states.
    both_stated = facts.get("start") and facts.get("end")
    days = NO_DAYS if both_stated and latest else derive.active_days(known, settings.timezone)
    span = None if both_stated else derive.main_span(_class_days(days, enrolments.filter(role="student")))

    start = facts.get("start") or settings.start or (span[0] if span else None)
    if (start and start > as_of) or (not start and days.is_empty() and not _has_undated_rows(known)):
        return None
    end = facts.get("end")
    live = as_of <= end if end else bool(span and as_of - span[1] < LIVE_WITHIN)
    dated = start is not None
    start = start or min(as_of, end or as_of)
    if live:
        today = min(as_of, latest or max(days["date"].unique(), default=as_of))
        enrolments = enrolments.with_columns(_hidden("outcome", "grade"))
        known = replace(known, enrolments=known.enrolments.with_columns(_hidden("outcome", "grade")))
    else:
        today = end = end or max(start, span[1] if span else start)
    pass_mark = settings.pass_mark if facts.get("pass_mark") is None else facts["pass_mark"]
    run = next(frame["run"][0] for _, frame in records if len(frame))
    resources = derive.resources(known)
    return Run(
        id=run,
        course=facts.get("course") or run,
        start=start,
        end=end,
        dated=dated,
        modality=facts.get("modality"),
        kind=facts.get("kind"),
        pass_mark=pass_mark,
        live=live,
        today=today,
        enrolments=enrolments if live else derive.with_outcomes(enrolments, pass_mark),
        resources=resources,
        events=derive.events(known, resources, start, settings.timezone),
        assessments=derive.assessments(known, start),
        submissions=derive.submissions(known, start, settings.timezone),
        deadlines=coursework.current_deadlines(known.deadlines),
        posts=derive.posts(known, start, settings.timezone),
        known=known,
    )


def rewind(run: Run, day: int, settings: Settings) -> Run:
    """`run` as it stood at the end of an earlier course day (0 or later): live, with no outcomes."""
    as_of = run.start + timedelta(days=max(day, 0))
    facts = run.known.runs if len(run.known.runs) else run.known.runs.clear(1)
    facts = facts.with_columns(run=pl.lit(run.id), start=run.start, end=max(run.end or as_of, as_of))
    known = replace(run.known, runs=facts, submissions=_backdated(run.known.submissions))
    earlier = cut(known, as_of, settings, latest=as_of)
    assert earlier is not None
    return replace(earlier, end=run.end)


def _class_days(days: pl.DataFrame, students: pl.DataFrame) -> pl.Series:
    """The date of each student's active day, but for early days on which a few only came to enrol themselves."""
    days = days.join(students.select("person", "enrolled"), on="person")
    few = pl.len().over("date") <= EARLY_SHARE * len(students)
    opening = days.filter(~(few & pl.col("date").eq_missing(pl.col("enrolled"))))["date"].min()
    return days["date"] if opening is None else days["date"].filter(days["date"] >= opening)


def _backdated(submissions: pl.DataFrame) -> pl.DataFrame:
    """Date a gradebook's first score for some work from its submission, like any score with no marking date.

    Only a rewind may do so, since the gradebook is then known to predate the as-of date.
    """
    if not submissions["recorded"].count():
        return submissions
    work = ("person", "assessment")
    handed_in = pl.max("submitted").over(work)
    first_download = pl.col("recorded") == pl.min("recorded").over(work)
    moves = (first_download & pl.col("submitted").is_null() & (handed_in <= pl.col("marked"))).fill_null(
        False
    )
    return submissions.with_columns(
        *(pl.when(~moves).then(name) for name in ("marked", "recorded")),
        submitted=pl.when(moves).then(handed_in).otherwise("submitted"),
    )


def _known_by(records: Records, as_of: date, settings: Settings) -> Records:
    """Drop every row, and blank every value, that dates from after `as_of`."""
    midnight = datetime.combine(as_of + timedelta(days=1), time(), ZoneInfo(settings.timezone))
    limit = pl.lit(midnight).dt.convert_time_zone("UTC").cast(TIME)

    recorded_by_then = (pl.col("recorded") <= as_of).fill_null(True)
    assessments = records.assessments.filter(recorded_by_then)
    computer_marked = assessments.filter(kind="computer")["assessment"].implode()
    delay = pl.when(pl.col("assessment").is_in(computer_marked)).then(0).otherwise(settings.marking_days)
    local = pl.col("submitted").dt.convert_time_zone(settings.timezone).dt.date()
    marked_by_then = pl.coalesce(pl.col("marked") < limit, local + pl.duration(days=delay) <= as_of, True)
    enrolled_by_then = (pl.col("enrolled") <= as_of).fill_null(True)
    return replace(
        records,
        enrolments=records.enrolments.filter(recorded_by_then, enrolled_by_then).with_columns(
            pl.when(pl.col("withdrawn") <= as_of).then("withdrawn")
        ),
        resources=records.resources.filter(recorded_by_then),
        events=records.events.filter(pl.col("time") < limit),
        assessments=assessments,
        submissions=records.submissions.filter(
            recorded_by_then, (pl.coalesce("submitted", "team_submitted", "marked") < limit).fill_null(True)
        ).with_columns(
            pl.when(marked_by_then).then(name) for name in ("score", "first_score", "points", "marked")
        ),
        deadlines=records.deadlines.filter(recorded_by_then),
        posts=records.posts.filter((pl.col("time") < limit).fill_null(True)),
    )


def _has_undated_rows(known: Records) -> bool:
    return not (known.submissions.is_empty() and known.posts.is_empty())


def _hidden(*columns: str) -> list[pl.Expr]:
    return [pl.when(False).then(name) for name in columns]
