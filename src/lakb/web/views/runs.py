"""What many views say about a run: its summary, and what became of its miners."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.ontology.terms import LAKB, RDFS
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_warning
from lakb.web.views.rows import grouped, query_rows, weekly_counts


@dataclass(frozen=True)
class RunSummary:
    """A figure that the build did not compute is None."""

    id: str
    course: str
    students: int
    minimum_group: int
    """The fewest students that a group or a rule may describe."""
    live: bool
    course_day: int | None
    judged_on: date | None
    stale: str | None
    """A warning, if the records end well before the build's date."""
    outdated: bool
    """Whether the build is by a version of lakb that lacked terms which the pages read."""
    described_until: date | None
    start: date
    end: date | None
    pass_mark: float
    risk_of: str | None
    """The outcome whose risk was predicted, in words."""
    basis: str | None
    """What its ranking rests on."""
    median_risk: float | None
    median_score: float | None
    median_events: float | None
    passed_share: float | None
    withdrawn_share: float | None
    weekly_medians: list[int]

    @property
    def small(self) -> bool:
        """Whether the class is too small for three groups, so that its size is a likely reason for finding none."""
        return self.students < 3 * self.minimum_group


@dataclass(frozen=True)
class MinerStatus:
    miner: str
    status: str | None = None
    """`ran`, `skipped` or `failed`, or None if the miner was not part of the build."""
    details: str = ""
    """Its notes, or the reason why it did not run."""


@once_per_object
def run_summary(snapshot: Snapshot, run: str) -> RunSummary:
    """The dates and class-wide figures of the run with the id `run`."""
    values: dict[NamedNode, Any] = defaultdict(lambda: None)
    for quad in snapshot.store.quads_for_pattern(snapshot.run(run), None, None):
        values[quad.predicate] = value_of(quad.object)
    return RunSummary(
        id=run,
        course=values[LAKB.course],
        students=values[LAKB.students],
        minimum_group=snapshot.manifest["minimum_group"],
        live=values[LAKB.status] == LAKB.Live.value,
        course_day=values[LAKB.courseDay],
        judged_on=values[LAKB.judgedOn],
        stale=stale_warning(snapshot, snapshot.run(run)),
        outdated=snapshot.one(LAKB.InDiscussion, RDFS.label) is None,
        described_until=values[LAKB.describedUntil],
        start=values[LAKB.start],
        end=values[LAKB.end],
        pass_mark=values[LAKB.passMark],
        risk_of=values[LAKB.riskOf],
        basis=values[LAKB.rankingBasis] and snapshot.label(NamedNode(values[LAKB.rankingBasis])),
        median_risk=values[LAKB.medianRisk],
        median_score=values[LAKB.medianScore],
        median_events=values[LAKB.medianEvents],
        passed_share=values[LAKB.passedShare],
        withdrawn_share=values[LAKB.withdrawnShare],
        weekly_medians=weekly_counts(values[LAKB.weeklyMedians]),
    )


def miner_statuses(snapshot: Snapshot, run: str, *expected: str) -> dict[str, MinerStatus]:
    """By name, each miner that the build tried on the `run`, and each of the `expected` ones even if it did not."""
    statuses = {miner: MinerStatus(miner) for miner in expected}
    for miner, rows in grouped(query_rows(snapshot, "miners", run=run), "miner").items():
        details = " ".join(row["detail"] for row in rows if row["detail"])
        statuses[miner] = MinerStatus(miner, rows[0]["status"], details)
    return dict(sorted(statuses.items()))
