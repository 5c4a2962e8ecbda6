"""The interface between a miner and the pipeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import polars as pl

from lakb.records import Run
from lakb.records.findings import Findings, Result
from lakb.settings import Settings
from lakb.settings.section import Section

T = TypeVar("T")


class UnsupportedError(Exception):
    """Raised by a miner when the data cannot support it. The message names the input that would."""


@dataclass(frozen=True)
class Need:
    """Something that a run must have, checked before a miner starts and by `lakb inspect`."""

    met: Callable[[Run], bool]
    otherwise: str


EVENTS = Need(lambda run: len(run.events) > 0, "There are no events. Add the course's activity log.")
TIMES = Need(lambda run: run.timed, "Events have no time of day. Add a log with timestamps.")
LIVE = Need(lambda run: run.live, "The run has finished. Build with --as-of a day on which it was live.")


@dataclass(frozen=True)
class Context:
    """What a miner is given beside the records."""

    settings: Settings
    options: Any
    """An instance of the miner's own `options` class."""
    knowledge: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """For each ontology property in the miner's `reads`, its (subject, value) pairs, by local name."""
    earlier: Mapping[str, Findings] = field(default_factory=dict)
    """This run's findings from the miners in `after`, unless they were skipped."""

    def activity_class(self) -> pl.Expr:
        """The ontology's class for the `activity` column, or null. Needs `activityWord` in `reads`."""
        classes = {word.lower(): name for name, word in self.knowledge["activityWord"]}
        word = pl.col("activity").str.to_lowercase()
        return word.replace_strict(classes, default=None, return_dtype=pl.String)


@dataclass(frozen=True)
class Outline:
    """What is known of a run without loading it."""

    id: str
    course: str
    live: bool
    day: int
    weekday: int = 0
    """That of its last judged day, from 0 for Monday."""

    @classmethod
    def of(cls, run: Run) -> "Outline":
        return cls(run.id, run.course, run.live, run.day, run.today.weekday())


class Institution(Protocol):
    """All runs of a build. Load them one at a time, so that memory follows the largest."""

    @property
    def runs(self) -> Sequence[Outline]:
        """Sorted by id."""

    def load(self, run: str) -> Run: ...

    def findings(self, miner: str, run: str) -> Findings | None:
        """What `mine` gave for a run, of this miner or one in its `after`."""

    def remember(self, label: str, runs: Sequence[str], compute: Callable[[], T]) -> T:
        """Return `compute()`, or its cached value from a build with the same label, settings and records.

        Args:
            label: Names the computation, and holds whatever else its result depends on.
            runs: The runs whose records it reads.
            compute: Makes the value. The cache holds no pickles, so the value may consist only of None,
                bool, int, float, str, date, lists, tuples, dicts, numpy arrays (not of objects), polars
                frames and series, and lakb's own dataclasses, which are rebuilt from their init fields.
        """


@dataclass(frozen=True)
class Miner:
    """A method that turns records into findings, run by run, across runs, or one and then the other."""

    name: str
    summary: str
    mine: Callable[[Run, Context], Findings] | None = None
    mine_across: Callable[[Institution, Context], Mapping[str | None, Result]] | None = None
    """Results by run, which replace those of `mine`. The key None is the institution as a whole."""
    options: type[Section] = Section
    """The settings under `[miners.<name>]`."""
    needs: Sequence[Need] = ()
    after: Sequence[str] = ()
    """Miners whose `mine` findings this one uses."""
    reads: Sequence[str] = ()
    """Ontology properties whose values it needs in `Context.knowledge`."""
    weekly: bool = False
    """`mine` gets a live run as it stood at the end of its last whole week, and so runs once a week."""

    def unmet(self, run: Run) -> str | None:
        """Why the run cannot support this miner, if it cannot."""
        return next((need.otherwise for need in self.needs if not need.met(run)), None)
