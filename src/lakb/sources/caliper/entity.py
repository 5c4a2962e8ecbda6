"""The parts of Caliper events and entities that are read. Any entity may be a bare IRI."""

from __future__ import annotations

import re
from functools import lru_cache

import msgspec

from lakb.sources.jsonlog.rows import NULL, Number

Roles = tuple[str, ...] | str | None


class CanvasFields(msgspec.Struct, frozen=True, gc=False):
    asset_name: str | float | None = None
    asset_type: str | None = None
    asset_subtype: str | None = None
    type: str | None = None
    state: str | None = None
    workflow_state: str | None = None
    user_id: str | int | None = None
    user_name: str | None = None
    user_login: str | int | None = None
    user_sis_id: str | int | None = None
    sis_id: str | int | None = None


class Extensions(msgspec.Struct, frozen=True, gc=False):
    canvas: CanvasFields | None = msgspec.field(default=None, name="com.instructure.canvas")


class Entity(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    id: str | None = None
    type: str | None = None
    name: str | None = None
    is_part_of: Entity | str | None = None
    sub_organization_of: Entity | str | None = None
    course_number: str | None = None
    date_to_submit: str | None = None
    duration: str | None = None
    reply_to: Entity | str | None = None
    assignee: Entity | str | None = None
    assignable: Entity | str | None = None
    member: Entity | str | None = None
    organization: Entity | str | None = None
    roles: Roles = None
    count: Number = None
    status: str | None = None
    extensions: Extensions | tuple[Extensions, ...] | str | None = None


class Generated(Entity, frozen=True):
    score_given: Number = None
    max_score: Number = None


class Location(msgspec.Struct, gc=False, rename="camel"):
    current_time: str | None = None


class Membership(msgspec.Struct, frozen=True, gc=False):
    roles: Roles = None
    status: str | None = None


class Record(Entity, frozen=True):
    """An event, the description of an entity, or an envelope of both."""

    action: str | None = None
    event_time: str | None = None
    date_modified: str | None = None
    actor: msgspec.Raw = NULL
    object: msgspec.Raw = NULL
    group: msgspec.Raw = NULL
    membership: Membership | str | None = None
    generated: Generated | str | None = None
    target: Location | str | None = None
    data: list[msgspec.Raw] | None = None


_DURATION = re.compile(r"P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")


@lru_cache(1 << 14)
def seconds(duration: str | None) -> float | None:
    """An ISO 8601 duration in seconds."""
    found = _DURATION.fullmatch(duration or "")
    return found and sum(
        float(part) * unit for part, unit in zip(found.groups("0"), (86400, 3600, 60, 1), strict=True)
    )
