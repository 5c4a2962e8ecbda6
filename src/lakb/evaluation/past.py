"""The runs that are evaluated, and which of them a build on a given day could have learnt from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TypeVar

from lakb.errors import LakbError, nearest
from lakb.mining.learning_graph.cuts import training_days
from lakb.mining.miner import Outline
from lakb.queries import KnowledgeBase
from lakb.records import Run
from lakb.settings import Settings
from lakb.settings.section import Section
from lakb.sources.catalogue import Catalogue

T = TypeVar("T", bound=Section)

TERM = timedelta(days=60)
"""By default, the runs that started within this time of the latest are tested."""


@dataclass(frozen=True)
class Dated:
    outline: Outline
    start: date
    modality: str | None
    has_outcomes: bool
    """It has dates, and students who passed."""

    @classmethod
    def of(cls, run: Run) -> "Dated":
        passed = run.students["outcome"].is_in(["pass", "distinction"]).any()
        return cls(Outline.of(run), run.start, run.modality, run.dated and passed)

    def on(self, day: int) -> date:
        return self.start + timedelta(days=day)


@dataclass(frozen=True)
class Trial:
    trained: Sequence[str]
    """Empty if the tested runs' own students are to be held out in turn."""
    tested: Sequence[str]


@dataclass(frozen=True)
class Past:
    runs: dict[str, Dated]
    load: Callable[[str], Run]
    settings: Settings
    build: Callable[[date], KnowledgeBase]
    """Builds the sources as of a date, in a temporary folder."""

    @classmethod
    def of(cls, catalogue: Catalogue, as_of: date, build: Callable[[date], KnowledgeBase]) -> "Past":
        for run in set(catalogue.settings.runs) - set(catalogue.runs):
            raise LakbError(f"The sources have no run called {run!r}.{nearest(run, catalogue.runs)}")

        def load(run: str) -> Run:
            loaded = catalogue.load(run, as_of)
            assert loaded is not None
            return loaded

        begun = (catalogue.load(run, as_of) for run in sorted(catalogue.settings.runs or catalogue.runs))
        return cls({run.id: Dated.of(run) for run in begun if run}, load, catalogue.settings, build)

    def options(self, miner: str, section: type[T]) -> T:
        return section.checked(self.settings.miners.get(miner, {}), f"settings: miners.{miner}")

    def tested(self, day: int, since: date | None) -> list[str]:
        """The finished runs with outcomes that went on past `day`, and started from `since` or in the last term."""
        long = {name: run for name, run in self.runs.items() if run.has_outcomes and run.outline.day > day}
        since = since or max((run.start - TERM for run in long.values()), default=date.min)
        return [name for name, run in long.items() if run.start >= since]

    def trials(self, day: int, since: date | None) -> list[Trial]:
        """The runs to test, grouped by the runs that had ended when each reached `day`."""
        finished = {name: run for name, run in self.runs.items() if not run.outline.live}
        groups: dict[tuple[str, ...], list[str]] = {}
        for name in self.tested(day, since):
            ended = (
                other for other in finished.values() if other.on(other.outline.day) < self.runs[name].on(day)
            )
            groups.setdefault(tuple(other.outline.id for other in ended), []).append(name)
        forward = [
            Trial(list(t), names)
            for t, names in groups.items()
            if any(self.runs[run].has_outcomes for run in t)
        ]
        if forward or not groups:
            return forward
        return [Trial([], sorted(run for names in groups.values() for run in names))]

    def cuts(self, runs: Iterable[str], day: int) -> dict[str, list[int]]:
        """The days at which a build would cut these runs, for a live run on `day`."""
        return training_days([self.runs[run].outline for run in runs], [Outline("", "", True, day)])
