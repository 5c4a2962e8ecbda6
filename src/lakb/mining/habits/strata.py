"""Strata: the runs of one kind of course, graded or not, analysed together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np
import polars as pl

from lakb.mining.habits.space import active, is_active, points, varied
from lakb.mining.habits.tallies import ACTIVITIES
from lakb.mining.miner import Context, Institution
from lakb.records import Run
from lakb.records.findings import Findings, Result, Table

SHARED_BY = 0.8
"""A stratum is analysed on the classes that vary in runs with this share of its students."""


@dataclass(frozen=True)
class Stratum:
    id: str
    activities: list[str]
    students: list[pl.DataFrame]
    """The activity table of each run."""

    @cached_property
    def points(self) -> np.ndarray:
        """Standardised run by run, so that differences between courses do not pass for habits."""
        return np.vstack([points(active(students), self.activities) for students in self.students])


def stratum_of(run: Run) -> pl.DataFrame:
    graded = len(run.assessments) > 0 or run.students["grade"].is_not_null().any()
    return pl.DataFrame({"courseKind": run.kind or "", "isGraded": graded})


def mine_strata(
    miner: str, analyse: Callable[[Stratum, Context], list[Table]], institution: Institution, context: Context
) -> dict[str | None, Result]:
    """The tables that `analyse` gives for each stratum of two or more finished runs."""
    tables = []
    for (kind, graded), students in _members(institution):
        name = f"{miner}-{kind}-{'graded' if graded else 'ungraded'}"
        uses = {run: varied(frame) for run, frame in students.items()}
        weight = {a: sum(len(students[run]) for run in uses if a in uses[run]) for a in ACTIVITIES}
        everyone = sum(map(len, students.values()))
        shared = [a for a in ACTIVITIES if weight[a] >= SHARED_BY * everyone]
        runs = [run for run in uses if set(shared) <= set(uses[run])]
        if len(runs) < 2 or len(shared) < 2:
            continue
        stratum = Stratum(name, shared, [students[run] for run in runs])
        found = institution.remember(name, list(students), partial(analyse, stratum, context))
        if found:
            facts = {"id": name, "courseKind": kind or None, "isGraded": graded, "poolsRun": runs}
            size = sum(int(is_active(students[run]).sum()) for run in runs)
            tables.append(Table("Stratum", pl.DataFrame([facts]).with_columns(groupSize=size)))
            tables += [replace(t, rows=t.rows.with_columns(inStratum=pl.lit(name))) for t in found]
    return {None: Findings(tables)} if tables else {}


def _members(institution: Institution) -> Iterator[tuple[tuple[str, bool], dict[str, pl.DataFrame]]]:
    found = (institution.findings("habits", run.id) if not run.live else None for run in institution.runs)
    members = [
        (findings.handover["stratum"].row(0), run.id, findings.handover["students"])
        for run, findings in zip(institution.runs, found, strict=True)
        if findings
    ]
    for key, group in groupby(sorted(members, key=lambda member: member[:2]), key=lambda member: member[0]):
        yield key, {run: students for _, run, students in group}
