"""xAPI statements."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from lakb.settings import Settings
from lakb.sources.files import HEAD_BYTES, SourceFile
from lakb.sources.jsonlog.assign_run import assign_runs
from lakb.sources.jsonlog.decoding import Decoding, collector_paused, read_rows
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.privacy import without_people
from lakb.sources.jsonlog.rows import Codes, Measures, Number, Row, percent
from lakb.sources.jsonlog.stream import Layout
from lakb.sources.jsonlog.tables import tables
from lakb.sources.reader import Batch, Ledger, Reader
from lakb.sources.xapi.activities import CMI5, Index, Parsed, parse, registered
from lakb.sources.xapi.agents import Identity, identify, resolve
from lakb.sources.xapi.mapping import act_of
from lakb.sources.xapi.statement import Context, Result, Statement, Video

PAGE = r'"statements"\s*:\s*\['
LAYOUT = Layout(Statement, re.compile(rf'"(?:verb|actor)"\s*:\s*\{{|{PAGE}'), "statements")
PLAYED = "https://w3id.org/xapi/video/verbs/played"
NO_CONTEXT, NO_RESULT, NO_VIDEO = Context(), Result(), Video()


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    return tables(_log(files, ledger, settings), [ledger[file.name] for file in files], settings.timezone)


@collector_paused()
def _log(files: Sequence[SourceFile], ledger: Ledger, settings: Settings) -> Log:
    decoding = Decoding(LAYOUT, (identify, parse, registered), _row)
    rows, (agents, parsed, registrations) = read_rows(
        files, decoding, ledger, settings.timezone, settings.workers
    )
    actors, other_ids = resolve(_by_first_mention(rows, agents, parsed))
    index = Index(parsed, registrations)
    acts = [
        msgspec.structs.replace(
            act_of(each, index), teacher=each.instructor and actors[each.instructor].person
        )
        for each in parsed
    ]
    pages = [file for file in files if re.search(PAGE.encode(), file.head)]
    if pages and all(map(_has_more, pages)):
        ledger[pages[-1].name].note(
            "The record store has further pages of this result, which are not among the sources. "
            "Save them too, or build from the store's address."
        )
    return without_people(assign_runs(Log(rows, [actors[agent] for agent in agents], acts, other_ids), files))


def _has_more(page: SourceFile) -> bool:
    """Whether the file's last `more` link, which stands before or after its statements, leads anywhere."""
    with page.open() as stream:
        tail = b"".join(deque(iter(lambda: stream.read(HEAD_BYTES), b""), maxlen=2))
    links = re.findall(rb'"more"\s*:\s*(?:"([^"]*)"|null)|\}\s*\]\s*\}\s*$', tail)
    before = re.match(rb'\s*\{\s*"more"\s*:\s*"[^"]', page.head) and len(re.findall(PAGE.encode(), tail)) <= 1
    return bool(before or (links and links[-1]))


def _by_first_mention(rows: pl.DataFrame, agents: list[Identity], parsed: list[Parsed]) -> list[Identity]:
    """Every actor and instructor. Sites settle ties, so that the order of the statements does not matter."""
    mentions = [
        (time, found.site or "", found)
        for code, identities in (("actor", agents), ("act", [each.instructor for each in parsed]))
        for at, time in rows.group_by(code).agg(pl.min("time").to_physical().fill_null(2**62)).iter_rows()
        if (found := identities[at])
    ]
    return [found for *_, found in sorted(mentions, key=lambda mention: mention[:2])]


def _row(agents: Codes[Identity], parsed: Codes[Parsed], registrations: Codes[Any], record: Statement) -> Row:
    statement = record.statement or record.source or record
    context, result = statement.context or NO_CONTEXT, statement.result or NO_RESULT
    verb = statement.verb.id if statement.verb else None
    target, activities = bytes(statement.object), bytes(context.activities)
    time = statement.timestamp or statement.stored
    if record.voided is True:  # Learning Locker flags it, and an export may lack the voiding statement.
        verb, target = "voided", b"{}"
    if context.registration and CMI5 in activities:
        registrations[context.registration, verb, target]
    return (
        statement.id,
        str(time) if type(time) is dict else time,  # type: ignore[return-value]
        agents[bytes(statement.actor),],
        parsed[verb, target, activities, bytes(context.instructor), bytes(context.agents), result.success],
        _measures(verb, result, context.extensions or NO_VIDEO)
        if statement.result or context.extensions
        else None,
    )


def _measures(verb: str | None, result: Result, video: Video) -> Measures:
    points = None
    if score := result.score:
        # Some exporters scale from -1 to 1, so the raw score is the surer one.
        if score.raw is not None and (score.max or score.scaled is None):
            points = percent(score.raw, score.max or None, score.min) if score.raw or score.max != 0 else None
        # Others write 0 for the maximum that they do not know, and then 0 for the scaled score.
        elif score.scaled or score.max is None:
            # The standard allows nothing above 1, so such a score is on some scale of the exporter's own.
            points = percent(score.scaled, None if _exceeds_one(score.scaled) else 1)
        elif score.raw:
            points = percent(score.raw, None)
    played = result.extensions or NO_VIDEO
    reached, resumes = played.time_from, played.time_to
    if resumes is None:
        reached, resumes = None if verb == PLAYED else played.time, played.time
    return points, None, played.progress, reached, resumes, video.length or played.length


def _exceeds_one(scaled: Number) -> bool:
    with suppress(ValueError):
        return float(scaled or 0) > 1
    return False


READER = Reader("xAPI", LAYOUT.claim, read)
