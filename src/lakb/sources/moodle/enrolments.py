"""Who is in a course, in which role and until when, going by its log."""

from collections.abc import Mapping
from datetime import date, timedelta

import polars as pl

from lakb.sources.moodle.events import BY_STAFF

WHO = ["run", "person"]
STANDARD_ROLES = {"1": "staff", "2": "staff", "3": "staff", "4": "staff", "5": "student"}
"""The ids of the roles with which Moodle is installed."""
MANY = 5
"""From this many people on, holding one role or leaving on one day says something about the whole class."""
WINDING_DOWN = timedelta(days=28)
"""A course with no end date is over this long after half of its people were last seen."""


def from_log(people: pl.DataFrame, notable: pl.DataFrame, end: date | None) -> pl.DataFrame:
    """Rows of `enrolments`, given a `LogSummary`'s tables and the course's `end`, if that is known."""
    done_to = notable.drop_nulls("target").with_columns(person="target", name="target_name")
    seen = people.select(*WHO, "name", recorded="first")
    # Someone who never came is named only as the Affected user of their enrolment.
    named = done_to.filter(pl.col("kind").is_in(["enrol", "give role"])).select(*WHO, "name", recorded="day")
    arrivals = done_to.filter(kind="enrol").select(*WHO, enrolled="day", recorded="day")
    staff = role_evidence(given_roles(notable, STANDARD_ROLES), notable).filter(role="staff")
    ends = people.select(pl.col("run").unique(), end=pl.lit(end, pl.Date))
    left = withdrawals(departures(notable), pl.concat([seen[WHO], arrivals[WHO]]), people, ends)
    return pl.concat([seen, named, staff, arrivals, left], how="diagonal")


def given_roles(notable: pl.DataFrame, known: Mapping[str, str | None]) -> pl.DataFrame:
    """The roles that the log shows being given: `role_id`, and the `role` that it is `known` to be."""
    role = pl.col("object").replace_strict(known, default=None, return_dtype=pl.String)
    given = notable.filter(kind="give role").drop_nulls("target")
    return given.select("run", person="target", role_id="object", role=role, recorded="day")


def role_evidence(roles: pl.DataFrame, notable: pl.DataFrame) -> pl.DataFrame:
    """The `role` of each person who holds one or does what only staff can. A student role outweighs the rest.

    A site's own role is the students' if it is the commonest or if a holder hands in work. Where some role
    is known to be the students', the others are staff's.
    """
    role, holders = pl.col("role"), pl.col("person").n_unique().over("run", "role_id")
    submitters = notable.filter(kind="submit").select(WHO).unique().with_columns(submits=True)
    roles = roles.join(submitters, on=WHO, how="left").with_columns(holders=holders)
    commonest = pl.col("holders") >= pl.max_horizontal(pl.max("holders").over("run"), MANY)
    studying = commonest | pl.col("submits").any().over("run", "role_id")
    roles = roles.with_columns(role=role.fill_null(pl.when(studying).then(pl.lit("student"))))
    roles = roles.with_columns(
        role.fill_null(pl.when((role == "student").any().over("run")).then(pl.lit("staff")))
    )

    for_another = pl.col("kind").is_in(BY_STAFF) & (pl.col("target") != pl.col("person"))
    teaching = notable.filter((pl.col("kind") == "teach") | for_another)
    evidence = pl.concat(
        [roles.select(*WHO, "role", "recorded"), teaching.select(*WHO, role=pl.lit("staff"), recorded="day")]
    )
    return (
        evidence.drop_nulls(["person", "role"])
        .group_by(WHO)
        .agg(
            pl.min("recorded"),
            role=pl.when((role == "student").any()).then(pl.lit("student")).otherwise(pl.lit("staff")),
        )
    )


def departures(notable: pl.DataFrame) -> pl.DataFrame:
    """Who was unenrolled, and on which `day`."""
    return notable.filter(kind="unenrol").select("run", person="target", day="day").drop_nulls()


def withdrawals(
    leavers: pl.DataFrame, everyone: pl.DataFrame, people: pl.DataFrame, ends: pl.DataFrame
) -> pl.DataFrame:
    """Rows of `enrolments` for the `leavers` who went before the course's end, and not with most of the class.

    `people` have the `last` day on which each was seen, and `ends` have each run's stated `end`.
    """
    size = everyone.unique().group_by("run").len("size")
    faded = people.group_by("run").agg(
        faded=pl.col("last").quantile(0.5, "higher").cast(pl.Date) + WINDING_DOWN
    )
    for facts in (size, faded, ends):
        leavers = leavers.join(facts, on="run", how="left")
    together = pl.col("person").n_unique().over("run", "day")
    in_time = pl.coalesce(pl.col("day") < pl.col("end"), pl.col("day") <= pl.col("faded"), True)
    leavers = leavers.filter((together < MANY) | (together <= pl.col("size") / 2), in_time)
    return leavers.select(*WHO, withdrawn="day", recorded="day")


def members(notable: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    """Who is in which group at the end of the log. A group whose id is not among the `names` goes by that id."""
    changes = notable.filter(pl.col("kind").is_in(["add to group", "remove from group"]))
    changes = changes.select("run", "time", "kind", person="target", group=pl.col("object").replace(names))
    last = (
        changes.drop_nulls()
        .sort("time", "kind", descending=[False, True])
        .unique([*WHO, "group"], keep="last")
    )
    return last.filter(kind="add to group").select(*WHO, "group")
