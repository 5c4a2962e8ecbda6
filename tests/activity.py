"""Runs whose students have given counts of each activity class, and the miners that build on those."""

from functools import cache

import numpy as np
import polars as pl
from factories import InMemory, at, context, make_run

from lakb.mining import load_miner
from lakb.mining.habits.tallies import ACTIVITIES
from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.weeks import whole_weeks
from lakb.records.findings import Skipped
from lakb.settings import Settings

FINISHED = 200


def people(count):
    return [f"s{n:05}" for n in range(count)]


def events_of(counts, day=1):
    """One event a student and class. `counts` has a row a student, and columns in the order of ACTIVITIES."""
    counts = np.asarray(counts).round().astype(int)
    wide = pl.DataFrame(counts, schema=list(ACTIVITIES.values())[: counts.shape[1]], orient="row")
    return (
        wide.with_columns(person=pl.Series(people(len(counts))))
        .unpivot(index="person", variable_name="activity", value_name="count")
        .filter(pl.col("count") > 0)
        .with_columns(time=at(day))
    )


def run_of(counts, day=FINISHED, run="R", **enrolments):
    enrolled = {"person": people(len(counts)), **enrolments}
    return make_run(day, run=run, events=events_of(counts), enrolments=enrolled)


@cache
def _knowledge(name):
    return context(load_miner(name)).knowledge


def _context(miner, settings, earlier, options):
    return Context(settings or Settings(), miner.options(**options), _knowledge(miner.name), earlier)


def mine(name, runs, settings=None, **options):
    """The miner's results by run, as in a build: after the miners that it needs, and then across runs."""
    miner, institution = load_miner(name), InMemory(runs)
    results = {}
    for run in runs:
        earlier = {}
        for step in map(load_miner, [*miner.after, name]):
            given = _context(step, settings, earlier, options if step is miner else {})
            seen = whole_weeks(run, given.settings) if step.weekly else run
            try:
                found = earlier[step.name] = institution.found[step.name, run.id] = step.mine(seen, given)
            except UnsupportedError as error:
                found = Skipped(str(error))
        results[run.id] = found
    if miner.mine_across:
        results |= miner.mine_across(institution, _context(miner, settings, {}, options))
    return results


def rows(findings, of):
    """The rows of all tables of class `of`."""
    frames = [table.rows for table in findings.tables if table.of == of]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
