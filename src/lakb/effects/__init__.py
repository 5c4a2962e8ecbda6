"""Whether contact helped, as pure functions of plain tables. See docs/effect.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.effects import comparisons
from lakb.effects.comparisons import LIKE_WITH_LIKE, LOTTERY, History, first_contacts
from lakb.effects.estimator import FEWEST_STUDENTS, Estimate, Sample, estimate_effect
from lakb.effects.outcomes import OUTCOMES, STUDENT, Outcomes, with_outcomes

COVARIATES = (
    pl.col("rank") / pl.col("size"),
    pl.col("place"),
    pl.col("risk"),
    pl.col("recent_events").log1p(),
    pl.col("days_away").log1p(),
    pl.col("missed_last"),
)


@dataclass(frozen=True)
class Effect:
    run: str | None
    """None for all runs together."""
    design: str
    outcome: str
    kind: str | None
    """The IRI of a kind of action, or None for any contact."""
    found: Estimate


def comparison_rows(history: History, outcomes: Outcomes, design: str) -> pl.DataFrame:
    """The rows that a design compares, with their outcomes.

    Args:
        history: The rankings, contacts and draws.
        outcomes: Those of the same runs.
        design: `LOTTERY` or `LIKE_WITH_LIKE`.
    """
    compare = comparisons.lottery if design == LOTTERY else comparisons.like_with_like
    rows = compare(history, first_contacts(history.contacts))
    # The order is fixed so that the same tables give the same figures, to the last digit.
    return with_outcomes(rows, outcomes).sort("run", "stratum", "student")


def sample_of(rows: pl.DataFrame, outcome: str) -> Sample:
    """The estimator's arrays for one `outcome`, from a design's `rows`."""
    covariates = (each.cast(pl.Float64).fill_null(0).alias(str(n)) for n, each in enumerate(COVARIATES))
    return Sample(
        rows["stratum"].to_numpy(),
        rows["student"].rank("dense").to_numpy(),
        rows["assigned"].to_numpy(),
        rows[f"{outcome}_exposure"].cast(pl.Float64).to_numpy(),
        rows[outcome].cast(pl.Float64).to_numpy(),
        rows.select(covariates).to_numpy(),
    )


def effects(history: History, outcomes: Outcomes, fewest: int = FEWEST_STUDENTS) -> Iterator[Effect]:
    """Each design's effect on each outcome: in all runs and in each, and by kind of action where that gives a figure.

    Args:
        history: The rankings, contacts and draws.
        outcomes: Those of the same runs.
        fewest: The fewest students on each side for which a figure is given.
    """
    for design in (LOTTERY, LIKE_WITH_LIKE):
        rows = comparison_rows(history, outcomes, design)
        if rows.is_empty():
            continue
        kinds = rows.filter("assigned")["kinds"].explode().drop_nulls().unique().sort()
        of_kind = {kind: rows["kinds"].list.contains(kind).to_numpy() for kind in kinds}
        runs = rows.with_row_index().group_by("run", maintain_order=True).agg("index")
        scopes = [(None, np.arange(len(rows))), *((run, np.array(index)) for run, index in runs.iter_rows())]
        for outcome in OUTCOMES:
            sample = sample_of(rows, outcome)
            for run, index in scopes:
                whole = estimate_effect(part := sample.where(index), design == LOTTERY, fewest)
                yield Effect(run, design, outcome, None, whole)
                for kind, chosen in of_kind.items() if whole.reason is None and len(kinds) > 1 else ():
                    found = estimate_effect(part.where(chosen[index]), design == LOTTERY, fewest)
                    if found.reason is None:
                        yield Effect(run, design, outcome, kind, found)


def uptake(history: History) -> pl.DataFrame:
    """How many were `suggested`, and of those `tried` and `reached`; the median `days_to_try` and `days_to_reach`;
    and how many were `tried_unprompted`, before any worklist had them. A row for each `run`, and one with null for all.

    Args:
        history: The listings and contacts.
    """
    students = history.listings.join(first_contacts(history.contacts), on=STUDENT, how="full", coalesce=True)
    unprompted = pl.col("tried_on").is_not_null() & (pl.col("tried_on") < pl.col("listed_on")).fill_null(True)
    waits = {
        name: pl.when(~unprompted).then((pl.col(f"{name}_on") - pl.col("listed_on")).dt.total_days())
        for name in ("tried", "reached")
    }
    figures = {
        "suggested": (~unprompted).sum(),
        **{name: wait.count() for name, wait in waits.items()},
        "days_to_try": waits["tried"].median(),
        "days_to_reach": waits["reached"].median(),
        "tried_unprompted": unprompted.sum(),
    }
    by_run = students.group_by("run").agg(**figures).sort("run")
    return pl.concat([students.select(run=pl.lit(None, pl.String), **figures), by_run])
