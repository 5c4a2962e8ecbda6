"""xAPI statements."""

import re
from collections.abc import Sequence

import msgspec
import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.assign_run import assign_runs
from lakb.sources.jsonlog.decoding import Decoding, read_rows
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.privacy import without_people
from lakb.sources.jsonlog.reading import log_reader
from lakb.sources.jsonlog.rows import Codes, Measures, Row, percent
from lakb.sources.jsonlog.stream import Layout
from lakb.sources.reader import Ledger
from lakb.sources.xapi.agents import Identity, identify, resolve
from lakb.sources.xapi.mapping import Mapped, interpret
from lakb.sources.xapi.statement import Context, Result, Statement, Video

LAYOUT = Layout(Statement, re.compile(r'"(?:verb|actor)"\s*:\s*\{|"statements"\s*:\s*\['), "statements")
PLAYED = "https://w3id.org/xapi/video/verbs/played"
NO_CONTEXT, NO_RESULT, NO_VIDEO = Context(), Result(), Video()


def _log(files: Sequence[SourceFile], ledger: Ledger, settings: Settings) -> Log:
    decoding = Decoding(LAYOUT, (identify, interpret), _row)
    rows, (agents, mapped) = read_rows(files, decoding, ledger, settings.timezone, settings.workers)
    actors, other_ids = resolve(_by_first_mention(rows, agents, mapped))
    acts = [
        msgspec.structs.replace(act, teacher=actors[teacher].person) if teacher else act
        for act, teacher in mapped
    ]
    log = assign_runs(Log(rows, [actors[agent] for agent in agents], acts, other_ids), files)
    return without_people(log)


def _by_first_mention(rows: pl.DataFrame, agents: list[Identity], mapped: list[Mapped]) -> list[Identity]:
    """Every actor and instructor. Sites settle ties, so that the order of the statements does not matter."""
    mentions = [
        (time, found.site or "", found)
        for code, identities in (("actor", agents), ("act", [teacher for _, teacher in mapped]))
        for at, time in rows.group_by(code).agg(pl.min("time").to_physical().fill_null(2**62)).iter_rows()
        if (found := identities[at])
    ]
    return [found for *_, found in sorted(mentions, key=lambda mention: mention[:2])]


def _row(agents: Codes[Identity], mapped: Codes[Mapped], statement: Statement) -> Row:
    context, verb = statement.context or NO_CONTEXT, statement.verb.id if statement.verb else None
    return (
        statement.id,
        statement.timestamp or statement.stored,
        agents[bytes(statement.actor),],
        mapped[verb, bytes(statement.object), bytes(context.activities), bytes(context.instructor)],
        _measures(verb, statement.result or NO_RESULT, context.extensions or NO_VIDEO)
        if statement.result or context.extensions
        else None,
    )


def _measures(verb: str | None, result: Result, video: Video) -> Measures:
    points = None
    if score := result.score:
        # Some exporters scale from -1 to 1, so the raw score is the surer one.
        if score.raw is not None and (score.max or score.scaled is None):
            points = percent(score.raw, score.max, score.min)
        else:
            points = percent(score.scaled, 1)
    played = result.extensions or NO_VIDEO
    reached, resumes = played.time_from, played.time_to
    if resumes is None:
        reached, resumes = None if verb == PLAYED else played.time, played.time
    return points, None, played.progress, reached, resumes, video.length or played.length


READER = log_reader("xAPI", LAYOUT, _log)
