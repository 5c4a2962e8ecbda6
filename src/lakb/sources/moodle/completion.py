"""The activity completion report: a row for each student, and a state and a time for each activity."""

import html
import re
from collections.abc import Iterator
from itertools import dropwhile

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle import participants
from lakb.sources.moodle.context import Context
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Table, sheets, widest_table

NAME = "completion report"
TIME = re.compile(r".*\d{2}.*\d:\d\d.*")


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    """The names come first, under an empty heading, and pairs of a state and a time fill most of the rest."""
    for sheet in sheets(file, settings):
        table = widest_table(file, sheet, settings)
        if not table.header or table.header[0] or any(row[0].isdecimal() for row in table.sample):
            continue
        times = _time_columns(table)
        if times and sum(map(bool, table.header[times[0] - 1 :])) <= 2 * len(times) + 1:
            return table
    return None


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    times = _time_columns(table)
    people = {key: at for key, at in participants.columns(table, ["name"]).items() if at < times[0] - 1}
    if not context.has_log:
        tally.notes.append("With no log, completing an activity is the only sign that a student was there.")
    for rows in table.batches(tally, [*people.values(), *times], times):
        person = participants.people(rows, people)
        # A log has an event for each completion already.
        completed = {} if context.has_log else {at: rows.time(at) for at in times}
        yield "enrolments", rows.kept(run=pl.lit(context.run), role=pl.lit("student"), **person)
        for at, time in completed.items():
            resource = pl.lit(html.unescape(table.header[at - 1]))
            events = rows.kept(run=pl.lit(context.run), person=person["person"], time=time, resource=resource)
            yield "events", events.drop_nulls("time").with_columns(activity=pl.lit("Completion"))


def _time_columns(table: Table) -> list[int]:
    """The columns of times that follow a column of states, from the first that is not empty."""

    def is_pair(at: int) -> bool:
        states, times = ({row[place] for row in table.sample} for place in (at - 1, at))
        are_states = all(state and not re.search(r"^\d|@", state) for state in states)
        return bool(table.header[at - 1]) and are_states and all(map(TIME.fullmatch, times - {""}))

    pairs = filter(is_pair, range(2, len(table.header)))
    return list(dropwhile(lambda at: not any(row[at] for row in table.sample), pairs))
