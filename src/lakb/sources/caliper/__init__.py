"""Caliper 1.1 and 1.2 events. Their JSON-LD contexts are never fetched."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import msgspec
import polars as pl

from lakb.settings import Settings
from lakb.sources import canvas as gradebook
from lakb.sources.caliper import canvas
from lakb.sources.caliper.entity import Entity, Generated, Location, Membership, Record, seconds
from lakb.sources.caliper.entity import Roles as Roles
from lakb.sources.caliper.mapping import Directory, Event, entity, iri
from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.assign_run import assign_runs
from lakb.sources.jsonlog.decoding import Decoding, collector_paused, read_rows
from lakb.sources.jsonlog.log import Log, looked_up
from lakb.sources.jsonlog.privacy import without_people
from lakb.sources.jsonlog.rows import Codes, Measures, Number, Row, percent
from lakb.sources.jsonlog.stream import Layout
from lakb.sources.jsonlog.tables import tables
from lakb.sources.reader import Batch, Ledger, Reader

LAYOUT = Layout(
    Record,
    re.compile(r'"https?:\\?/\\?/purl\.imsglobal\.org\\?/ctx\\?/caliper|"eventTime"\s*:[^{}]*"actor"'),
    "data",
)
HALTING = {"Paused", "Ended"}
MOVING = {*HALTING, "Started", "Resumed", "Restarted", "JumpedTo", "ForwardedTo", "Rewound"}
NO_MEMBERSHIP = Membership()
_described = attrgetter(*Entity.__struct_fields__)


def claim(files: Sequence[SourceFile], settings: Settings) -> list[list[SourceFile]]:
    """Canvas's events are read together with its gradebooks, which know the same courses by other ids."""
    groups = LAYOUT.claim(files, settings)
    if groups and any(canvas.URN.encode() in file.head for file in groups[0]):
        logs = set(groups[0])
        groups[0] += [
            file for (file,) in gradebook.claim([file for file in files if file not in logs], settings)
        ]
    return groups


def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
    gradebooks = [file for file in files if "run" in file.learned]
    logs = [file for file in files if "run" not in file.learned]
    log = _log(logs, ledger, settings)
    if gradebooks:
        log = canvas.joined_with_gradebooks(log, gradebooks, settings)
    yield from tables(log, [ledger[file.name] for file in logs], settings.timezone)
    for file in gradebooks:
        ledger[file.name].format = gradebook.READER.name
        yield from gradebook.read([file], settings, ledger)


@collector_paused()
def _log(files: Sequence[SourceFile], ledger: Ledger, settings: Settings) -> Log:
    decoding = Decoding(LAYOUT, (entity, _event, _attempt), _row)
    rows, (agents, events, attempts) = read_rows(files, decoding, ledger, settings.timezone, settings.workers)
    directory = Directory(attempts)
    for found in {*agents, *(part for each in events for part in (each.object, each.group))}:
        directory.learn(found)
    rows = _with_lengths_and_counts(rows, [directory.get(each.object) or Entity() for each in events])
    actors, acts = map(directory.actor, agents), map(directory.act, events)
    log = _with_returns(Log(rows, list(actors), list(acts), directory.other_ids), events)
    log = canvas.with_one_id_each(log)
    return without_people(assign_runs(log, files))


def _row(agents: Codes[Entity | None], events: Codes[Event], attempts: Codes[Entity], record: Record) -> Row:
    action, actor, generated, target = record.action, bytes(record.actor), record.generated, record.target
    measures: Measures | None = None
    if isinstance(generated, Generated):
        if generated.score_given is not None:
            measures = percent(generated.score_given, generated.max_score), None, None, None, None, None
        elif generated.assignee and generated.id:
            attempts[generated.id, iri(generated.assignee), iri(generated.assignable), generated.count]
    elif isinstance(target, Location) and action in MOVING:
        position = seconds(target.current_time)
        measures = None, None, None, position if action in HALTING else None, position, None
    event = events[
        action,
        bytes(record.object) if action else Entity(*_described(record)),
        bytes(record.group),
        record.membership if isinstance(record.membership, Membership) else NO_MEMBERSHIP,
        actor if action == "Graded" else None,
    ]
    return record.id, record.event_time if action else record.date_modified, agents[actor,], event, measures


def _attempt(id_: str, owner: str | None, task: str | None, count: Number) -> Entity:
    """Whose attempt it is and at what, for a grade that gives only its IRI."""
    return Entity(id_, "Attempt", assignee=owner, assignable=task, count=count)


def _event(
    action: str | None, thing: bytes | Entity, group: bytes, membership: Membership, grader: bytes | None
) -> Event:
    found = entity(thing) if isinstance(thing, bytes) else canvas.standard(thing)
    return Event(
        action and action.rpartition("#")[2], found, entity(group), membership, entity(grader or b"null")
    )


def _with_returns(log: Log, events: Sequence[Event]) -> Log:
    """Someone whose membership is Active in one event, and was Inactive in an earlier one, has joined again."""
    if not any(act.enrolment == "left" and not act.subject for act in log.acts):
        return log
    is_active = pl.Series([(each.membership.status or "").endswith("Active") for each in events])
    is_own = log.act(pl.col("subject").is_null())
    left = pl.when(is_own, log.act(pl.col("enrolment") == "left")).then("time").min()
    since_leaving = pl.col("time") > left.over(log.actor("person"), log.act("run"))
    is_back = since_leaving & looked_up(is_active, "act") & is_own & log.act(pl.col("enrolment").is_null())
    code = pl.when(is_back).then(pl.col("act") + len(log.acts)).otherwise("act")
    joined = [msgspec.structs.replace(act, enrolment="joined") for act in log.acts]
    return replace(log, rows=log.rows.with_columns(act=code), acts=[*log.acts, *joined])


def _with_lengths_and_counts(rows: pl.DataFrame, objects: list[Entity]) -> pl.DataFrame:
    """A video's length and an attempt's number are facts of the object, which any record may describe."""
    lengths = pl.Series(
        [None if each.assignable else seconds(each.duration) for each in objects], dtype=pl.Float32
    )
    counts = pl.Series([each.count for each in objects], dtype=pl.Float64, strict=False)
    return rows.with_columns(
        duration=looked_up(lengths, "act"), attempts=looked_up(counts.cast(pl.Int16, strict=False), "act")
    )


READER = Reader("Caliper", claim, read)
