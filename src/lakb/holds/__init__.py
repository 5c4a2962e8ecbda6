"""Hold a run whose sources have shrunk or broken: it keeps its last good findings, and the rest are built."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from lakb.errors import LakbError, NonConformingError, RunsHeldError
from lakb.holds.carry_over import carried_over
from lakb.holds.sizes import Baseline, RunSize, shrinkage
from lakb.kb.names import Iris
from lakb.keys import key_of
from lakb.sources import faults_in
from lakb.sources.catalogue import Catalogue

SHRUNK, UNREADABLE, NONCONFORMING = (
    "Its latest records lack some that it had.",
    "One of its latest files could not be read.",
    "Its latest findings broke a shape.",
)
"""What the pages say. The details may quote a student's records, so only the build prints them."""
SHOWN = 10


@dataclass
class Holds:
    baseline: Baseline
    """What the last build held."""
    reasons: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each held run's cause and details."""
    stray: list[str] = field(default_factory=list)
    """The faults of files that belong to no known run."""

    def add_unreadable(self, catalogue: Catalogue) -> None:
        """Hold the runs that a file at fault feeds, or fed in the last build, or else those of the files beside it."""
        for fault in faults_in(catalogue):
            keys = set(map(key_of, fault.files))
            fed = (run for run, size in self.baseline.runs.items() if not keys.isdisjoint(size.files))
            folders = {file.rpartition("/")[0] for file in fault.files}
            beside = (
                run
                for run in catalogue.runs
                for tally in catalogue.files(run)
                if tally.file.rpartition("/")[0] in folders
            )
            runs = {*fault.runs, *fed} or set(beside)
            self.reasons |= dict.fromkeys(runs, (UNREADABLE, fault.message))
            if not runs:
                self.stray.append(fault.message)

    def add_shrunk(self, sizes: Mapping[str, RunSize], expected: Iterable[str], erased: int) -> None:
        """Hold those of the `expected` runs whose past has shrunk. `erased` is the length of the erasure list."""
        for run in set(expected) - self.reasons.keys():
            if lost := shrinkage(self.baseline.runs[run], sizes.get(run), erased):
                self.reasons[run] = SHRUNK, f"{lost} If that is right, build with --accept-changes."

    def add_nonconforming(self, error: NonConformingError, live: Mapping[str, bool], iris: Iris) -> None:
        """Hold the runs at fault, given whether each is live. Raises `error` if the fault is not theirs alone."""
        by_iri = {f"<{iris.run(run)}": run for run in live}
        depth = iris.base.count("/") + 2
        runs = {by_iri.get("/".join(node.removesuffix(">").split("/")[:depth])) for node in error.nodes}
        that_matter = {run for run in live if live[run]} or set(live)
        # What breaks every live run is more likely a rule or a shape than the records.
        if not runs or None in runs or that_matter <= runs:
            raise error
        self.reasons |= {run: (NONCONFORMING, str(error)) for run in runs if run}

    @property
    def kept(self) -> dict[str, RunSize]:
        """The held runs that have earlier findings."""
        return {run: size for run, size in self.baseline.runs.items() if run in self.reasons}

    def facts(self, last_facts: pl.LazyFrame, iris: Iris) -> list[pl.LazyFrame]:
        causes: dict[str, tuple[str, date]] = {
            run: (self.reasons[run][0], size.today) for run, size in self.kept.items()
        }
        return [carried_over(last_facts, causes, iris)] if causes else []

    def error(self) -> LakbError | None:
        by_fault: dict[str, list[str]] = {}
        for run, (_, details) in sorted(self.reasons.items()):
            state = (
                f"{run} keeps its findings of {self.kept[run].today}"
                if run in self.kept
                else f"{run} was left out"
            )
            by_fault.setdefault(details, []).append(state)
        lines = [
            *(f"{'; '.join(states[:SHOWN])}: {fault}" for fault, states in by_fault.items()),
            *self.stray,
        ]
        if not lines:
            return None
        more = [f"... and {len(lines) - SHOWN} more."] if len(lines) > SHOWN else []
        broke_shape = any(cause == NONCONFORMING for cause, _ in self.reasons.values())
        kind = NonConformingError if broke_shape else RunsHeldError
        return kind("\n".join([*lines[:SHOWN], *more, "Any other run was built."]))
