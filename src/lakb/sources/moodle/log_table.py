"""Rows of `logstore_standard_log` as actions, whether they come from a dump, a backup or the database."""

from typing import NamedTuple

import polars as pl

from lakb.sources.moodle import events
from lakb.sources.moodle.modules import module_name, with_news
from lakb.sources.reader import Tally

NO_COURSE, FRONT_PAGE = 0, 1
MODULE_LEVEL = 70
"""The `contextlevel` at which `contextinstanceid` is the id of a course module, or cmid."""
MODULES = pl.Schema({"cmid": pl.Int64(), "title": pl.String(), "activity": pl.String()})


class LoggedCourse(NamedTuple):
    """One of the courses in a log that has several."""

    id: str
    run: str
    short_name: str | None = None
    users: frozenset[str] = frozenset()


def module_of(event_classes: pl.Series) -> pl.Series:
    """The English name of the module to which each event belongs, or null."""
    modules = event_classes.str.extract(
        r"^\\*(?:mod_([a-z0-9]+?)\\*event|(assign)(?:submission|feedback)_)", 0
    )
    words = modules.str.replace_all(r"^\\*(mod_)?|\\*event$|(submission|feedback)_$", "")
    return pl.Series([word and module_name(word) for word in words], dtype=pl.String)


def actions(rows: pl.DataFrame, modules: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The actions in some rows of the table. The rows that are nobody's own are counted in `tally`.

    Args:
        rows: The table's columns with ids as integers, and `run`, `time` and a reply's `thread`.
        modules: What is known of the course modules, with the columns of `MODULES`.
        tally: The rows left out are added to it, and the caller counts the rest.
    """
    event, user, kind = pl.col("eventname"), pl.col("userid"), pl.col("kind")
    meanings = rows.select(event.unique()).with_row_index("meaning")
    meanings = meanings.with_columns(
        kind=events.classify(event, events.KINDS, "event_class"),
        place=events.classify(event, events.PLACES, "event_class"),
        module=module_of(meanings["eventname"]),
    )
    reasons = {
        "outside any course": pl.col("run").is_null(),
        "anonymous": pl.col("anonymous") > 0,
        "system": (user <= 0) | pl.col("origin").is_in(events.AUTOMATIC_ORIGINS),
        "guest": user == events.GUEST_ID,
        events.LOGGED_IN_AS: pl.col("realuserid") > 0,
    }
    in_module = pl.coalesce(pl.col("contextlevel") == MODULE_LEVEL, pl.col("module").is_not_null())
    rows = rows.join(meanings, on="eventname", how="left", maintain_order="left").with_columns(
        left_out=pl.coalesce(pl.when(test).then(pl.lit(reason)) for reason, test in reasons.items()),
        cmid=pl.when(in_module).then("contextinstanceid"),
    )
    for reason, count in rows["left_out"].drop_nulls().value_counts().sort("left_out").iter_rows():
        tally.leave_out(reason, count)

    # Numbers are quicker to hash than the texts for which they stand.
    key = ["cmid", "meaning"]
    places = (
        rows.select(key)
        .unique()
        .join(meanings, on="meaning", how="left")
        .join(modules, on="cmid", how="left")
    )
    cmid, home = pl.col("cmid").cast(pl.String), pl.when(pl.col("place") == events.COURSE)
    activity = pl.coalesce("activity", "module", "place", pl.lit(events.ELSEWHERE))
    untitled = pl.concat_str(pl.coalesce("activity", "module"), cmid, separator=" ")
    places = places.select(
        *key,
        resource=pl.coalesce(cmid, home.then(pl.lit("course"))),
        title=pl.coalesce("title", untitled, home.then(pl.lit("Course page"))),
        activity=with_news(activity, pl.col("title")),
    )
    rows = rows.select(
        *key, "run", "time", "kind", "left_out", "userid", "relateduserid", "objectid", "thread"
    )
    rows = rows.join(places, on=key, how="left", nulls_equal=True, maintain_order="left")
    object_ = pl.when(kind.is_not_null()).then("objectid").cast(pl.String)
    target = pl.when(kind.is_in(events.WITH_TARGET), pl.col("relateduserid") > 0).then("relateduserid")
    found = rows.select(
        "run",
        "time",
        "resource",
        "title",
        "activity",
        "kind",
        person=pl.when(pl.col("left_out").is_null()).then(user).cast(pl.String),
        name=pl.lit(None, pl.String),
        target=target.cast(pl.String),
        target_name=pl.lit(None, pl.String),
        object=object_,
        thread=pl.when(kind == "start").then(object_).otherwise("thread"),
    )
    return found.filter(pl.col("run").is_not_null(), pl.coalesce("person", "target").is_not_null())
