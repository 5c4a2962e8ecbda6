"""A forum's export. Its column names are never translated, and its text is never read."""

from collections.abc import Iterator

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle.context import Context
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Table, find_table

NAME = "forum export"
REQUIRED = ("id", "discussion", "parent", "userid", "created")
OPTIONAL = ("userfullname", "privatereplyto", "deleted")


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    return find_table(file, settings, lambda cells: "discussion" in cells and len(cells & set(REQUIRED)) >= 4)


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    run = context.run
    at = {name: table.column(name) for name in REQUIRED} | {name: table.find(name) for name in OPTIONAL}
    for rows in table.batches(tally, at.values(), [at["created"]]):
        post, thread, person = (rows.id(at[name], required=True) for name in ("id", "discussion", "userid"))
        time = rows.time(at["created"], required=True)
        rows.leave_out(rows.id(at["privatereplyto"]) != "0", "private")
        rows.leave_out(rows.id(at["deleted"]).str.to_lowercase().is_in(["1", "true"]), "deleted")
        parent = rows.id(at["parent"]).replace("0", None)
        yield (
            "posts",
            rows.kept(run=pl.lit(run), thread=thread, person=person, post=post, parent=parent, time=time),
        )
        day = time.dt.convert_time_zone(table.settings.timezone).dt.date()
        people = rows.kept(run=pl.lit(run), person=person, name=rows.text(at["userfullname"]), recorded=day)
        yield "enrolments", people.group_by("run", "person", "name", maintain_order=True).min()
        yield "participants", people.select("run", "person")
