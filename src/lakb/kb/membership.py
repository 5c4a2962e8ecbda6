"""Who is in which group, and who has tutored whom, as tables for the writer."""

import polars as pl

from lakb.records import Run
from lakb.records.findings import Table
from lakb.text import user_name

GROUP_ATTRIBUTES = ("groups", "group")


def tutor_name(enrolments: pl.DataFrame) -> pl.Expr:
    """The `tutor` column, in the form in which users' names are compared."""
    names = {name: user_name(name) or None for name in enrolments["tutor"].unique().drop_nulls()}
    return pl.col("tutor").replace_strict(names, default=None, return_dtype=pl.String)


def group_tables(run: Run) -> list[Table]:
    """Several groups in one cell have a comma and a space between them, as Moodle writes them."""
    columns = [name for name in run.attributes if name.lower() in GROUP_ATTRIBUTES]
    if not columns:
        return []
    names = pl.concat_str(columns, separator=", ", ignore_nulls=True).str.split(", ")
    members = (
        run.enrolments.select("person", inGroup=names).explode("inGroup").filter(pl.col("inGroup") != "")
    )
    groups = members.select(id="inGroup", title="inGroup").unique()
    return [Table("Group", groups), Table("Enrolment", members.unique(), adds=True)]


def tutoring_tables(run: Run) -> list[Table]:
    """Each time for which a tutor had a student. Students who had the same tutor for the same time share one."""
    rows = run.known.enrolments
    if not rows["tutor"].count():
        return []
    tutor = pl.col("heldBy")
    dates = pl.col("heldFrom", "heldUntil").cast(pl.String).fill_null("")
    spells = (
        rows.lazy()
        # As in the cut, an undated row is the earliest, and of one day's rows the greatest stands.
        .group_by("person", heldFrom="recorded")
        .agg(pl.max("tutor"))
        .select("person", "heldFrom", heldBy=tutor_name(rows))
        .drop_nulls("heldBy")
        .sort("person", "heldFrom")
        .filter(tutor.ne_missing(tutor.shift().over("person")))
        .with_columns(heldUntil=pl.col("heldFrom").shift(-1).over("person"))
        # A source dates a student's first row by their enrolment, which says nothing of when the tutor began.
        .with_columns(heldFrom=pl.col("heldUntil").shift().over("person"))
        .with_columns(id=pl.concat_str(tutor, dates, separator="_").str.strip_suffix("__"))
        .collect(engine="in-memory")
    )
    return [
        Table("User", spells.select(id=tutor, userName=tutor).unique()),
        Table("Tutoring", spells.drop("person").unique()),
        Table("Enrolment", spells.select("person", tutoring="id"), adds=True),
    ]
