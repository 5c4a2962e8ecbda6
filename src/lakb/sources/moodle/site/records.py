"""Put a site's tables and its log together as records."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from lakb.sources.moodle import log_table
from lakb.sources.moodle.actions import WORK, LogSummary
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.site import coursework, grades, people
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.tables import PERSON, time
from lakb.sources.reader import Batch, Tally

LogParts = Callable[[list[str] | None], Iterable[tuple[pl.DataFrame, Tally]]]
"""Gives some or all of the log's columns in batches, each with the tally of its file. It is called twice."""


def course_records(outline: Outline) -> Iterator[Batch]:
    """What needs no users: the runs, their assessments, and their groups' deadlines and teams."""
    yield "runs", outline.runs
    yield "assessments", outline.assessments
    yield from coursework.group_tables(outline)


def user_records(outline: Outline, log_parts: LogParts, tally: Tally) -> Iterator[Batch]:
    """Everything about people. The rows of the tables other than the log are counted in `tally`."""
    enrolled, log = people.listed(outline), LogSummary(outline.site.zone)
    earlier = _earlier_cohorts(outline, enrolled, log_parts)
    runs = dict(outline.runs.select("courseid", "run").iter_rows())
    for rows, log_tally in log_parts(None):
        run = pl.col("courseid").replace_strict(runs, default=None, return_dtype=pl.String)
        dated = rows.with_columns(
            run=run, time=time("timecreated"), thread=pl.lit(None, pl.String)
        ).drop_nulls(["time", "userid"])
        log_tally.leave_out("with no time or no user", len(rows) - len(dated))
        actions = log_table.actions(dated, outline.modules, log_tally)
        own = actions["person"].count()
        actions = actions.join(earlier, on=WHO, how="left", maintain_order="left")
        events = log.add(actions.with_columns(pl.when(pl.col("earlier").is_null()).then("person")))
        log_tally.leave_out("not enrolled, and not seen since the course's start", own - len(events))
        log_tally.read += len(events)
        yield "events", events
    yield "resources", log.resources

    handed_in = coursework.submissions(outline, log.submissions)
    deleted = grades.deleted_grades(outline, enrolled)
    enrolments = people.table(outline, enrolled, log, handed_in, deleted)
    # Someone who was unenrolled without withdrawing, as after the course's end, keeps the grades that they had.
    kept = deleted.join(enrolments.drop_nulls("withdrawn"), on=WHO, how="anti")
    current = outline.site["grade_grades"]
    current = pl.concat([current, kept.select(current.columns)])
    graded = pl.concat([enrolled[WHO], kept[WHO].unique()])
    students = graded.join(enrolments.filter(role="student"), on=WHO, how="semi")
    marks, exempt = grades.marks(outline, current, graded), grades.exemptions(outline, current)
    deadlines = coursework.deadlines(outline, log.extensions).join(exempt, on=WORK, how="anti")
    # The log also has the submissions for modules that have since been deleted.
    assessments = outline.assessments.select("run", "assessment")
    tables = {
        "enrolments": [enrolments, grades.final_grades(outline, current, students, marks)],
        "submissions": [handed_in.join(assessments, on=["run", "assessment"], how="semi"), marks],
        "deadlines": [deadlines, exempt],
        "members": [people.members(outline)],
        "posts": [_posts(outline, tally)],
    }
    for table, frames in tables.items():
        rows = pl.concat(frames, how="diagonal").join(enrolments, on=WHO, how="semi")
        tally.read += len(rows)
        yield table, rows


def _earlier_cohorts(outline: Outline, enrolled: pl.DataFrame, log_parts: LogParts) -> pl.DataFrame:
    """Those who are no longer enrolled and were last seen before the start. A course that is reset keeps its log."""
    keys = ["courseid", "userid"]
    seen = [rows.group_by(keys).agg(pl.max("timecreated")) for rows, _ in log_parts([*keys, "timecreated"])]
    empty = pl.DataFrame(schema=dict.fromkeys([*keys, "timecreated"], pl.Int64))
    last = (
        pl.concat([empty, *seen]).group_by(keys).agg(pl.max("timecreated")).join(outline.runs, on="courseid")
    )
    before = last.filter(outline.site.day("timecreated") < pl.col("start")).select(
        "run", PERSON, earlier=True
    )
    return before.join(enrolled, on=WHO, how="anti")


def _posts(outline: Outline, tally: Tally) -> pl.DataFrame:
    threads = outline.in_runs(outline.site["forum_discussions"], "course").select("run", discussion="id")
    posts = outline.site["forum_posts"].join(threads, on="discussion")
    for reason, column in (("private", "privatereplyto"), ("deleted", "deleted")):
        kept = posts.filter(pl.col(column).fill_null(0) == 0)
        tally.leave_out(reason, len(posts) - len(kept))
        posts = kept
    return posts.select(
        "run",
        PERSON,
        thread="discussion",
        post="id",
        parent=pl.col("parent").replace(0, None),
        time=time("created"),
    )
