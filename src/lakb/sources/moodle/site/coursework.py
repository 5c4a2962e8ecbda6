"""Submissions, deadlines and teams, from the tables of assignments and quizzes."""

from collections.abc import Iterator

import polars as pl

from lakb.sources.moodle.actions import WORK
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.tables import PERSON, time
from lakb.sources.reader import Batch


def submissions(outline: Outline, logged: pl.DataFrame) -> pl.DataFrame:
    """The `logged` submissions, which have every attempt's time, and those of the tables that the log lacks.

    Moodle copies a team's submission to each member, so there only the log says who handed it in.
    """
    site = outline.site
    assignments = _handed_in(outline).filter(pl.col("userid") > 0)
    attempts = site["quiz_attempts"].filter(
        pl.col("state").is_in(["finished", "submitted"]), pl.col("preview") == 0
    )
    own = pl.concat(
        [
            assignments.filter(~pl.col("by_team")).select("run", PERSON, "assessment", submitted="time"),
            outline.of_module(attempts, "quiz", "quiz").select(
                "run", PERSON, "assessment", submitted=time("timefinish")
            ),
        ]
    )
    by_team = assignments.filter("by_team").select("run", PERSON, "assessment", team_submitted="time")
    unlogged = own.drop_nulls().join(
        logged.filter(pl.col("attempts").is_null().all().over(WORK)), on=WORK, how="anti"
    )
    return pl.concat([logged, unlogged, by_team], how="diagonal")


def deadlines(outline: Outline, granted: pl.DataFrame) -> pl.DataFrame:
    """Each person's extension, or else their override. `granted` has the days on which the log shows them."""
    site = outline.site
    extensions = outline.of_module(
        site["assign_user_flags"].filter(pl.col("extensionduedate") > 0), "assign", "assignment"
    )
    extensions = extensions.filter("shown").select(
        "run", PERSON, "assessment", due=site.day("extensionduedate"), excused=False
    )
    overrides = _overrides(outline).drop_nulls("userid").select("run", PERSON, "assessment", "due", "excused")
    return pl.concat([extensions, overrides]).unique(WORK, keep="first").join(granted, on=WORK, how="left")


def group_tables(outline: Outline) -> Iterator[Batch]:
    """The groups' deadlines and submissions, which `combine` gives to their members."""
    groups = outline.site["groups"].select(groupid="id", group="name")
    overrides = _overrides(outline).join(groups, on="groupid")
    yield "group_deadlines", overrides.select("run", "assessment", "group", "due", "excused", "precedence")
    teams = pl.concat(
        [
            _handed_in(outline).filter(userid=0).select("run", "assessment", "groupid", "time"),
            outline.of_module(outline.site["team_groups"], "assign", "assignment").select(
                "run", "assessment", "groupid"
            ),
        ],
        how="diagonal",
    )
    yield "teams", teams.join(groups, on="groupid").drop("groupid")


def _handed_in(outline: Outline) -> pl.DataFrame:
    by_team = outline.site["assign"].select(assignment="id", by_team=pl.col("teamsubmission") == 1)
    rows = outline.site["assign_submission"].filter(status="submitted").join(by_team, on="assignment")
    return outline.of_module(rows, "assign", "assignment").with_columns(time=time("timemodified"))


def _overrides(outline: Outline) -> pl.DataFrame:
    """The overrides that change a due date. One that turns it off leaves the work never overdue.

    Of a student's groups, an assignment follows the first in order, and a quiz the one that closes last.
    """
    site, close = outline.site, pl.col("timeclose")
    assign = outline.of_module(site["assign_overrides"], "assign", "assignid").with_columns(
        seconds="duedate", precedence="sortorder"
    )
    quiz = outline.of_module(site["quiz_overrides"], "quiz", "quiz").with_columns(
        seconds=close, precedence=pl.when(close > 0).then(-close)
    )
    rows = pl.concat([assign, quiz], how="diagonal").filter("shown").drop_nulls("seconds")
    return rows.with_columns(due=site.day("seconds"), excused=pl.col("seconds") == 0)
