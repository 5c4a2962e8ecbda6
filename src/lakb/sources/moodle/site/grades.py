"""Marks, exemptions and final grades, from the gradebook's tables."""

import polars as pl

from lakb.sources.moodle import totals
from lakb.sources.moodle.actions import WORK
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.tables import HISTORY, PERSON, time
from lakb.sources.moodle.site.weights import NATURAL

DELETED = 3
"""The `action` in the history when a grade was deleted, as it is when its owner is unenrolled."""


def marks(outline: Outline, enrolled: pl.DataFrame) -> pl.DataFrame:
    """Rows of `submissions`: each mark, and each earlier one in the history, from the time that it was given."""
    current = (
        _of_items(outline, outline.site["grade_grades"]).filter(pl.col("excluded") == 0).drop_nulls("score")
    )
    history = _of_items(outline, outline.site[HISTORY].filter(pl.col("action") != DELETED)).drop_nulls(
        "score"
    )
    # A mark that a teacher took back is not the student's. Those of someone who was unenrolled are.
    history = pl.concat(
        [history.join(current, on=WORK, how="semi"), history.join(enrolled, on=WHO, how="anti")]
    )
    columns = [*WORK, "marked", "score"]
    rows = pl.concat([history.sort("marked", "id").select(columns), current.select(columns)])
    # The current mark comes last, although a regrade may leave it with an earlier time.
    rows = rows.with_columns(pl.col("marked").cum_max().forward_fill().over(WORK))
    return rows.filter(pl.col("score").ne_missing(pl.col("score").shift().over(WORK)))


def exemptions(outline: Outline) -> pl.DataFrame:
    """Rows of `deadlines` for the grades that a teacher excluded. `excluded` holds the time at which they did."""
    excluded = _of_items(outline, outline.site["grade_grades"].filter(pl.col("excluded") > 0))
    return excluded.select(*WORK, excused=True, recorded=outline.site.day("excluded"))


def final_grades(outline: Outline, students: pl.DataFrame, marked: pl.DataFrame) -> pl.DataFrame:
    """Rows of `enrolments` with the final grades of the enrolled `students`, given their `marks`."""
    given = pl.concat([marked.with_columns(excused=False), exemptions(outline)], how="diagonal")
    given = given.unique(WORK, keep="last")
    covered = students.join(totals.coverage(students, outline.shares, given), on=WHO, how="left")
    rows = covered.join(_totals(outline), on=WHO, how="left")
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


def _totals(outline: Outline) -> pl.DataFrame:
    """Moodle's own total as a `percent`. One that a teacher typed or gave a formula for is taken as it stands."""
    site = outline.site
    roots = site["grade_categories"].filter(pl.col("parent").is_null()).select("courseid", "aggregation")
    items = outline.in_runs(site["grade_items"].filter(itemtype="course")).join(roots, on="courseid")
    rows = site["grade_grades"].join(items, left_on="itemid", right_on="id")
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
