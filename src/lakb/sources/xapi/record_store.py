"""Keep a local copy of a learning record store's statements, and fetch only those that are new.

The copy is JSON lines, with a file for each fetch. Of each statement it has only the parts that are read.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import polars as pl

from lakb.files import DRAFT_SUFFIX, replacing
from lakb.settings import Settings
from lakb.sources.jsonlog.rows import NULL
from lakb.sources.jsonlog.stream import UNDECODABLE
from lakb.sources.roster import with_hashed_mailboxes
from lakb.sources.staging import Erased
from lakb.sources.table.times import parse_iso
from lakb.sources.xapi.agents import Identity, identify, instructor_in
from lakb.sources.xapi.client import RecordStore
from lakb.sources.xapi.statement import Activities, Activity, Agent, Context, Empty, Statement

CURSOR = ".cursor.json"
FILE_STATEMENTS = 50_000
OVERLAP = timedelta(milliseconds=1)
"""`since` is exclusive, and another statement may yet be stored at the same instant as the last."""
LATE_STATEMENTS = timedelta(days=14)
"""How far back to look in a store that applies `since` to `timestamp`, as Ralph does, and not to `stored`."""
CLOCK_SKEW = timedelta(days=1)

_STATEMENT = msgspec.json.Decoder(Statement)
log = logging.getLogger(__name__)


class Cursor(msgspec.Struct):
    """The latest times among the statements of the last complete fetch."""

    stored: datetime | None = None
    timestamp: datetime | None = None
    consistent_through: datetime | None = None


def fetch(url: str, mirror: Path, settings: Settings, erased: Erased) -> None:
    """Add the store's new statements to its copy. After an interruption, the next call completes the work.

    Args:
        url: The store's xAPI endpoint, with the user's name. The password is in `LAKB_SOURCE_PASSWORD`.
        mirror: The folder of the copy.
        settings: The build's settings, for the time zone of a time that has no offset.
        erased: Picks the forgotten people out of some ids. Their statements are not copied.
    """
    last = Cursor()
    with suppress(OSError, msgspec.DecodeError):
        last = msgspec.json.decode((mirror / CURSOR).read_bytes(), type=Cursor)
    cursor = Cursor(last.stored, last.timestamp)

    def copy_since(since: datetime | None) -> bool:
        """Whether the store gave any statement that it had at the last fetch."""
        known, batch, overlaps = _ids_since(mirror, since), [], False
        for page in store.pages(since):
            statements = list(map(_reduced, page))
            stored, stamped = (
                _times(statements, name, settings.timezone) for name in ("stored", "timestamp")
            )
            overlaps |= bool(last.stored and stored and min(stored) <= last.stored)
            cursor.stored = max(filter(None, (cursor.stored, *stored)), default=None)
            cursor.timestamp = max(filter(None, (cursor.timestamp, *stamped)), default=None)
            batch += _without_forgotten(
                [each for each in statements if not each.id or each.id not in known], erased
            )
            if len(batch) >= FILE_STATEMENTS:
                _append(mirror, batch)
                batch = []
        _append(mirror, batch)
        return overlaps

    with RecordStore(url) as store:
        since = last.stored and min(last.stored, last.consistent_through or last.stored) - OVERLAP
        # A store that keeps to the standard gives the last fetch's last statement again.
        if not copy_since(since) and since:
            copy_since(min(since, last.timestamp or since) - LATE_STATEMENTS)
        cursor.consistent_through = parse_iso(
            pl.Series([store.consistent_through], dtype=pl.String), "UTC"
        ).item()
    _replace(mirror / CURSOR, [msgspec.json.encode(cursor)])


def erase(mirror: Path, erased: Erased) -> None:
    """Take forgotten people out of the copy.

    Args:
        mirror: The folder of the copy.
        erased: Picks the forgotten people out of some ids.
    """
    for unfinished in mirror.glob(f".*{DRAFT_SUFFIX}"):
        unfinished.unlink()
    for file in mirror.glob("*.jsonl"):
        lines = file.read_bytes().splitlines()
        kept = list(map(msgspec.json.encode, _without_forgotten(list(map(_STATEMENT.decode, lines)), erased)))
        if not kept:
            file.unlink()
        elif kept != lines:
            _replace(file, kept)


def _reduced(text: msgspec.Raw) -> Statement:
    """The statement without answers, messages, addresses and all else that is not read.

    A malformed one could hold anything, so nothing of it is kept but a line for the reader to reject.
    """
    try:
        statement = _STATEMENT.decode(text)
        statement.actor, statement.object = _only(Agent, statement.actor), _only(Activity, statement.object)
        if isinstance(context := statement.context, Context):
            context.activities = _only(Activities | Empty, context.activities)
            teacher = instructor_in(bytes(context.instructor), bytes(context.agents))
            context.instructor, context.agents = _only(Agent, msgspec.Raw(teacher)) if teacher else NULL, NULL
    except UNDECODABLE:
        found = msgspec.json.decode(text)
        return Statement(str(found.get("id") or "") if isinstance(found, dict) else None, msgspec.Raw(b"{}"))
    statement.statement = statement.source = statement.statements = None
    return statement


def _only(fields: object, text: msgspec.Raw) -> msgspec.Raw:
    return text if text is NULL else msgspec.Raw(msgspec.json.encode(msgspec.json.decode(text, type=fields)))


def _without_forgotten(statements: Sequence[Statement], erased: Erased) -> list[Statement]:
    """A forgotten person's statements go, but for what they voided. So do mentions of them as instructor."""
    contexts = [each.context for each in statements if isinstance(each.context, Context)]
    agents = {bytes(each.actor) for each in statements} | {bytes(each.instructor) for each in contexts}
    ids = {text: _ids(identify(text)) for text in agents}
    gone = erased(set().union(*ids.values()))
    for context in contexts:
        if gone & ids[bytes(context.instructor)]:
            context.instructor = NULL
    kept = []
    for statement in statements:
        if gone.isdisjoint(ids[bytes(statement.actor)]):
            kept.append(statement)
        elif statement.verb and (statement.verb.id or "").endswith("/voided"):
            kept.append(Statement(statement.id, verb=statement.verb, object=statement.object))
    return kept


def _ids(identity: Identity) -> set[str]:
    """Every id under which the knowledge base may know an agent."""
    if not (person := identity.actor.person):
        return set()
    return with_hashed_mailboxes([person, *([f"{identity.site}/{person}"] if identity.site else [])])


def _times(statements: Sequence[Statement], field: str, zone: str) -> list[datetime]:
    texts = [text for each in statements if isinstance(text := getattr(each, field), str)]
    return [time.astimezone(UTC) for time in parse_iso(pl.Series(texts, dtype=pl.String), zone).drop_nulls()]


def _ids_since(mirror: Path, since: datetime | None) -> set[str | None]:
    """The ids in the files that are new enough to hold a statement from after `since`."""
    oldest = (since - CLOCK_SKEW).timestamp() if since else 0
    files = (file for file in mirror.glob("*.jsonl") if file.stat().st_mtime >= oldest)
    return {_STATEMENT.decode(line).id for file in files for line in file.read_bytes().splitlines()}


def _append(mirror: Path, statements: Sequence[Statement]) -> None:
    if statements:
        number = max((int(file.stem) for file in mirror.glob("[0-9]*.jsonl")), default=0) + 1
        _replace(mirror / f"{number:06}.jsonl", map(msgspec.json.encode, statements))
        log.info("Fetched %d new statements.", len(statements))


def _replace(file: Path, lines: Iterable[bytes]) -> None:
    with replacing(file) as stream:
        stream.writelines(line + b"\n" for line in lines)
