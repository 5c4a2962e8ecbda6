"""Hold a run whose sources have shrunk or broken: it keeps its last good findings, and the rest are built."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

from lakb.errors import LakbError, NonConformingError, RunsHeldError
from lakb.holds.carry_over import LastFindings
from lakb.holds.sizes import Baseline, RunSize, shrinkage
from lakb.keys import key_of
from lakb.sources import faults_in
from lakb.sources.catalogue import Catalogue
from lakb.sources.faults import Fault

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
    last: LastFindings
    only: Collection[str]
    """The runs that are being built, if not all."""
    reasons: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each held run's cause and details."""
    stray: list[str] = field(default_factory=list)
    """The faults of files that belong to no known run."""
    sizes: dict[str, RunSize | None] = field(default_factory=dict)
    """The new baseline of the runs that were compared. None is for one whose loss was accepted."""

    def add_unreadable(self, catalogue: Catalogue, accept_changes: bool) -> None:
        """Hold the runs that a file at fault feeds, or fed in the last build, or else those of the files beside it."""
        fed = defaultdict(set)
        for run, size in self.baseline.runs.items():
            for file in size.files:
                fed[file].add(run)
        # Such as a login page that was saved in a download's place.
        unknown = [] if accept_changes else [name for name in catalogue.unrecognised if key_of(name) in fed]
        changed = [
            Fault(f"{name} is no longer recognised. {catalogue.reasons[name]}", [name]) for name in unknown
        ]
        faults = [*faults_in(catalogue), *changed]
        beside = _runs_by_folder(catalogue) if faults else {}
        for fault in faults:
            runs = set(fault.runs).union(*(fed[key_of(file)] for file in fault.files))
            runs = runs or {run for file in fault.files for run in beside.get(file.rpartition("/")[0], ())}
            self.reasons |= {run: (UNREADABLE, fault.message) for run in runs if self._is_built(run)}
            if not runs:
                self.stray.append(fault.message)

    def compare(self, sizes: Mapping[str, RunSize], as_of: date, accept_changes: bool) -> None:
        """Hold the runs whose past has shrunk. A build of an earlier day neither holds nor changes a baseline."""
        for run in filter(self._is_built, {*sizes, *self.baseline.runs} - self.reasons.keys()):
            old = self.baseline.runs.get(run)
            if old and old.today > as_of:
                continue
            if old and not accept_changes and (lost := shrinkage(old, sizes.get(run))):
                self.reasons[run] = SHRUNK, f"{lost} If that is right, build with --accept-changes."
            else:
                self.sizes[run] = sizes.get(run)

    def expire(self, runs: Collection[str]) -> None:
        """Of a run past its retention only the end is remembered."""
        for run, size in self.next_baseline().runs.items():
            if run in runs:
                self.reasons.pop(run, None)
                self.baseline.runs[run] = self.sizes[run] = replace(size, students={}, others={})

    def next_baseline(self) -> Baseline:
        taken = {run: size for run, size in self.sizes.items() if run not in self.reasons}
        runs = {
            run: replace(size, withdrawn=frozenset())
            for run, size in (self.baseline.runs | taken).items()
            if size
        }
        return replace(self.baseline, runs=runs)

    def _is_built(self, run: str) -> bool:
        return run in self.only or not self.only

    def add_nonconforming(self, error: NonConformingError, live: Mapping[str, bool]) -> None:
        """Hold the runs at fault, given whether each is live. Raises `error` if the fault is not theirs alone."""
        iris = self.last.iris
        by_iri = {f"<{iris.run(run)}": run for run in live}
        depth = iris.base.count("/") + 2
        runs = {by_iri.get("/".join(node.removesuffix(">").split("/")[:depth])) for node in error.nodes}
        that_matter = {run for run in live if live[run]} or set(live)
        # What breaks every live run is more likely a rule or a shape than the records.
        if not runs or None in runs or that_matter <= runs:
            raise error
        self.reasons |= {run: (NONCONFORMING, str(error)) for run in runs if run}

    @property
    def kept(self) -> dict[str, str]:
        """The held runs that have earlier findings, each with their date."""
        days = {run: self.last.days.get(self.last.iris.run(run)) for run in self.reasons}
        return {run: day for run, day in days.items() if day}

    def facts(self) -> list[pl.LazyFrame]:
        causes = {run: self.reasons[run][0] for run in self.kept}
        return [self.last.carried_over(causes).lazy()] if causes else []

    def error(self) -> LakbError | None:
        by_fault: dict[str, list[str]] = {}
        kept = self.kept
        for run, (_, details) in sorted(self.reasons.items()):
            state = f"{run} keeps its findings of {kept[run]}" if run in kept else f"{run} was left out"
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
        return kind(
            "\n".join(
                [*lines[:SHOWN], *more, "Any other run was built, and its models learnt without these."]
            )
        )


def _runs_by_folder(catalogue: Catalogue) -> dict[str, set[str]]:
    runs = defaultdict(set)
    for run in catalogue.runs:
        for tally in catalogue.files(run):
            runs[tally.file.rpartition("/")[0]].add(run)
    return runs
