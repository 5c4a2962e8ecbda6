"""Canvas's dialect of Caliper, and its join with Canvas's gradebook."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import polars as pl

from lakb.settings import Settings
from lakb.sources import canvas as gradebook
from lakb.sources.caliper.entity import CanvasFields, Entity
from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.log import Log

URN = "urn:instructure:canvas:"
SHARD = 10**13
"""A global id is the number of the shard times this, plus the local id that pages and gradebooks show."""
STATUSES = dict.fromkeys(("deleted", "inactive", "rejected"), "Inactive") | dict.fromkeys(
    ("active", "invited", "creation_pending"), "Active"
)
ASSET_TYPES = {
    "attachment": "Document",
    "content_tag": "Link",
    "context_external_tool": "LtiLink",
    "calendar_event": "calendar",
    "enrollment": "Person",
    "user": "Person",
    "group": "Group",
}
_PARTS = re.compile(rf"{URN}(\w+):(\d{{1,30}})")
NO_FIELDS = CanvasFields()


def standard(found: Entity) -> Entity:
    """An object or a group in the standard's terms. Canvas keeps much of what it says in `extensions`."""
    if not (parts := _PARTS.match(found.id or "")):
        return found
    kind, own = parts[1], fields_of(found)
    if kind == "course" and own.asset_type:
        tab = own.asset_subtype or own.asset_type
        return Entity(f"{parts[0]}:{tab}", tab, tab, is_part_of=Entity(parts[0], "CourseOffering"))
    if kind == "course" and found.type == "CourseSection":
        return Entity(parts[0], "CourseOffering")
    if own.asset_type:
        generic = found.type in (None, "Entity")
        type_ = ASSET_TYPES.get(own.asset_type, own.asset_type) if generic else found.type
        return Entity(found.id, type_, None if own.asset_name is None else str(own.asset_name))
    if kind == "enrollment":
        user = own.user_id and Entity(
            f"{URN}user:{str(own.user_id).rpartition(':')[2]}", "Person", own.user_name
        )
        role = own.type and ("Learner" if own.type == "StudentEnrollment" else "Instructor")
        status = STATUSES.get(own.workflow_state or own.state or "")
        return Entity(found.id, "Membership", member=user or None, roles=role, status=status)
    if own.workflow_state in ("deleted", "unpublished"):
        return msgspec.structs.replace(found, date_to_submit=None)
    return found


def fields_of(found: Entity) -> CanvasFields:
    """Canvas's extension of an entity; empty if it has none."""
    return getattr(found.extensions, "canvas", None) or NO_FIELDS


def with_one_id_each(log: Log) -> Log:
    """Merge a course's local id into its global one, and a classic quiz into the assignment that grades it."""
    runs = {act.run for act in log.acts if act.run and _PARTS.fullmatch(act.run)}
    if not runs:
        return log
    by_local = {_local(run): run for run in sorted(runs, key=lambda run: (len(run), run))}
    new = {run: by_local[_local(run)] for run in runs if run == f"{URN}course:{_local(run)}"}
    quizzes = _assignments_of_quizzes(log)
    # The assignment has a submission of its own for each attempt.
    acts = [
        msgspec.structs.replace(act, attempt=None) if act.resource in quizzes else act for act in log.acts
    ]
    return _renamed(replace(log, acts=acts), (new | quizzes).get)


def joined_with_gradebooks(log: Log, gradebooks: Sequence[SourceFile], settings: Settings) -> Log:
    """Give a course the run of its gradebook, and its assignments and all people the ids that gradebooks use."""
    seen = (
        log.rows.select(log.act("run"), log.act("resource"), log.actor("person")).unique().drop_nulls("run")
    )
    ids: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for column in ("resource", "person"):
        for run, id_ in seen.select("run", column).unique().drop_nulls().iter_rows():
            if parts := _PARTS.fullmatch(id_):
                ids[run][parts[1]].add(_local(id_))
    runs = {}
    for file in gradebooks:
        assignments, students = gradebook.ids_in(file, settings)
        found = [run for run in ids if ids[run]["assignment"] & assignments] or [
            run
            for run in ids
            if not ids[run]["assignment"]
            and 2 * len(ids[run]["user"] & students) > min(len(ids[run]["user"]), len(students))
        ]
        if len(found) == 1:
            if found[0] in settings.reading.runs and file.learned["run"] not in settings.reading.runs:
                file.learned["run"] = found[0]
            runs[found[0]] = file.learned["run"]
    shards = {0, *(int(parts[2]) // SHARD for run in runs if (parts := _PARTS.match(run)))}

    def new_id(id_: str) -> str | None:
        parts = _PARTS.fullmatch(id_)
        if parts and parts[1] in ("user", "assignment"):
            return _local(id_) if int(parts[2]) // SHARD in shards else parts[2]
        return runs.get(id_)

    return _renamed(log, new_id) if runs else log


def _assignments_of_quizzes(log: Log) -> dict[str, str]:
    """Nothing links the two but that one student submits both at the same moment."""
    submitted = log.rows.filter(log.act(pl.col("attempt") == "submitted"), pl.col("time").is_not_null())
    submitted = submitted.select("time", log.actor("person"), log.act("resource")).sort("time")
    quizzes, assignments = (
        submitted.filter(pl.col("resource").str.starts_with(f"{URN}{kind}:")).rename({"resource": kind})
        for kind in ("quiz", "assignment")
    )
    pairs = quizzes.join_asof(
        assignments, on="time", by="person", strategy="nearest", tolerance="10s", check_sortedness=False
    )
    return dict(pairs.drop_nulls().group_by("quiz").agg(pl.col("assignment").mode().min()).iter_rows())


def _local(urn: str) -> str:
    return str(int(urn.rpartition(":")[2]) % SHARD)


def _renamed(log: Log, new_id: Callable[[str], str | None]) -> Log:
    """The log with other ids for some runs, resources and people. A person's old id is kept as another id."""

    def changed(struct: msgspec.Struct, *names: str) -> dict[str, str]:
        return {name: new for name in names if (old := getattr(struct, name)) and (new := new_id(old))}

    people = {actor.person for actor in log.actors} | {act.subject for act in log.acts}
    other_ids: dict[str, set[str]] = defaultdict(set)
    for person in filter(None, people):
        name = new_id(person) or person
        other_ids[name] |= {person, *log.other_ids.get(person, ())} - {name}
    return Log(
        log.rows,
        [msgspec.structs.replace(actor, **changed(actor, "person")) for actor in log.actors],
        [msgspec.structs.replace(act, **changed(act, "run", "resource", "subject")) for act in log.acts],
        {person: ids for person, ids in other_ids.items() if ids},
    )
