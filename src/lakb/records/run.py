"""One course run as it stood on a date: all that a miner sees."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from lakb.records import coursework
from lakb.records.owed_work import owed_work
from lakb.records.tables import Records, attribute_columns


@dataclass(frozen=True, eq=False)
class Run:
    """A run, cut and completed. Tables have the schema's columns but `run` and `recorded`, and those noted.

    Times are in the course's zone, and days count from `start`. Every table but `events` is sorted by its
    ids. The order of `events` is the source's, so no finding may depend on it.
    """

    id: str
    course: str
    start: date
    end: date | None
    """Unknown only for a live run that states no end."""
    dated: bool
    """False if the sources hold no date for the run, so that `start` and `end` are only stand-ins."""
    modality: str | None
    kind: str | None
    pass_mark: float
    live: bool
    today: date
    """The last day that is judged: the end of a finished run, else the cut or the sources' latest record."""
    enrolments: pl.DataFrame
    """One row a person, staff included. In a live run `outcome` and `grade` are null."""
    resources: pl.DataFrame
    events: pl.DataFrame
    """With `day`. `count` is never null, and `activity` falls back on the resource's."""
    assessments: pl.DataFrame
    """With `due_day`. `kind` is tutor, computer or exam."""
    submissions: pl.DataFrame
    """One row a person and assessment, with the `day` of their own first attempt. Unknown scores are null."""
    deadlines: pl.DataFrame
    """One row a person and assessment with an extension, override or exemption. See `due_dates`."""
    posts: pl.DataFrame
    """With `day`."""
    known: Records
    """The source rows that survived the cut, from which `rewind` makes an earlier view."""

    @property
    def day(self) -> int:
        """The course day of `today`."""
        return (self.today - self.start).days

    @property
    def attributes(self) -> list[str]:
        """The names of the attribute columns of `enrolments`."""
        return attribute_columns(self.enrolments)

    @cached_property
    def students(self) -> pl.DataFrame:
        """The enrolments of students, including those who withdrew."""
        return self.enrolments.filter(pl.col("role") == "student")

    @cached_property
    def due_dates(self) -> pl.DataFrame:
        """A row for each student and assessment, with their own `due`, `due_day` and `excused`.

        `due` is the student's deadline if they have one, and otherwise the assessment's, which may be null.
        """
        return coursework.due_dates(self.students, self.assessments, self.deadlines, self.start)

    @cached_property
    def percentiles(self) -> pl.DataFrame:
        """A row for each student and marked assessment, with the mark's `percentile` rank in the class.

        It covers marks whose maximum is unknown, which have no score. Equal marks share their mean rank.
        """
        return coursework.percentiles(self.by_students(self.submissions), self.known.submissions)

    @cached_property
    def owed_work(self) -> pl.DataFrame:
        """A row for each student and assessment, with the student's own `due` and `due_day`, and five flags.

        - `done`: they or their team have a submission, or they have a mark. A gradebook's empty cell is neither.
        - `waived`: it is not done, but they are excused or their extension has not run out.
        - `owed`: their deadline has passed, they were enrolled at it, and they are not excused.
        - `expected`: it is owed, and at least half of those who owe it have done it.
        - `customary`: it has no deadline and is not waived, and at least half the class did it after they joined.
        """
        return owed_work(self)

    @property
    def practice(self) -> pl.Series:
        """Whether each assessment is only practice: of weight 0, in a run that has other coursework."""
        weightless = self.assessments["weight"].eq_missing(0)
        return weightless & (~weightless & (self.assessments["kind"] != "exam")).any()

    @cached_property
    def timed(self) -> bool:
        """Whether most events have a time of day. A source that gives only dates puts them at midnight."""
        counts, has_time = self.events["count"], self.events["time"].dt.time().cast(pl.Int64) != 0
        return bool(2 * counts.filter(has_time).sum() > counts.sum())

    def by_students(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of `events`, `submissions` or `posts` that are students' and not staff's."""
        staff = self.enrolments.filter(pl.col("role") != "student")["person"]
        return table.filter(~pl.col("person").is_in(staff.implode())) if len(staff) else table
