"""All sources of a build, joined on runs and people."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import polars as pl

from lakb.keys import key_of
from lakb.records import SCHEMA, TIME, Records, Run, conform, cut
from lakb.settings import Settings
from lakb.sources.aliases import Aliases
from lakb.sources.faults import Fault
from lakb.sources.matching import Joined, Match
from lakb.sources.moodle.combine import WHOLE_CLASS, combine, limits
from lakb.sources.moodle.enrolments import MANY
from lakb.sources.overlap import events_once, posts_once
from lakb.sources.reader import Tally
from lakb.sources.roster import other_ids
from lakb.sources.staging import DATED_BY, Part, Staged
from lakb.sources.titles import nameless, retitled

SILENT_DAYS = 7
"""If no student of a run has been active for longer, its records are taken to end there."""


@dataclass(frozen=True)
class Catalogue:
    """The staged sources, from which any run can be loaded alone."""

    groups: Sequence[Staged]
    unrecognised: Sequence[str]
    settings: Settings
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why each of the `unrecognised` files is so."""
    joins: Mapping[str, Joined] = field(default_factory=dict)
    """How people were matched, in each run that has several exports."""
    aliases: Aliases = field(default_factory=dict)
    unreadable: Sequence[Fault] = ()

    @property
    def runs(self) -> list[str]:
        return sorted(self._parts)

    @property
    def tallies(self) -> list[Tally]:
        return [tally for group in self.groups for tally in group.tallies]

    @property
    def matches(self) -> list[Match]:
        return [match for joined in self.joins.values() for match in joined.matches]

    @property
    def notes(self) -> list[str]:
        """What someone who builds from these sources should be told."""
        notes = [f"{name} was not read. {reason}" for name, reason in self.reasons.items()]
        for tally in self.tallies:
            notes += [f"{tally.file}: {note}" for note in (*tally.notes, tally.left_out_note) if note]
            if tally.rejected:
                line, reason = min(tally.rejected)
                notes.append(
                    f"{tally.file}: {len(tally.rejected):,} of {tally.rows:,} rows were rejected. "
                    f"Line {line}: {reason}"
                )
        for match in self.matches:
            if match.collisions:
                notes.append(
                    f"{match.file}: {', '.join(match.collisions[:10])} could be matched only by a name "
                    "that several people have, so their rows were set aside. "
                    "Say who is who in an alias file (reading.aliases)."
                )
            if match.nameless:
                notes.append(
                    f"{match.file}: {match.nameless:,} of {match.people:,} people were set aside, since the other "
                    "files have no names to match them by. List them all in an alias file (reading.aliases)."
                )
        for run, joined in self.joins.items():
            absent, students = joined.ungraded
            if absent >= MANY and absent > (1 - WHOLE_CLASS) * students:
                notes.append(
                    f"{run}: {absent:,} of {students:,} students are in no gradebook, and so have no scores. "
                    "If it is one group's, export it again for all participants."
                )
        return notes

    @property
    def limits(self) -> list[str]:
        """What the kinds of source that were given cannot say. Each is said once, however many runs it concerns."""
        formats = {frozenset(group.tallies[0].format for group in self._feeding(run)) for run in self.runs}
        return sorted({limit for some in formats for limit in limits(some)})

    def files(self, run: str) -> list[Tally]:
        """The files from which a run's records come."""
        return [tally for group in self._feeding(run) for tally in group.tallies]

    def size(self, run: str) -> int:
        """Bytes of a run's staged records: a guide to how long it takes to mine."""
        return sum(part.size for _, part in self._parts.get(run, ()))

    def only(self, runs: Sequence[str]) -> "Catalogue":
        """A catalogue from which these runs load as from this one, and which is quick to send to a worker."""
        parts: dict[int, list[Part]] = defaultdict(list)
        for run in runs:
            for index, part in self._parts[run]:
                parts[index].append(part)
        places = {index: place for place, index in enumerate(sorted(parts))}
        groups = [replace(self.groups[index], tallies=[], parts=parts[index]) for index in places]
        joins = {
            run: Joined({places[index]: ids for index, ids in self.joins[run].ids.items() if index in places})
            for run in runs
            if run in self.joins
        }
        return Catalogue(groups, (), self.settings, joins=joins, aliases=self.aliases)

    def digest(self, run: str, as_of: date | None) -> str:
        """A key that changes whenever `load(run, as_of)` could give something else.

        With no date, it changes only with the run's own rows, which is enough for a run that `is_settled`.
        """
        content: dict[tuple[int, str, tuple[str, ...]], int] = defaultdict(int)
        for index, part in self._parts.get(run, ()):
            content[index, part.table, part.columns] += part.content
        parts = [(table, columns, total % 2**64) for (_, table, columns), total in content.items()]
        people = list(self.joins[run].ids.values()) if run in self.joins else []
        staff = [self.aliases.get(id_, id_) for id_ in self.settings.reading.staff]
        dates = as_of and (as_of, self._latest(run, as_of), self._latest(run, date.max))
        return key_of(parts, people, staff, dates)

    def is_settled(self, run: Run) -> bool:
        """Whether a loaded run will be the same on every later date, whatever other runs' records are added.

        That is so once it has finished, if nothing in it was cut off, or dated by its sources' last day.
        """
        if run.live or not run.dated:
            return False
        stated = self._last_loaded.pop(run.id, None) or self._stated(run.id)
        versions = (Records.of(**stated), self._dated(run.id, stated), run.known)
        counts = {tuple(column.count() for _, table in records for column in table) for records in versions}
        return len(counts) == 1

    def records(self, run: str) -> Records:
        """A run's records from all sources, not yet cut."""
        return self._dated(run, self._stated(run))

    def _stated(self, run: str) -> dict[str, pl.DataFrame]:
        staged = dict.fromkeys(part.table for _, part in self._parts.get(run, ()))
        tables = {table: self._table(run, table) for table in staged}
        if self.settings.reading.staff:
            tables["enrolments"] = self._with_staff(tables)
        if tables.keys() - SCHEMA.keys():
            tables = {
                table: rows
                for table, rows in combine(tables, self.settings.timezone).items()
                if table in SCHEMA
            }
        if "enrolments" in tables:
            people = tables["enrolments"]
            names = pl.concat(people[name].unique() for name in ("name", "person", *other_ids(people)))
            titles = nameless(
                (tables[name] for name in ("resources", "assessments") if name in tables), names, "name"
            )
            tables = {table: retitled(rows, titles) for table, rows in tables.items()}
        return tables

    def _dated(self, run: str, stated: Mapping[str, pl.DataFrame]) -> Records:
        """Date withdrawals and marks that have no date by the sources' last day."""
        tables, last = dict(stated), self._latest(run, date.max)
        if last and "enrolments" in tables:
            tables["enrolments"] = _with_withdrawals_dated(tables["enrolments"], last)
        if last and "submissions" in tables:
            moment = pl.lit(datetime.combine(last, time(), ZoneInfo(self.settings.timezone))).cast(TIME)
            undated = pl.coalesce("submitted", "team_submitted", "marked").is_null()
            tables["submissions"] = tables["submissions"].with_columns(
                marked=pl.when(undated).then(moment).otherwise("marked"),
                recorded=pl.when(undated).then(pl.coalesce("recorded", last)).otherwise("recorded"),
            )
        return Records.of(**tables)

    def load(self, run: str, as_of: date) -> Run | None:
        """A run as it stood at the end of `as_of`; None if it had not begun."""
        self._last_loaded.clear()
        self._last_loaded[run] = stated = self._stated(run)
        records = self._dated(run, stated)
        whole = cut(records, as_of, self.settings, self._latest(run, as_of))
        if whole is None or not whole.live:
            return whole
        # Staff and other courses may keep a log going after one course's rows have stopped.
        last = whole.by_students(whole.events.select("person", "day"))["day"].max()
        if isinstance(last, int) and 0 <= last < whole.day - SILENT_DAYS:
            return cut(records, as_of, self.settings, whole.start + timedelta(last))
        return whole

    @cached_property
    def _last_loaded(self) -> dict[str, dict[str, pl.DataFrame]]:
        """One run's tables as stated, since `is_settled` usually follows `load`."""
        return {}

    @cached_property
    def _parts(self) -> dict[str, list[tuple[int, Part]]]:
        """Each run's parts, with their groups' places."""
        parts: dict[str, list[tuple[int, Part]]] = {}
        for index, group in enumerate(self.groups):
            for part in group.parts:
                parts.setdefault(part.run, []).append((index, part))
        return parts

    def _indexes(self, run: str, table: str | None) -> list[int]:
        return sorted({index for index, part in self._parts.get(run, ()) if table in (None, part.table)})

    def _feeding(self, run: str, table: str | None = None) -> list[Staged]:
        return [self.groups[index] for index in self._indexes(run, table)]

    def _table(self, run: str, table: str) -> pl.DataFrame:
        """One table from all exports, with each person under one id and each record once."""
        indexes = self._indexes(run, table)
        exports = [self._export(run, table, index) for index in indexes]
        if len(exports) == 1:
            return exports[0]
        if table == "events":
            return events_once(exports)
        if table == "posts":
            return posts_once(exports, [index in self._indexes(run, "events") for index in indexes])
        return pl.concat(exports, how="diagonal")

    def _export(self, run: str, table: str, index: int) -> pl.DataFrame:
        parts = (part for at, part in self._parts[run] if (at, part.table) == (index, table))
        rows = pl.concat(map(self.groups[index].read, parts), how="diagonal")
        if "person" in rows and run in self.joins and (ids := self.joins[run].ids.get(index)):
            rows = rows.with_columns(pl.col("person").replace(ids)).drop_nulls("person")
        return rows

    def _with_staff(self, tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
        """The enrolments, plus a row for each person in the run whom `reading.staff` names."""
        listed = [self.aliases.get(id_, id_).lower() for id_ in self.settings.reading.staff]
        people = tables.get("enrolments", conform("enrolments"))
        is_listed = pl.any_horizontal(
            people[name].str.to_lowercase().is_in(listed) for name in ("person", "name", *other_ids(people))
        )
        people = people.with_columns(role=pl.when(is_listed).then(pl.lit("staff")).otherwise("role"))
        for table, column in DATED_BY.items():
            if table in tables:
                acted = tables[table].group_by("run", "person", maintain_order=True).agg(time=pl.min(column))
                day = pl.col("time").dt.convert_time_zone(self.settings.timezone).dt.date()
                staff = acted.filter(pl.col("person").str.to_lowercase().is_in(listed))
                people = pl.concat(
                    [people, staff.select("run", "person", role=pl.lit("staff"), recorded=day)],
                    how="diagonal",
                )
        return people

    def _latest(self, run: str, as_of: date) -> date | None:
        """The last day up to `as_of` with a record. The log decides, since absence is judged from it."""
        groups = self._feeding(run, "events") or self._feeding(run)
        return max(
            (group.days[at - 1] for group in groups if (at := bisect(group.days, as_of))), default=None
        )


def _with_withdrawals_dated(enrolments: pl.DataFrame, last: date) -> pl.DataFrame:
    """If the only outcome is `withdrawn` the course is still running, so those had left when the list was made.

    That is the day of its `recorded` column, or else the sources' `last` day.
    """
    outcome, recorded = pl.col("outcome"), pl.col("recorded")
    listed = pl.coalesce(pl.when(recorded > date(1970, 1, 1)).then(recorded), last)
    by_then = pl.when((outcome == "withdrawn").all() & (outcome == "withdrawn")).then(listed)
    return enrolments.with_columns(pl.col("withdrawn").fill_null(by_then))
