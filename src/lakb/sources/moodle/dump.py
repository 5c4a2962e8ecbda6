"""A dump of the log table, `logstore_standard_log`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle import actions, log_table
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.log_table import FRONT_PAGE, MODULE_LEVEL, NO_COURSE, LoggedCourse
from lakb.sources.moodle.modules import module_name
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Rows, Table, find_table
from lakb.sources.table.times import each_distinct

NAME = "log table"
REQUIRED = ("eventname", "userid", "timecreated")
IDS = (
    "courseid",
    "contextinstanceid",
    "contextlevel",
    "objectid",
    "relateduserid",
    "realuserid",
    "anonymous",
)
OPTIONAL = (*IDS, "origin", "other")


@dataclass(frozen=True)
class _Contents:
    """What a first pass over the whole dump shows."""

    courses: list[LoggedCourse]
    modules: pl.DataFrame


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    def is_header(cells: set[str]) -> bool:
        return {"eventname", "userid"} <= cells and not cells.isdisjoint(("timecreated", "contextinstanceid"))

    return find_table(file, settings, lambda cells: is_header(cells) and "eventcontext" not in cells)


def course(table: Table) -> tuple[str | None, None]:
    """The id of the commonest course in the first rows. A dump has no titles."""
    at, others = table.find("courseid"), (str(NO_COURSE), str(FRONT_PAGE))
    ids = Counter(row[at] for row in table.sample if at is not None and row[at] not in others)
    return max(ids, key=ids.__getitem__, default=None), None


def all_courses(table: Table) -> list[LoggedCourse]:
    """The dump's courses, each with its id as its run. This reads the whole file."""
    return _contents(table).courses


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    at = {name: table.column(name) for name in REQUIRED} | {name: table.find(name) for name in OPTIONAL}
    contents = _contents(table)
    runs = {int(one.id): one.run if len(contents.courses) > 1 else context.run for one in contents.courses}
    modules = contents.modules
    if context.outline:
        modules = pl.concat([context.outline.modules, modules]).unique("cmid", keep="first")

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table.batches(tally, at.values(), [at["timecreated"]]):
            run = pl.col("courseid").replace_strict(runs, default=None, return_dtype=pl.String)
            typed = _typed(rows, at).with_columns(run=run if runs else pl.lit(context.run))
            found = log_table.actions(typed, modules, tally)
            tally.read -= len(typed) - found["person"].count()
            yield found

    return actions.records(batches(), context)


def _typed(rows: Rows, at: dict[str, int | None]) -> pl.DataFrame:
    rows.whole(at["courseid"])
    event = rows.text(at["eventname"], required=True)
    replies = rows.text(at["other"]).set(~event.str.ends_with("post_created").fill_null(False), None)
    return rows.kept(
        eventname=event,
        userid=rows.whole(at["userid"], -1, 10**15, required=True),
        time=rows.time(at["timecreated"], required=True),
        origin=rows.text(at["origin"]),
        # `other` is JSON or PHP's serialisation, in which a text's length comes before it.
        thread=replies.str.extract(r'discussionid\\?"(?::|;i:|;s:\d+:)\s*\\?"?(\d+)', 1),
        **{name: rows.id(at[name]).cast(pl.Int64, strict=False) for name in IDS},
    )


def _contents(table: Table) -> _Contents:
    if "contents" not in table.file.learned:
        rows = _distinct_rows(table)
        table.file.learned["contents"] = _Contents(_courses(rows), _modules(rows))
    return table.file.learned["contents"]


def _distinct_rows(table: Table) -> pl.DataFrame:
    """The distinct users and modules of each course, with the details of the events that name something."""
    numbers = ("courseid", "userid", "contextlevel", "contextinstanceid")
    at = {name: table.find(name) for name in (*numbers, "eventname", "other")}
    texts = {name: pl.lit(None) if place is None else pl.col(str(place)) for name, place in at.items()}
    names_something = pl.col("eventname").str.contains(r"course_(module_)?(created|updated)$")
    empty = pl.DataFrame(schema=dict.fromkeys(map(str, range(len(table.header))), pl.String))
    wanted = sorted(place for place in at.values() if place is not None)
    batches = (cells.frame for cells in table.sheet.read(table.header, table.line, wanted))
    distinct = [
        frame.select(text.cast(pl.String).alias(name) for name, text in texts.items())
        .with_columns(
            pl.col(numbers).str.strip_suffix(".0").cast(pl.Int64, strict=False),
            pl.when(names_something).then("other"),
        )
        .unique(maintain_order=True)
        for frames in ([empty], batches)
        for frame in frames
    ]
    return pl.concat(distinct)


def _detail(key: str) -> pl.Expr:
    """A text in the column `other`."""
    other = pl.col("other")
    return pl.coalesce(other.str.json_path_match(f"$.{key}"), other.str.extract(rf'"{key}";s:\d+:"(.*?)";'))


def _courses(rows: pl.DataFrame) -> list[LoggedCourse]:
    found = (
        rows.filter(pl.col("courseid") > NO_COURSE)
        .group_by(pl.col("courseid").cast(pl.String))
        .agg(_detail("shortname").drop_nulls().last(), pl.col("userid").cast(pl.String).unique())
        .sort("courseid")
    )
    courses = [LoggedCourse(id_, id_, short, frozenset(users)) for id_, short, users in found.iter_rows()]
    return [one for one in courses if one.id != str(FRONT_PAGE)] or courses


def _modules(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(contextlevel=MODULE_LEVEL).select("eventname", "other", cmid="contextinstanceid")
    rows = rows.unique(maintain_order=True).with_columns(folder=_detail("modulename"), name=_detail("name"))
    stated = each_distinct(rows["folder"], lambda words: pl.Series(map(module_name, words), dtype=pl.String))
    rows = rows.with_columns(activity=stated.fill_null(each_distinct(rows["eventname"], log_table.module_of)))
    known = rows.group_by("cmid").agg(pl.col("activity", "name").drop_nulls().last())
    return known.select("cmid", title=pl.concat_str("activity", "name", separator=": "), activity="activity")
