"""Standing: the plain figures that rules and profiles quote, and who is furthest behind the class."""

import numpy as np
import polars as pl

from lakb.mining.miner import Context, Miner
from lakb.mining.standing.figures import daily_events, student_figures, with_columns_of
from lakb.mining.standing.order import WEIGHTS, standing_ranks
from lakb.mining.standing.resources import resource_figures
from lakb.records import Run
from lakb.records.findings import Findings, Table

MOST_WEEKS = 260
FEWEST_COMMON = 2
"""One resource is too few for a statement on whether a student keeps up."""

PASSED = pl.col("outcome").is_in(["distinction", "pass"])
STAYING = pl.col("withdrawn").is_null() & pl.col("outcome").ne_missing("withdrawn")
MEDIANS = {
    "events": "medianEvents",
    "activeDays": "medianActiveDays",
    "meanScore": "medianScore",
    "daysInactive": "medianDaysInactive",
    "recentEvents": "medianRecentEvents",
    "earlierEvents": "medianEarlierEvents",
    "commonOpened": "medianCommonOpened",
}


def mine(run: Run, context: Context) -> Findings:
    daily, work = daily_events(run), run.owed_work if run.live else None
    logged = not daily.is_empty()
    students = student_figures(run, daily, work)
    tables = []
    if work is not None:
        students = with_columns_of(students, _order(run, work))
    elif logged:
        passed = run.students.select(PASSED).to_series()
        tables.append(Table("Resource", resource_figures(run, daily, passed, context.settings.minimum_group)))

    cohort = _cohort(students if logged else students.drop("events"), context.settings.minimum_group)
    if run.live and logged and 0 <= run.day < 7 * MOST_WEEKS:
        weekly, medians = _weekly(students, daily, weeks=run.day // 7 + 1)
        students = students.with_columns(weeklyEvents=weekly)
        cohort = cohort.with_columns(weeklyMedians=pl.lit(medians, pl.String))
    students = students.drop("enrolled", "withdrawn", "outcome", "commonResources", strict=False)
    return Findings(
        [Table("Enrolment", students), Table("CourseRun", cohort), *tables],
        notes=[] if logged else ["There are no students' events, so nobody is judged absent."],
    )


def _order(run: Run, work: pl.DataFrame) -> pl.DataFrame:
    """Each current student's place from the back of the class, and how far they have kept up with it."""
    standing = pl.sum_horizontal(weight * pl.col(name) for name, weight in WEIGHTS.items())
    return standing_ranks(run, work).select(
        "person",
        pl.when(pl.col("commonResources") >= FEWEST_COMMON).then(pl.col("commonOpened", "commonResources")),
        pl.when(pl.col("undatedLacking") > 0).then("undatedLacking"),
        pl.when(run.submissions["score"].count() == 0).then("meanPercentile"),
        behindRank=standing.round(9).rank("min"),
    )


def _cohort(students: pl.DataFrame, minimum_group: int) -> pl.DataFrame:
    """The medians among students who have not withdrawn, and the run's results."""
    figures = {
        median: pl.col(name).filter(STAYING).median().round(1)
        for name, median in MEDIANS.items()
        if name in students.columns
    }
    if "hasStarted" in students.columns:
        figures["startedShare"] = pl.col("hasStarted").filter(STAYING).mean().round(3)
    if "behindRank" in students.columns:
        figures |= {"commonResources": pl.max("commonResources"), "currentStudents": pl.count("behindRank")}
    if students["outcome"].count() >= minimum_group:
        figures["passedShare"] = PASSED.mean().round(3)
    return students.select(**figures, withdrawnShare=(~STAYING).mean().round(3))


def _weekly(students: pl.DataFrame, daily: pl.DataFrame, weeks: int) -> tuple[pl.Series, str | None]:
    """Each student's events by week, and the weekly medians of those who have not withdrawn, as text."""
    cells = daily.filter(pl.col("day") >= 0).join(students.select("person").with_row_index(), on="person")
    counts = np.zeros((len(students), weeks), dtype=np.int64)
    np.add.at(counts, (cells["index"].to_numpy(), cells["day"].to_numpy() // 7), cells["count"].to_numpy())
    staying = counts[students.select(STAYING).to_series().to_numpy()]
    medians = " ".join(f"{median:.0f}" for median in np.median(staying, axis=0)) if len(staying) else None
    return pl.Series(counts).cast(pl.List(pl.String)).list.join(" "), medians


MINER = Miner("standing", "activity, scores and missed work, beside the run's medians", mine)
