"""Small builders of records, runs and miners' inputs."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import polars as pl

from lakb.mining.miner import Context, Outline
from lakb.records import Records, cut
from lakb.settings import Settings

START = date(2025, 9, 1)


def on(day):
    return START + timedelta(days=day)


def at(day, hour=0, minute=0):
    return datetime(START.year, START.month, START.day, tzinfo=UTC) + timedelta(
        day, hours=hour, minutes=minute
    )


def records(run="R", **tables):
    """Records of one run, from lists of dicts, dicts of columns, or frames."""
    frames = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()}
    return Records.of(**{name: frame.with_columns(run=pl.lit(run)) for name, frame in frames.items()})


def make_run(day=60, length=100, settings=None, run="R", **tables):
    """A run that starts on START and lasts `length` days, as it stood on course day `day`."""
    tables.setdefault("runs", [{"start": START, "end": on(length)}])
    return cut(records(run, **tables), on(day), settings or Settings())


def context(miner, settings=None, earlier=None, **options):
    knowledge = {}
    if miner.reads:
        from lakb.ontology import load_ontology

        knowledge = {term: load_ontology().pairs(term) for term in miner.reads}
    return Context(settings or Settings(), miner.options(**options), knowledge, earlier or {})


def table(findings, of):
    """The rows of the first table of class `of`."""
    return next(table.rows for table in findings.tables if table.of == of)


@dataclass
class InMemory:
    """An institution made of runs that are already loaded."""

    loaded: list
    found: dict = field(default_factory=dict)

    @property
    def runs(self):
        outlines = map(Outline.of, self.loaded)
        return sorted(outlines, key=lambda outline: outline.id)

    def load(self, run):
        return next(loaded for loaded in self.loaded if loaded.id == run)

    def findings(self, miner, run):
        return self.found.get((miner, run))

    def remember(self, label, runs, compute):
        return compute()
