"""How many records each run had, and whether some have gone since."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from lakb.records import Run

FILE = "sizes.json"
TOLERANCE = 0.1
"""A smaller loss, or that of one student's rows, is usual: platforms drop the records of those who leave."""
DAYS_OF_TOLERANCE = 2


@dataclass(frozen=True)
class RunSize:
    """Only students' records count, as cut at the build's date."""

    today: date
    end: date | None
    totals: dict[str, int]
    largest: dict[str, int]
    """The most that one student has of each."""
    events_by_day: dict[date, int]
    files: tuple[str, ...] = ()
    """Keys of the names of its source files."""
    erased: int = 0
    """The length of the erasure list at the time."""


@dataclass(frozen=True)
class Baseline:
    """What a build's sources held. It is kept in the build's folder."""

    runs: dict[str, RunSize] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    reading: str = ""
    """A key of the settings that decide which records count."""

    @classmethod
    def read(cls, build: Path) -> "Baseline":
        """Empty if the build has none, or it is damaged."""
        try:
            return TypeAdapter(cls).validate_json((build / FILE).read_bytes())
        except (OSError, ValueError):
            return cls()

    def write(self, build: Path) -> None:
        (build / FILE).write_bytes(TypeAdapter(Baseline).dump_json(self))

    def only(self, wanted: Callable[[str], bool]) -> "Baseline":
        return replace(self, runs={run: size for run, size in self.runs.items() if wanted(run)})

    def comparable(
        self, sources: Iterable[str], reading: str, as_of: date, present: Iterable[str]
    ) -> set[str]:
        """The runs that must not shrink. One that is missing counts, unless other sources were named."""
        if reading != self.reading:
            return set()
        runs = self.runs.keys() if set(self.sources) <= set(sources) else self.runs.keys() & set(present)
        return {run for run in runs if self.runs[run].today <= as_of}


def size_of(run: Run) -> RunSize:
    events = run.by_students(run.events.select("person", "day", "count"))
    work = run.by_students(run.submissions)
    tables = {
        "students": run.students,
        "submissions": work,
        "marks": run.by_students(run.percentiles),
        "posts": run.by_students(run.posts),
    }
    by_student = {name: rows["person"].unique_counts() for name, rows in tables.items()}
    by_student["events"] = events.group_by("person").agg(pl.sum("count"))["count"]
    by_day = events.group_by("day").agg(pl.sum("count")).sort("day")
    return RunSize(
        run.today,
        None if run.live else run.end,
        {name: int(counts.sum()) for name, counts in by_student.items()},
        {name: max(counts, default=0) for name, counts in by_student.items()},
        {run.start + timedelta(day): count for day, count in by_day.iter_rows()},
    )


def shrinkage(old: RunSize, new: RunSize | None, erased: int) -> str | None:
    """A sentence on what a run has lost, if that is more than leavers and erasures explain."""
    if new is None:
        return "The sources no longer have it."
    old_last, new_last = (max(size.events_by_day, default=None) for size in (old, new))
    # Events since the last build must not make up for lost ones.
    totals = new.totals | {
        "events": sum(n for day, n in new.events_by_day.items() if old_last and day <= old_last)
    }
    for name, before in old.totals.items():
        usual = max(TOLERANCE * before, min(old.largest[name], before / 2), 1)
        if before - totals[name] > usual + max(erased - old.erased, 0) * old.largest[name]:
            return f"It had {before:,} {name} by {old.today}, and now has {totals[name]:,}."
    if old_last and new_last and (old_last - new_last).days > DAYS_OF_TOLERANCE and erased <= old.erased:
        return f"Its students' events went up to {old_last}, and now end on {new_last}."
    return None
