"""How many records each run had, and whether some have gone since."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl
from pydantic import TypeAdapter

from lakb.kb.folder import Folder
from lakb.records import Run

FILE = "sizes.json"
COUNTS = ("events", "submissions", "marks")
TOLERANCE = 0.1
"""The share of their records that a student may lose. They may always lose one, as when a mark is taken back."""
DAYS_OF_TOLERANCE, WEEK = 2, 7
MOST_AFFECTED, MOST_LEAVERS = 0.03, 0.25
"""The shares of a run's students who may lose more, or vanish, in one build. One, or two, always may."""


@dataclass(frozen=True)
class RunSize:
    """A run as cut at the build's date."""

    today: date
    end: date | None
    """Known once it has finished."""
    students: dict[str, tuple[int, ...]]
    """For each one who has not withdrawn, their COUNTS and then the ordinal of their last event's day."""
    others: dict[str, int]
    """Totals for the whole run, of which half may go."""
    withdrawn: frozenset[str] = frozenset()
    files: tuple[str, ...] = ()
    """Keys of the names of its source files."""

    def renamed(self, name: Callable[[str], str]) -> "RunSize":
        students = {name(student): counts for student, counts in self.students.items()}
        return replace(self, students=students, withdrawn=frozenset(map(name, self.withdrawn)))


@dataclass(frozen=True)
class Baseline:
    """Each run's size in the last build that took its records. Students go by their pseudonyms."""

    runs: dict[str, RunSize] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    reading: str = ""
    """A key of the settings that decide which records count."""

    @classmethod
    def read(cls, folder: Folder) -> "Baseline":
        """Empty if the folder has none, or it is damaged."""
        try:
            return TypeAdapter(cls).validate_json((folder.path / FILE).read_bytes())
        except (OSError, ValueError):
            return cls()

    def write(self, folder: Folder) -> None:
        folder.write(FILE, TypeAdapter(Baseline).dump_json(self).decode())

    def without(self, is_erased: Callable[[str], bool]) -> "Baseline":
        def rest(size: RunSize) -> RunSize:
            students = {
                student: counts for student, counts in size.students.items() if not is_erased(student)
            }
            return replace(size, students=students)

        return replace(self, runs={run: rest(size) for run, size in self.runs.items()})

    def still_expected(self, sources: Iterable[str], reading: str, present: Iterable[str]) -> "Baseline":
        """What a new build must still have. A missing run counts, unless other sources were named."""
        if reading != self.reading:
            return Baseline()
        if set(self.sources) <= set(sources):
            return self
        return replace(self, runs={run: self.runs[run] for run in self.runs.keys() & set(present)})


def size_of(run: Run) -> RunSize:
    has_left = pl.col("withdrawn").is_not_null()
    students = run.students.filter(~has_left).select("person")
    events = run.events.group_by("person").agg(
        events=pl.sum("count"), last=pl.max("day") + run.start.toordinal()
    )
    tables = {"submissions": run.submissions, "marks": run.percentiles}
    for counts in (events, *(rows.group_by("person").len(name) for name, rows in tables.items())):
        students = students.join(counts, on="person", how="left")
    rows = students.select("person", *COUNTS, "last").fill_null(0).iter_rows()
    others = {
        "staff": len(run.enrolments) - len(run.students),
        "names": run.students["name"].count(),
        "withdrawals": run.students["withdrawn"].count(),
        "outcomes": run.students["outcome"].count(),
        "posts": len(run.posts),
        **{name: len(rows) for name, rows in tables.items()},
        "due dates": run.assessments["due"].count(),
    }
    withdrawn = frozenset(run.students.filter(has_left)["person"])
    return RunSize(
        run.today, None if run.live else run.end, {row[0]: row[1:] for row in rows}, others, withdrawn
    )


def shrinkage(old: RunSize, new: RunSize | None) -> str | None:
    """A sentence on what a run has lost, if that is more than leavers and corrections explain."""
    if new is None and not (old.students or old.others):
        return None
    if new is None:
        return "The sources no longer have it."
    last_event = max((counts[-1] for counts in old.students.values()), default=0)
    if new.end and not old.end and last_event - new.end.toordinal() > WEEK:
        return f"It was live on {old.today}, and now ended on {new.end}."
    vanished = len(old.students) - len(new.students) - len(new.withdrawn.intersection(old.students))
    if vanished > max(MOST_LEAVERS * len(old.students), 2):
        return f"It had {len(old.students):,} students, and {vanished:,} of them have gone."
    losses = [
        lost
        for who, counts in old.students.items()
        if who in new.students and (lost := _lost(counts, new.students[who]))
    ]
    if len(losses) > max(MOST_AFFECTED * len(old.students), 1):
        return f"{len(losses):,} of its {len(old.students):,} students have lost {' or '.join(sorted(set(losses)))}."
    for name, before in old.others.items():
        if before - new.others[name] > max(before / 2, 2):
            return f"It had {before:,} {name}, and now has {new.others[name]:,}."
    return None


def _lost(old: tuple[int, ...], new: tuple[int, ...]) -> str | None:
    for name, before, after in zip(COUNTS, old, new, strict=False):
        if before - after > max(TOLERANCE * before, 1):
            return name
    return "their latest events" if old[-1] - new[-1] > DAYS_OF_TOLERANCE else None
