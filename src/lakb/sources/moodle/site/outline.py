"""How courses are set up: their dates, modules, assessments and grade items. None of it is about a person."""

import html
import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import polars as pl

from lakb.sources.moodle import totals
from lakb.sources.moodle.modules import marked_by, module_name
from lakb.sources.moodle.site import weights
from lakb.sources.moodle.site.tables import Site
from lakb.sources.table.times import each_distinct

VALUE, SCALE = 1, 2
"""The values of `gradetype` for items that have marks."""
DEFAULT_LENGTH = 365
"""Moodle proposes an end this many days after the start, so such an end says nothing."""


class Range(NamedTuple):
    """The marks that an item can have."""

    low: float
    high: float | None
    scale: tuple[str, ...] = ()
    """A scale's words, from worst to best."""


@dataclass(frozen=True)
class Outline:
    """The set-up of a site's courses. Each course's run is its `shortname`.

    The properties from `end` on are for the outline of one course, as a backup gives it to the downloads.
    """

    site: Site

    @cached_property
    def runs(self) -> pl.DataFrame:
        """Rows of `runs`, with the `courseid`."""
        start, end = self.site.day("startdate"), self.site.day("enddate")
        length = (end - start).dt.total_days()
        low, high, needed = pl.col("grademin"), pl.col("grademax"), pl.col("gradepass")
        pass_mark = pl.when(needed > low, needed <= high).then((needed - low) * 100 / (high - low))
        pass_marks = (
            self.site["grade_items"]
            .filter(itemtype="course")
            .select("courseid", pass_mark=pass_mark.round(2))
        )
        return (
            self.site["course"]
            .select(
                courseid="id",
                run="shortname",
                course=_plain(self.site["course"]["fullname"]),
                start=start,
                end=pl.when(((length > 0) & ((length - DEFAULT_LENGTH).abs() > 1)).fill_null(True)).then(end),
            )
            .join(pass_marks.unique("courseid"), on="courseid", how="left")
        )

    def in_runs(self, rows: pl.DataFrame, course: str = "courseid") -> pl.DataFrame:
        """The rows that are of one of the courses, with its `run`."""
        return rows.join(self.runs.select(pl.col("courseid").alias(course), "run"), on=course)

    @cached_property
    def course_modules(self) -> pl.DataFrame:
        """Each module's run, `cmid`, `folder`, `instance`, `activity`, `title` and whether it is `shown`."""
        site = self.site
        rows = (
            self.in_runs(site["course_modules"], "course")
            .join(site["modules"].select(module="id", folder="name"), on="module")
            .join(site["module_names"], on="id", how="left")
            .with_columns(
                cmid="id", shown=(pl.col("visible") != 0) & pl.col("deletioninprogress").ne_missing(1)
            )
        )
        places = (
            site["grade_items"].filter(itemtype="mod").group_by(folder="itemmodule", instance="iteminstance")
        )
        rows = rows.join(places.agg(pl.min("sortorder")), on=["folder", "instance"], how="left")
        rows = rows.sort("sortorder", "cmid", nulls_last=True)
        kind = each_distinct(
            rows["folder"], lambda words: pl.Series(map(module_name, words), dtype=pl.String)
        )
        title = pl.coalesce(
            pl.concat_str(kind, _plain(rows["name"]), separator=": "),
            pl.concat_str(kind, "cmid", separator=" "),
        )
        news = (pl.col("folder") == "forum") & pl.col("instance").is_in(
            site["forum"].filter(type="news")["id"].implode()
        )
        rows = rows.with_columns(
            title=title, kind=kind, activity=pl.when(news).then(pl.lit("Announcements")).otherwise(kind)
        )
        is_work = pl.col("folder").is_in(["assign", "quiz"]) | pl.col("sortorder").is_not_null()
        return rows.with_columns(title=pl.when(is_work).then(_numbered("title")).otherwise("title"))

    @property
    def modules(self) -> pl.DataFrame:
        """As `log_table.MODULES`."""
        return self.course_modules.select("cmid", "title", "activity")

    def of_module(self, rows: pl.DataFrame, folder: str, instance: str) -> pl.DataFrame:
        """The rows whose column `instance` is the id of one of these modules, with its run and `assessment`."""
        modules = self.course_modules.filter(folder=folder)
        return rows.join(
            modules.select("run", "shown", pl.col("instance").alias(instance), assessment="title"),
            on=instance,
        )

    @cached_property
    def items(self) -> pl.DataFrame:
        """The grade items that have marks, with their run and `assessment`, and how they count."""
        items = self.in_runs(self.site["grade_items"]).filter(
            pl.col("itemtype").is_in(["mod", "manual"]), pl.col("gradetype").is_in([VALUE, SCALE])
        )
        modules = self.course_modules.select("kind", "title", itemmodule="folder", iteminstance="instance")
        items = items.join(modules, on=["itemmodule", "iteminstance"], how="left").sort("sortorder", "id")
        # Other modules may have several items, each with a name of its own.
        own_name = pl.concat_str("kind", _plain(items["itemname"]), separator=": ", ignore_nulls=True)
        is_module = pl.col("itemmodule").is_in(["assign", "quiz"]) & (pl.col("itemnumber") == 0)
        items = items.with_columns(assessment=pl.coalesce(pl.when(is_module).then("title"), own_name))
        shares = weights.shares(self.site["grade_categories"], self.site["grade_items"])
        return items.with_columns(_numbered("assessment")).join(shares, on="id", how="left")

    @property
    def assessments(self) -> pl.DataFrame:
        """Every assignment, quiz and grade item. Work that students cannot see is not due."""
        due = pl.concat(
            self.of_module(self.site[folder], folder, "id").select(
                "run", "assessment", due=pl.when("shown").then(self.site.day(column))
            )
            for folder, column in (("assign", "duedate"), ("quiz", "timeclose"))
        )
        weight = self.items.select("run", "assessment", weight=(100 * pl.col("share")).round(4))
        rows = due.join(weight, on=["run", "assessment"], how="full", coalesce=True)
        return rows.with_columns(title="assessment", kind=marked_by(pl.col("assessment")))

    @property
    def end(self) -> date | None:
        return self.runs["end"].first()  # type: ignore[return-value]

    @property
    def has_users(self) -> bool:
        return len(self.site["user"]) > 0

    @property
    def titles(self) -> dict[str, str]:
        """Each module's title, by its id."""
        return dict(self.modules.select(pl.col("cmid").cast(pl.String), "title").iter_rows())

    @property
    def groups(self) -> dict[str, str]:
        """Each group's name, by its id."""
        return dict(self.site["groups"].select(pl.col("id").cast(pl.String), "name").drop_nulls().iter_rows())

    @property
    def ranges(self) -> dict[str, Range]:
        """Each assessment's possible marks."""
        scales = dict(self.site["scale"].drop_nulls().iter_rows())
        rows = self.items.select(
            "assessment", "grademin", "grademax", pl.when(gradetype=SCALE).then("scaleid")
        )
        return {
            assessment: Range(
                low or 0, high, tuple(map(str.strip, scales[scale].split(","))) if scale in scales else ()
            )
            for assessment, low, high, scale in rows.iter_rows()
        }

    @property
    def total(self) -> Range | None:
        """The course total's possible marks."""
        rows = self.site["grade_items"].filter(itemtype="course", gradetype=VALUE)
        return next((Range(low or 0, high) for low, high in rows["grademin", "grademax"].iter_rows()), None)

    @property
    def total_is_sum(self) -> bool:
        """Whether each student's total is out of the maxima of the items for which they have a mark."""
        return (
            self.site["grade_categories"].filter(pl.col("parent").is_null())["aggregation"].first()
            == weights.NATURAL
        )

    @property
    def shares(self) -> pl.DataFrame:
        """As `totals.ITEMS`."""
        return self.items.select(totals.ITEMS.names()).drop_nulls("share")


def _plain(names: pl.Series) -> pl.Series:
    """Names as Moodle shows them, without HTML."""

    def shown(name: str) -> str:
        return html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", name)).strip()

    return each_distinct(names, lambda distinct: pl.Series(map(shown, distinct), dtype=pl.String))


def _numbered(column: str) -> pl.Expr:
    """Later twins in a run get ` #2` and so on, as they do when a gradebook is read."""
    number = pl.int_range(1, pl.len() + 1).over("run", column)
    return pl.when(number > 1).then(pl.format("{} #{}", column, number)).otherwise(column).alias(column)
