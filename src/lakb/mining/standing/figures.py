"""The figures of each student that rules, reasons and profiles quote. Each is worked out only here."""

import polars as pl

from lakb.records import Run

FORTNIGHT = 14


def student_figures(run: Run, daily: pl.DataFrame, work: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each student, with `enrolled`, `withdrawn`, `outcome` and a column for each ontology term.

    Args:
        run: The run.
        daily: Its `daily_events`.
        work: Its `owed_work`, if it is live.
    """
    students = run.students.select("person", "enrolled", "withdrawn", "outcome")
    students = with_columns_of(with_columns_of(students, _totals(run, daily)), _scores(run))
    if len(daily):
        students = _with_presence(students, run, daily)
    return students if work is None else with_columns_of(students, _missed(run, work))


def with_columns_of(students: pl.DataFrame, figures: pl.DataFrame) -> pl.DataFrame:
    """The students in their order, each with their row of `figures`, if any."""
    return students.join(figures, on="person", how="left", maintain_order="left")


def daily_events(run: Run) -> pl.DataFrame:
    """Each student's events on each day that has any."""
    daily = run.events.lazy().group_by("person", "day").agg(pl.sum("count")).collect(engine="streaming")
    return run.by_students(daily).filter(pl.col("count") > 0)


def _totals(run: Run, daily: pl.DataFrame) -> pl.DataFrame:
    count, age = pl.col("count"), run.day - pl.col("day")
    totals = {"events": count.sum()}
    if run.live and len(daily):
        totals["recentEvents"] = (count * (age < FORTNIGHT)).sum()
        # Before the second fortnight is over, the first lies partly before the start.
        if run.day >= 2 * FORTNIGHT - 1:
            totals["earlierEvents"] = (count * (age // FORTNIGHT == 1)).sum()
    figures = daily.group_by("person").agg(**totals)
    return with_columns_of(run.students.select("person"), figures).fill_null(0)


def _scores(run: Run) -> pl.DataFrame:
    """Mean scores, without those for practice."""
    practice = run.assessments.filter(run.practice)
    marked = (
        run.submissions.drop_nulls("score")
        .join(practice, on="assessment", how="anti", maintain_order="left")
        .group_by("person")
    )
    return marked.agg(meanScore=pl.mean("score").round(1), **({"scores": pl.len()} if run.live else {}))


def _with_presence(students: pl.DataFrame, run: Run, daily: pl.DataFrame) -> pl.DataFrame:
    """When students were there. Submitting and posting count, since a log may not hold them."""
    days = pl.concat(table.select("person", "day") for table in (daily, run.submissions, run.posts))
    seen = days.drop_nulls().group_by("person").agg(activeDays=pl.n_unique("day"), last=pl.max("day"))
    last = pl.col("last")
    students = with_columns_of(students, seen).with_columns(
        pl.col("activeDays").fill_null(0), lastActive=pl.lit(run.start) + pl.duration(days=last)
    )
    if run.live:
        # Nobody is absent from days before they enrolled, or from days that the log does not cover.
        enrolled = (pl.col("enrolled") - run.start).dt.total_days()
        since = pl.max_horizontal(last, enrolled, daily["day"].min(), 0)
        students = students.with_columns(
            hasStarted=(last >= 0).fill_null(False), daysInactive=(run.day - since).clip(0)
        )
    return students.drop("last")


def _missed(run: Run, work: pl.DataFrame) -> pl.DataFrame:
    """Each student's record on expected work. The last deadline missed is stated only if it was their own."""
    expected = work.filter("expected").join(
        run.assessments.select("assessment", class_due="due"), on="assessment"
    )
    own, missed = pl.when(pl.col("due").ne_missing(pl.col("class_due"))), ~pl.col("done")
    return (
        expected.sort("due", "assessment")
        .group_by("person")
        .agg(
            expectedAssessments=pl.len(),
            missedAssessments=missed.sum(),
            lastMissed=pl.col("assessment").filter(missed).last(),
            ownDue=own.then("due").filter(missed).last(),
            daysPastOwnDue=own.then(run.day - pl.col("due_day")).filter(missed).last(),
        )
    )
