"""A group's roster: for each run and person, what another export might know them by."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import polars as pl

from lakb.records import conform
from lakb.records.tables import attribute_columns
from lakb.sources.table import fold

KNOWN_AS = "also known as"
"""The attribute, numbered if there are several, that holds an id which other logs might give as `person`."""
OTHER_ID = re.compile(
    r"e?mail(address)?|idnumber|username|login|sis(user|login)id|student(id|number)|userid|alsoknownas\d*"
)
"""The attributes that identify a person, folded."""


def hashed_mailbox(address: str) -> str:
    """An e-mail address as xAPI's `mbox_sha1sum` gives it."""
    return hashlib.sha1(f"mailto:{address}".encode(), usedforsecurity=False).hexdigest()


def with_hashed_mailboxes(ids: Iterable[str]) -> set[str]:
    return {form for id_ in ids for form in ([id_, hashed_mailbox(id_.lower())] if "@" in id_ else [id_])}


def other_ids(enrolments: pl.DataFrame) -> list[str]:
    return [name for name in attribute_columns(enrolments) if OTHER_ID.fullmatch(fold(name))]


def roster_of(
    mentioned: pl.DataFrame, enrolments: Sequence[pl.DataFrame], members: Sequence[pl.DataFrame]
) -> pl.DataFrame:
    """One row for each run and person: their `name`, other ids as `keys`, whether `staff`, and `groups`."""
    groups = pl.concat([mentioned.clear().with_columns(group=pl.lit("")), *members], how="diagonal")
    rows = pl.concat([conform("enrolments"), *enrolments], how="diagonal")
    keys = pl.concat_list(pl.lit(None, pl.String), *(rows[name] for name in other_ids(rows)))
    details = (
        rows.select("run", "person", "name", "role", keys=keys)
        .group_by("run", "person")
        .agg(
            pl.max("name"),
            pl.col("keys").explode().drop_nulls().unique().sort(),
            staff=(pl.col("role") == "staff").any(),
        )
    )
    return (
        mentioned.join(details, on=["run", "person"], how="left")
        .join(
            groups.group_by("run", "person").agg(groups=pl.col("group").sort()),
            on=["run", "person"],
            how="left",
        )
        .with_columns(pl.col("keys", "groups").fill_null([]), pl.col("staff").fill_null(False))
        .sort("run", "person")
    )
