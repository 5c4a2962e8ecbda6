"""Marks, exemptions and final grades, from the gradebook's tables."""

import polars as pl

from lakb.sources.moodle import totals
from lakb.sources.moodle.actions import WORK
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.tables import DELETED, HISTORY, PERSON, time
from lakb.sources.moodle.site.weights import NATURAL


def deleted_grades(outline: Outline, enrolled: pl.DataFrame) -> pl.DataFrame:
    """The grades that people had when they were unenrolled, with their run and person, and that `day`.

    Moodle deletes those rows of `grade_grades`, and copies each to the history.
    """
    items = outline.in_runs(outline.site["grade_items"]).select("run", itemid="id")
    rows = outline.site[HISTORY].filter(action=DELETED).join(items, on="itemid")
    rows = rows.with_columns(PERSON, day=outline.site.day("timemodified"))
    rows = rows.join(enrolled, on=WHO, how="anti").filter(pl.col("day") == pl.max("day").over(WHO))
    return rows.sort("id").unique(["itemid", "userid"], keep="last", maintain_order=True)


def marks(outline: Outline, grades: pl.DataFrame, graded: pl.DataFrame) -> pl.DataFrame:
    """Rows of `submissions`: each mark, and each earlier one in the history, from the time that it was given.

    `grades` are the rows of `grade_grades` that stand, and `graded` are the people whom they cover.
    """
    current = _of_items(outline, grades).filter(pl.col("excluded") == 0).drop_nulls("score")
    history = _of_items(outline, outline.site[HISTORY].filter(pl.col("action") != DELETED)).drop_nulls(
        "score"
    )
    # A mark that a teacher took back is not the student's. Those of someone who withdrew are.
    history = pl.concat(
        [history.join(current, on=WORK, how="semi"), history.join(graded, on=WHO, how="anti")]
    )
    columns = [*WORK, "marked", "score"]
    rows = pl.concat([history.sort("marked", "id").select(columns), current.select(columns)])
    # The current mark comes last, although a regrade may leave it with an earlier time.
    rows = rows.with_columns(pl.col("marked").cum_max().forward_fill().over(WORK))
    return rows.filter(pl.col("score").ne_missing(pl.col("score").shift().over(WORK)))


def exemptions(outline: Outline, grades: pl.DataFrame) -> pl.DataFrame:
    """Rows of `deadlines` for the grades that a teacher excluded. `excluded` holds the time at which they did."""
    excluded = _of_items(outline, grades.filter(pl.col("excluded") > 0))
    return excluded.select(*WORK, excused=True, recorded=outline.site.day("excluded"))


def final_grades(
    outline: Outline, grades: pl.DataFrame, students: pl.DataFrame, marked: pl.DataFrame
) -> pl.DataFrame:
    """Rows of `enrolments` with the final grades of the `students`, given their `marks`."""
    given = pl.concat([marked.with_columns(excused=False), exemptions(outline, grades)], how="diagonal")
    given = given.unique(WORK, keep="last")
    covered = students.join(totals.coverage(students, outline.shares, given), on=WHO, how="left")
    rows = covered.join(_totals(outline, grades), on=WHO, how="left")
    rows = rows.with_columns(missing=pl.when("as_it_stands").then(0.0).otherwise("missing"))
    # A grade is final once the student's last mark is in, and those of half of the class.
    last = marked.group_by(WHO).agg(last=pl.max("marked"))
    rows = totals.final_grades(rows).join(last, on=WHO, how="left")
    final = pl.max_horizontal("last", pl.col("last").median().over("run"))
    return rows.select(*WHO, "grade", recorded=final.dt.convert_time_zone(outline.site.zone).dt.date())


def _of_items(outline: Outline, grades: pl.DataFrame) -> pl.DataFrame:
    items = outline.items.select("run", "assessment", "grademin", "grademax", itemid="id")
    score = _percent("grademin", "grademax").clip(0, 100).round(6)
    return grades.join(items, on="itemid").with_columns(PERSON, score=score, marked=time("timemodified"))


def _totals(outline: Outline, grades: pl.DataFrame) -> pl.DataFrame:
    """Moodle's own total as a `percent`. One that a teacher typed or gave a formula for is taken as it stands."""
    site = outline.site
    roots = site["grade_categories"].filter(pl.col("parent").is_null()).select("courseid", "aggregation")
    items = outline.in_runs(site["grade_items"].filter(itemtype="course")).join(roots, on="courseid")
    rows = grades.join(items, left_on="itemid", right_on="id")
    as_it_stands = (pl.col("overridden") > 0) | (pl.col("calculation").fill_null("") != "")
    own_maximum = (pl.col("aggregation") == NATURAL) & ~as_it_stands
    percent = (
        pl.when(own_maximum)
        .then(_percent("rawgrademin", "rawgrademax"))
        .otherwise(_percent("grademin", "grademax"))
    )
    return rows.select("run", PERSON, percent=percent, as_it_stands=as_it_stands)


def _percent(low: str, high: str) -> pl.Expr:
    span = pl.col(high) - pl.col(low)
    return pl.when(span > 0).then((pl.col("finalgrade") - pl.col(low)) * 100 / span)
