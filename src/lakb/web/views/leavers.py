"""The students who left a run, by the week of the course in which they were last there."""

from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median_low

from lakb.queries.snapshot import Snapshot
from lakb.web.views.groupings import Group
from lakb.web.views.rows import Row, grouped, query_rows
from lakb.web.views.runs import RunSummary

SILENCE = timedelta(days=21)
"""A student has stopped if they were last active this long before the class's median student was."""
NEVER_STARTED = 0
DEFINITION = (
    f"A student has left if they withdrew, or if they have not passed and were last active {SILENCE.days} days "
    "or more before the class's typical student. Their week is the last in which they were there."
)


@dataclass(frozen=True)
class Leaver:
    student: str
    week: int | None
    """From 1, or `NEVER_STARTED`, or None for a withdrawal whose date is unknown."""
    withdrew: bool
    withdrew_in: int | None
    """The week of the withdrawal itself, which may be long after they were last there."""


@dataclass(frozen=True)
class Leavers:
    students: list[Leaver]
    logged: bool
    """Whether the run has a log. Without one, only withdrawals show."""

    def withdrawn_by(self, week: int) -> int | None:
        """How many had withdrawn by the end of `week`, or None unless every withdrawal has a date."""
        weeks = [leaver.withdrew_in for leaver in self.students if leaver.withdrew]
        return None if None in weeks else sum(number is not None and number <= week for number in weeks)


def leavers_of(snapshot: Snapshot, run: RunSummary) -> Leavers:
    """Those who left the `run`, by its own `DEFINITION`."""
    students = query_rows(snapshot, "page-leavers", run=run.id)
    last_days = [row["last_active"] for row in students if row["last_active"] and not row["withdrawn"]]
    cutoff = median_low(last_days) - SILENCE if last_days else None
    left = [
        Leaver(
            row["student"],
            _last_week(row, run.start),
            bool(row["withdrawn"]),
            row["withdrawn_on"] and week_of(row["withdrawn_on"], run.start),
        )
        for row in students
        if row["withdrawn"] or (cutoff and not row["passed"] and (row["last_active"] or run.start) <= cutoff)
    ]
    return Leavers(left, bool(last_days))


def leavers_by_week(snapshot: Snapshot, run: RunSummary) -> list[Group]:
    """A group for each week in which students left the `run`, and for those who never started."""
    rows = [vars(leaver) for leaver in leavers_of(snapshot, run).students]
    return [
        Group(
            None if week is None else str(week),
            _name(week),
            DEFINITION,
            {row["student"]: "withdrew" if row["withdrew"] else "went silent" for row in members},
        )
        for week, members in grouped(rows, "week").items()
    ]


def _name(week: int | None) -> str:
    if week is None:
        return "Withdrew on an unknown date"
    return "Never started" if week == NEVER_STARTED else f"Left in week {week}"


def _last_week(student: Row, start: date) -> int | None:
    if student["days"] == 0:
        return NEVER_STARTED
    days = [day for day in (student["last_active"], student["withdrawn_on"]) if day]
    return week_of(min(days), start) if days else None


def week_of(day: date, start: date) -> int:
    """The week, from 1, in which `day` lies in a run with this `start`. Any day before it is in week 0."""
    return max((day - start).days // 7 + 1, NEVER_STARTED)
