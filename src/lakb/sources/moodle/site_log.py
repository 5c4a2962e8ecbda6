"""Tell the courses apart in a site-wide log report that has no Course column."""

import html
import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from lakb.sources.moodle.descriptions import COURSE_ID, MODULE_ID, SUBJECT
from lakb.sources.moodle.log_layout import Layout
from lakb.sources.moodle.log_table import FRONT_PAGE, NO_COURSE
from lakb.sources.moodle.modules import PREFIX
from lakb.sources.table import Table

VIEWED = r"viewed the course with id '(\d+)'"
NOT_COURSES = [str(NO_COURSE), str(FRONT_PAGE)]
CLEAR_LEAD = 2
"""A module is placed in a course only if that has this many times the votes of the next."""


@dataclass(frozen=True)
class SiteCourses:
    """The courses in a site's log."""

    names: dict[str, str]
    """Each course's full name, by its id."""
    places: dict[str, str]
    """The id of the course of each module id, and of each context whose rows give no such id."""

    def runs(self, descriptions: pl.Series, contexts: pl.Series) -> pl.Series:
        """Each row's run, or null."""
        place = descriptions.str.extract(MODULE_ID).fill_null(contexts)
        course = descriptions.str.extract(COURSE_ID).fill_null(
            place.replace_strict(self.places, default=None)
        )
        return course.replace_strict(self.names, default=None, return_dtype=pl.String)


def may_be_site_wide(descriptions: pl.Series) -> bool:
    """Whether these rows of a log show a sign-in or two courses, as one course's log never does."""
    viewed = descriptions.filter(descriptions.str.contains("viewed the course with", literal=True))
    signed_in = descriptions.str.ends_with("has logged in.").any()
    return signed_in or viewed.str.extract(VIEWED).drop_nulls().n_unique() > 1


def site_courses(table: Table, at: Layout) -> SiteCourses | None:
    """Go through the whole log for its courses. None if it has no more than one.

    No row names both a module and its course. So each use of a module is a vote for the course in which
    that person was last seen.
    """
    if at.description is None or at.context is None or at.course is not None:
        return None
    titles: Counter[tuple[str, str]] = Counter()
    votes = []
    for cells in table.sheet.read(table.header, table.line, sorted([at.context, at.description])):
        text, context = (pl.col(str(position)).cast(pl.String) for position in (at.description, at.context))
        rows = cells.frame.select(
            context=context,
            who=text.str.extract(SUBJECT, 0),
            cmid=text.str.extract(MODULE_ID),
            course=text.str.extract(COURSE_ID).replace(NOT_COURSES, None),
            viewed=text.str.contains(VIEWED),
        )
        titles.update(rows.filter("viewed").select("course", "context").drop_nulls().iter_rows())
        votes.append(_votes(rows))
    contexts = {course: context for (course, context), _ in reversed(titles.most_common())}
    if len(contexts) < 2:
        return None
    names = {course: html.unescape(re.sub(PREFIX, "", context)) for course, context in contexts.items()}
    uses = Counter(names.values())
    own = {context: course for course, context in contexts.items() if uses[names[course]] == 1}
    names = {course: name if uses[name] == 1 else f"{name} ({course})" for course, name in names.items()}
    return SiteCourses(names, _winners(pl.concat(votes)) | own)


def _votes(rows: pl.DataFrame) -> pl.DataFrame:
    word = pl.col("context").str.extract(PREFIX)
    in_module = word.is_in(word.filter(pl.col("cmid").is_not_null()).unique().implode())
    # The newest row comes first.
    last_seen = pl.col("course").backward_fill().over("who")
    ballots = rows.drop_nulls("who").select(
        place=pl.coalesce("cmid", pl.when(in_module).then("context")), course=last_seen
    )
    return ballots.drop_nulls().group_by("place", "course").len("votes")


def _winners(votes: pl.DataFrame) -> dict[str, str]:
    totals = votes.group_by("place", "course").agg(pl.sum("votes")).sort("votes", descending=True)
    runner_up = pl.col("votes").slice(1, 1).sum()
    winners = totals.group_by("place").agg(
        pl.first("course"), clear=pl.first("votes") >= CLEAR_LEAD * runner_up
    )
    return dict(winners.filter("clear").select("place", "course").iter_rows())
