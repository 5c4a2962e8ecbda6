"""From a log's actions to records: what every form of the log has in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from lakb.records import TIME
from lakb.sources.moodle import enrolments
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.modules import marked_by
from lakb.sources.reader import Batch

RESOURCE = ["run", "resource", "title", "activity"]
WORK = [*WHO, "assessment"]
_TEXTS = ("person", "name", "kind", "target", "target_name", "object", "thread")
ACTIONS = pl.Schema({**dict.fromkeys([*RESOURCE, *_TEXTS], pl.String()), "time": TIME})
"""An action is one row of a log. `kind` is a key of `events.KINDS`, or null.

`target` is the person to whom it was done, and `object` the id of the post, role or group.
`person` is null if the action is nobody's own, as when the system enrols someone.
"""


@dataclass
class LogSummary:
    """What a log says besides its events. It is gathered batch by batch, and read after the last."""

    zone: str
    _people: list[pl.DataFrame] = field(default_factory=list)
    _resources: list[pl.DataFrame] = field(default_factory=list)
    _notable: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.add(ACTIONS.to_frame())

    def add(self, actions: pl.DataFrame) -> pl.DataFrame:
        """Take note of some actions, and give those that are events."""
        events = actions.filter(pl.col("person").is_not_null())
        self._people.append(
            events.group_by(WHO).agg(pl.max("name"), first=pl.min("time"), last=pl.max("time"))
        )
        self._resources.append(events.group_by(RESOURCE).agg(pl.min("time")).drop_nulls("title"))
        notable = actions.filter(pl.col("kind").is_not_null()).select(ACTIONS.names())
        # Teaching can be most of a log, and only its first day matters.
        teaching = notable.filter(kind="teach").sort("time").unique(WHO, keep="first")
        self._notable += [notable.filter(pl.col("kind") != "teach"), teaching]
        return events.select("run", "person", "time", "resource", "activity")

    @cached_property
    def people(self) -> pl.DataFrame:
        """Everyone with an event: their `name`, and their `first` and `last` day."""
        days = {"first": self._day("first").min(), "last": self._day("last").max()}
        return pl.concat(self._people).group_by(WHO).agg(pl.max("name"), **days)

    @cached_property
    def notable(self) -> pl.DataFrame:
        """The actions that have a `kind`, with their `day`."""
        return pl.concat(self._notable).with_columns(day=self._day("time"))

    @property
    def resources(self) -> pl.DataFrame:
        return pl.concat(self._resources).group_by(RESOURCE).agg(recorded=self._day("time").min())

    @property
    def submissions(self) -> pl.DataFrame:
        """Each time that work was handed in. A row of 0 attempts says that it was removed again."""
        handed_in = self._on_work("submit", pl.col("person")).select(*WORK, submitted="time")
        removed = self._on_work("remove", pl.coalesce("target", "person")).join(
            handed_in, on=WORK, how="semi"
        )
        # Reports stop at the minute, and work that is removed and handed in within one has been replaced.
        just_before = pl.col("time") - pl.duration(microseconds=1)
        return pl.concat([handed_in, removed.select(*WORK, marked=just_before, attempts=0)], how="diagonal")

    @property
    def assessments(self) -> pl.DataFrame:
        """Whatever anyone handed in work for."""
        listed = self._on_work("submit", pl.col("person")).group_by("run", "assessment", "title")
        return listed.agg(recorded=pl.min("day")).with_columns(kind=marked_by(pl.col("assessment")))

    @property
    def extensions(self) -> pl.DataFrame:
        """Who was given more time, and when. The log does not say until when."""
        return self._on_work("extend", pl.col("target")).group_by(WORK).agg(recorded=pl.min("day"))

    @property
    def posts(self) -> pl.DataFrame:
        posts = self.notable.filter(pl.col("kind").is_in(["start", "reply"])).drop_nulls(["person", "thread"])
        return posts.select("run", "thread", "person", "time", post=pl.when(kind="reply").then("object"))

    def _on_work(self, kind: str, person: pl.Expr) -> pl.DataFrame:
        rows = self.notable.filter(kind=kind)
        return rows.with_columns(person=person, assessment=pl.coalesce("title", "resource")).drop_nulls(WORK)

    def _day(self, column: str) -> pl.Expr:
        return pl.col(column).dt.convert_time_zone(self.zone).dt.date()


def records(batches: Iterable[pl.DataFrame], context: Context) -> Iterator[Batch]:
    """The records of a log that comes without the site's tables: events first, and the rest at the end."""
    log, outline = LogSummary(context.settings.timezone), context.outline
    for actions in batches:
        yield "events", log.add(actions)
    yield "resources", log.resources
    yield "assessments", log.assessments
    yield "labels", log.assessments.select("run", "assessment", label=pl.lit(None, pl.String))
    yield "submissions", log.submissions
    yield "posts", log.posts
    yield "enrolments", enrolments.from_log(log.people, log.notable, outline.end if outline else None)
    changes = log.notable.filter(kind="change enrolment").select("run", "day", person="target")
    yield "enrolment_changes", changes.drop_nulls()
    if not (outline and outline.has_users):
        yield "deadlines", log.extensions.with_columns(excused=True)
        yield "members", enrolments.members(log.notable, outline.groups if outline else {})
