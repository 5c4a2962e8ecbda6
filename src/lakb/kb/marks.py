"""Coursework as tables for the writer: each assessment's figures and, in a live run, each student's marks."""

import polars as pl

from lakb.records import Run
from lakb.records.coursework import WORK
from lakb.records.findings import Table

DONE, SCORE = pl.col("done"), pl.col("score")


def mark_tables(run: Run) -> list[Table]:
    if run.assessments.is_empty():
        return []
    work = _work(run)
    if not run.live:
        return [Table("Assessment", _figures(run, work).collect(engine="in-memory"), adds=True)]
    graded = _graded_in_order(run, work)
    first = graded.filter(place=0).select(firstAssessment="assessment").head(1)
    frames = pl.collect_all([_figures(run, work), _marks(work), _trends(graded), first], engine="in-memory")
    classes = ("Assessment", "Mark", "Enrolment", "CourseRun")
    return [Table(of, rows, adds=of != "Mark") for of, rows in zip(classes, frames, strict=True)]


def _work(run: Run) -> pl.LazyFrame:
    """`Run.owed_work`, with each submission's day and score, and what is known of the student and the assessment."""
    handed_in = pl.min_horizontal("submitted", "team_submitted").dt.date()
    staying = pl.col("withdrawn").is_null() & pl.col("outcome").ne_missing("withdrawn")
    assessments = run.assessments.with_columns(practice=run.practice).lazy()
    return (
        run.owed_work.lazy()
        .join(run.submissions.lazy().select(*WORK, "score", handed_in=handed_in), on=WORK, how="left")
        .join(run.due_dates.lazy().select(*WORK, "excused"), on=WORK)
        .join(run.students.lazy().select("person", staying=staying), on="person")
        .join(assessments.select("assessment", "practice", class_due="due"), on="assessment")
        .sort(WORK)
    )


def _figures(run: Run, work: pl.LazyFrame) -> pl.LazyFrame:
    """Until somebody owes the work, its share handed in is of the students who remain and are not excused.

    A finished run's work that nobody has on record, such as an exam that was marked elsewhere, has no share.
    """
    counted = (
        pl.when(pl.col("owed").any().over("assessment"))
        .then("owed")
        .otherwise(pl.col("staying") & ~pl.col("excused"))
    )
    overdue = (pl.lit(run.today) - pl.first("class_due")).dt.total_days()
    return (
        work.with_columns(counted=counted)
        .group_by(id="assessment")
        .agg(
            groupSize=pl.when(pl.col("counted").any()).then(pl.sum("counted")),
            submittedShare=pl.when(DONE.any() | run.live).then(DONE.filter("counted").mean().round(3)),
            daysPastDue=pl.when(run.live, pl.col("owed").any(), overdue > 0).then(overdue),
            scoredStudents=SCORE.count(),
            classMean=SCORE.mean().round(1),
            classMedian=SCORE.median().round(1),
            passShare=(SCORE >= run.pass_mark).mean().round(3),
        )
    )


def _marks(work: pl.LazyFrame) -> pl.LazyFrame:
    """A row wherever there is something to say. Work that nobody has done may never have been recorded."""
    lateness = (pl.col("handed_in") - pl.col("due")).dt.total_days()
    late = (lateness > 0) & ~pl.col("excused") & pl.col("owed")
    lacking = (pl.col("owed") & DONE.any().over("assessment")) | (pl.col("customary") & pl.col("staying"))
    statuses = {
        "SubmittedLate": late,
        "Submitted": DONE,
        "Excused": pl.col("excused"),
        "Extended": pl.col("waived") & pl.col("staying"),
        "Missed": pl.col("expected"),
        "NotSubmitted": lacking,
    }
    return work.select(
        "person",
        "score",
        "assessment",
        id="assessment",
        workStatus=pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in statuses.items()),
        submittedOn="handed_in",
        daysLate=pl.when(late).then(lateness),
        personalDue=pl.when(pl.col("due").ne_missing(pl.col("class_due"))).then("due"),
    ).drop_nulls("workStatus")


def _graded_in_order(run: Run, work: pl.LazyFrame) -> pl.LazyFrame:
    """The work that counts for the grade, with its `place` in the run from 0.

    The order is by deadline, or else by when the class handed it in. Work with neither has no known place.
    """
    usual = pl.median("handed_in").over("assessment").dt.date()
    moment = pl.struct(
        when=pl.coalesce("class_due", usual), usual=usual.fill_null(run.today), id="assessment"
    )
    return work.filter(~pl.col("practice"), pl.coalesce("class_due", usual).is_not_null()).with_columns(
        place=moment.rank("dense") - 1
    )


def _trends(graded: pl.LazyFrame) -> pl.LazyFrame:
    """Each student's score on the run's first assessment, and how their latest score differs from the one before."""
    assessment, several = pl.col("assessment"), pl.len() > 1
    return (
        graded.filter(SCORE.is_not_null(), ~pl.col("excused"))
        # Reasons quote these figures. Rounding down keeps a fail below the pass mark.
        .with_columns((SCORE * 10).round(6).floor() / 10)
        .sort("place")
        .group_by("person")
        .agg(
            firstScore=SCORE.filter(place=0).first(),
            latestScore=SCORE.last(),
            latestAssessment=assessment.last(),
            previousAssessment=pl.when(several).then(assessment.shift().last()),
            scoreChange=SCORE.diff().last(),
        )
    )
