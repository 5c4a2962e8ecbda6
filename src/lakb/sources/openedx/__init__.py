"""Open edX tracking logs."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.acts import Act
from lakb.sources.jsonlog.decoding import Decoding, collector_paused, read_rows
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.privacy import without_people
from lakb.sources.jsonlog.rows import Codes, Measures, Row, percent
from lakb.sources.jsonlog.stream import Layout
from lakb.sources.jsonlog.tables import tables
from lakb.sources.openedx.accounts import Account, account, with_usernames
from lakb.sources.openedx.event import Context, Event, Payload, payload
from lakb.sources.openedx.mapping import (
    ABOUT_ANOTHER,
    ENDING,
    HALTING,
    MEASURED,
    PLAYING,
    POSTS,
    UNWANTED,
    interpret,
)
from lakb.sources.reader import Batch, Ledger, Reader

LAYOUT = Layout(
    Event,
    re.compile(
        r'"event_source"\s*:\s*"(?:browser|server|mobile|task)"|"(?:name|event_type)"\s*:\s*'
        r'"(?:edx\.|/courses/|problem_check"|\w+_video")'
    ),
)
NO_CONTEXT = Context()


@collector_paused()
def _log(files: Sequence[SourceFile], ledger: Ledger, settings: Settings) -> Log:
    decoding = Decoding(LAYOUT, (account, interpret), _row)
    # Open edX logs in UTC, whatever the course's zone. Old versions write no offset.
    rows, (accounts, acts) = read_rows(files, decoding, ledger, "UTC", settings.workers)
    # Keys are the course team's and hold no learner, but a title is free text.
    return without_people(with_usernames(rows, accounts, acts), ["title"])


def _row(accounts: Codes[Account], acts: Codes[Act], event: Event) -> Row:
    context = event.context or NO_CONTEXT
    name, time = event.name or event.event_type, event.time or event.timestamp
    username = event.username or context.username
    if not name or name[0] == "/" or name in UNWANTED:
        return None, time, accounts[username, context.user_id], acts[name, context.course_id], None

    details, page = payload(event), event.page or context.page
    if name in ABOUT_ANOTHER:
        person = accounts[username, context.user_id, (details.username, details.user_id)]
    else:
        person = accounts[username, context.user_id]
    act = acts[
        name,
        details.course_id or context.course_id,
        event.event_source or context.event_source,
        context.path,
        page if page and page != "x_module" else event.referer or context.referer,
        context.module,
        details.module_id or details.problem_id or details.problem or details.id,
        details if details.user_forums_roles or details.letter_grade is not None or name in POSTS else None,
    ]
    return None, time, person, act, _measures(name, details) if name in MEASURED else None


def _measures(name: str, details: Payload) -> Measures:
    if name in PLAYING or name in HALTING:
        position = details.current_time if details.browser_time is None else details.browser_time
        reached, resumes = (
            (position, position) if details.new_time is None else (details.old_time, details.new_time)
        )
        duration = details.duration or (position if name in ENDING else None)
        return None, None, None, reached if name in HALTING else None, resumes, duration
    if details.max_grade:
        score = percent(details.grade, details.max_grade)
    elif details.weighted_possible:
        score = percent(details.weighted_earned, details.weighted_possible)
    elif details.new_weighted_possible:
        score = percent(details.new_weighted_earned, details.new_weighted_possible)
    else:
        score = percent(details.percent_grade, 1)
    return score, details.attempts, None, None, None, details.duration


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    tallies = [ledger[file.name] for file in files]
    for table, rows in tables(_log(files, ledger, settings), tallies, settings.timezone):
        yield table, _with_ungraded_failing(rows) if "outcome" in rows else rows


def _with_ungraded_failing(enrolments: pl.DataFrame) -> pl.DataFrame:
    """A grade is worked out only once a learner has a score, so one who never has a grade has not passed.

    That follows only in a run whose grades are logged, for someone who enrolled within the log and stayed.
    """
    graded, each = pl.col("grade").is_not_null() | pl.col("outcome").is_not_null(), ("run", "person")
    stayed = pl.col("enrolled") > pl.max("withdrawn").over(each).fill_null(date.min)
    failing = (
        graded.any().over("run") & ~(graded | pl.col("role").eq_missing("staff")).any().over(each) & stayed
    )
    return enrolments.with_columns(outcome=pl.when(failing).then(pl.lit("fail")).otherwise("outcome"))


READER = Reader("Open edX", LAYOUT.claim, read)
