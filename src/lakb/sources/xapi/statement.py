"""The parts of a statement that are read. The decoder skips all else, so text and addresses never load."""

from __future__ import annotations

from typing import Any

import msgspec

from lakb.sources.jsonlog.rows import NULL, Number

VIDEO = "https://w3id.org/xapi/video/extensions/"

Empty = tuple[()] | None
"""PHP writes an empty object as `[]`."""


class Part(msgspec.Struct, gc=False, omit_defaults=True):
    """Statements hold no cycles, so the garbage collector need not watch them."""


class Account(Part):
    name: str | int | None = None
    home: str | None = msgspec.field(default=None, name="homePage")


class Agent(Part):
    kind: str | None = msgspec.field(default=None, name="objectType")
    name: str | None = None
    account: Account | None = None
    mbox: str | None = None
    mbox_sha1sum: str | None = None
    openid: str | None = None


class ContextAgent(Part, rename="camel"):
    agent: msgspec.Raw = NULL
    relevant_types: list[str] | None = None


class Definition(Part):
    type: str | None = None
    name: dict[str, str | float | None] | str | Empty = None


class Activity(Part):
    id: str | None = None
    kind: str | None = msgspec.field(default=None, name="objectType")
    definition: Definition | Empty = None


class Activities(Part):
    parent: list[Activity] | Activity | None = None
    grouping: list[Activity] | Activity | None = None


class Video(Part, rename=lambda name: VIDEO + name.replace("_", "-")):
    """The extensions of the video profile."""

    progress: Number = None
    length: Number = None
    time: Number = None
    time_from: Number = None
    time_to: Number = None


class Score(Part):
    scaled: Number = None
    raw: Number = None
    min: Number = None
    max: Number = None


class Result(Part):
    score: Score | Empty = None
    success: bool | str | None = None
    extensions: Video | Empty = None


class Context(Part):
    activities: msgspec.Raw = msgspec.field(default=NULL, name="contextActivities")
    instructor: msgspec.Raw = NULL
    agents: msgspec.Raw = msgspec.field(default=NULL, name="contextAgents")
    registration: str | None = None
    extensions: Video | Empty = None


class Verb(Part):
    id: str | None = None


class Statement(Part):
    """A statement, a page of them, or the document in which a store's database wraps one."""

    id: str | None = None
    actor: msgspec.Raw = NULL
    verb: Verb | None = None
    object: msgspec.Raw = NULL
    result: Result | Empty = None
    context: Context | Empty = None
    timestamp: str | dict[str, Any] | None = None
    stored: str | dict[str, Any] | None = None
    """MongoDB exports a wrapper's times as objects."""
    statement: Statement | None = None
    source: Statement | None = msgspec.field(default=None, name="_source")
    voided: bool | None = None
    statements: list[msgspec.Raw] | None = None
