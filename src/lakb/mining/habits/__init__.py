"""The activity table, on which `styles`, `clusters` and `decisions` build."""

import numpy as np
import polars as pl

from lakb.mining.habits.levels import GRADE_BAND, GRADE_BANDS, habit_names, levels, limits
from lakb.mining.habits.strata import stratum_of
from lakb.mining.habits.tallies import (
    ACTIVITIES,
    counts_of,
    in_use,
    normalised,
    population,
    totals,
    weekly_tallies,
)
from lakb.mining.miner import EVENTS, Context, Miner, UnsupportedError
from lakb.mining.weeks import WHOLE_WEEK, described_until
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section


class Options(Section):
    counts: bool = False
    """Also write each student's count and normalised activity, at six triples for each class."""


def mine(run: Run, context: Context) -> Findings:
    people = population(run)
    if len(people) < context.settings.minimum_group:
        raise UnsupportedError(
            f"It takes {context.settings.minimum_group} students to compare their activity, "
            f"and there are {len(people)}."
        )
    by_word = run.events.group_by("activity").agg(pl.sum("count")).with_columns(of=context.activity_class())
    unclassed = by_word.filter(~pl.col("of").is_in(ACTIVITIES).fill_null(False))
    if len(unclassed) == len(by_word):
        raise UnsupportedError(f"No event belongs to an activity class. {_advice(unclassed)}")

    weekly = weekly_tallies(run, people, context)
    students = totals(people, weekly)
    if not in_use(students):
        raise UnsupportedError("Too few students have been active. Build again when more have.")
    offered = {*run.resources.select(context.activity_class()).to_series(), *by_word["of"], *in_use(students)}
    tables = [_habits(students), _use(students, [name for name in ACTIVITIES if name in offered])]
    tables += [_used_by_few(students), described_until(run)]
    classed = 1 - float(unclassed["count"].sum()) / max(float(by_word["count"].sum()), 1)
    return Findings(
        tables=[*tables, _counts(students)] if context.options.counts else tables,
        measures={"share_of_events_classed": round(classed, 4), "activity_classes": len(in_use(students))},
        notes=[f"{1 - classed:.0%} of events are left out. {_advice(unclassed)}"] if classed < 0.9 else [],
        handover={"students": students, "weekly": weekly, "stratum": stratum_of(run)},
    )


def activity_table(context: Context) -> pl.DataFrame:
    """For a miner that comes after this one: the run's students, with their results and tallies."""
    if "habits" not in context.earlier:
        raise UnsupportedError("There is no activity table. See why `habits` was skipped.")
    return context.earlier["habits"].handover["students"]


def _habits(students: pl.DataFrame) -> Table:
    names = [pl.Series(column.name, habit_names(column.name)).gather(column) for column in levels(students)]
    rows = students.hstack([column.alias(f"habit {column.name}") for column in names]).select(
        "person",
        gradeBand=pl.lit(pl.Series(GRADE_BANDS)).gather(GRADE_BAND),
        habit=pl.concat_list(f"habit {column.name}" for column in names).list.drop_nulls(),
    )
    return Table("Enrolment", rows)


def _use(students: pl.DataFrame, activities: list[str]) -> Table:
    """How much the run's students use each class that it offers, and where the levels begin."""
    counts = counts_of(students, activities)
    rare, occasional, frequent = np.transpose([limits(column) for column in counts.T])
    columns = {
        "id": activities,
        "activityClass": activities,
        "groupSize": [len(students)] * len(activities),
        "shareUsing": (counts > 0).mean(axis=0).round(4),
        "meanCount": counts.mean(axis=0).round(2),
        "rareBelow": rare,
        "occasionalBelow": occasional,
        "frequentAbove": frequent,
    }
    return Table("ActivityUse", pl.DataFrame(columns))


def _used_by_few(students: pl.DataFrame) -> Table:
    few = [
        name for name in in_use(students) if 2 * np.count_nonzero(students[name].to_numpy()) < len(students)
    ]
    return Table("CourseRun", pl.DataFrame({"usedByFew": [few]}, schema={"usedByFew": pl.List(pl.String)}))


def _counts(students: pl.DataFrame) -> Table:
    rows = pl.concat(
        students.select(
            "person",
            id=pl.lit(name),
            activityClass=pl.lit(name),
            activityCount=name,
            normalisedActivity=normalised(students[name].to_numpy()).round(2),
        )
        for name in in_use(students)
    )
    return Table("ActivityTally", rows)


def _advice(unclassed: pl.DataFrame) -> str:
    words = unclassed.drop_nulls("activity").sort("count", "activity", descending=[True, False])["activity"]
    if words.is_empty():
        return "Give the events, or their resources, an `activity` column."
    return (
        f"Give classes to words such as {', '.join(map(repr, words.head(5)))} "
        "with lakb:activityWord, in a Turtle file passed to --rules."
    )


MINER = Miner(
    name="habits",
    summary="Each student's level of use of ten activity classes, and usual time of day",
    mine=mine,
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    reads=["activityWord"],
    weekly=True,
)
