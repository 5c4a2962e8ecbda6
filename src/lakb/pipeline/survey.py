"""Look at each run once, and note what a build needs to know of it without loading it again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import date

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.holds.sizes import RunSize, size_of
from lakb.kb.backbone import backbone
from lakb.keys import key_of
from lakb.mining.miner import Miner, Outline
from lakb.pipeline.cache import Cache
from lakb.records import Run
from lakb.records.findings import Findings
from lakb.settings import Settings
from lakb.sources.catalogue import Catalogue
from lakb.version import code_version

MINING_SETTINGS = {"timezone", "start", "marking_days", "pass_mark", "minimum_group", "seed"}
"""The only settings that reach a miner beside its own, so that changing another mines nothing again."""


@dataclass(frozen=True)
class Surveyed:
    outline: Outline
    content: str
    """Changes with the run's records as cut. A finished run's stays the same from night to night."""
    unmet: dict[str, str]
    """Why the run cannot support a miner, by the miner's name."""
    size: RunSize
    records: str
    """The cache's key for the run's own tables, as findings."""
    key: str
    """The cache's key for this survey."""


def mining_settings(settings: Settings) -> Settings:
    return Settings(**settings.model_dump(include=MINING_SETTINGS))


def survey_runs(
    catalogue: Catalogue, as_of: date, miners: Sequence[Miner], cache: Cache, held: Collection[str]
) -> dict[str, Surveyed]:
    """The runs that the settings ask for and that had begun by `as_of`, but for those that are `held`."""
    settings = catalogue.settings
    for run in set(settings.runs) - {*catalogue.runs, *held}:
        raise LakbError(f"The sources have no run called {run!r}.{nearest(run, catalogue.runs)}")
    state = (code_version(), mining_settings(settings), [miner.name for miner in miners])
    surveyed = {}
    for run in sorted(set(settings.runs or catalogue.runs) - set(held)):
        key = key_of(run, catalogue.digest(run, as_of), state)
        found = cache.get(key)
        if not (found and found.records in cache) and (loaded := catalogue.load(run, as_of)):
            cache.put(key, found := _survey(loaded, miners, settings.minimum_group, cache, key))
        if found:
            surveyed[run] = found
    return surveyed


def _survey(run: Run, miners: Sequence[Miner], minimum_group: int, cache: Cache, key: str) -> Surveyed:
    facts = [
        value
        for field in fields(run)
        if isinstance(value := getattr(run, field.name), str | date | float | bool)
    ]
    tables = [(frame.columns, len(frame), _unordered_hash(frame)) for _, frame in run.known]
    content = key_of(facts, tables)
    unmet = {miner.name: reason for miner in miners if (reason := miner.unmet(run))}
    records = key_of("records", content, minimum_group, code_version())
    if records not in cache:
        cache.put(records, Findings(backbone(run, minimum_group)))
    return Surveyed(
        Outline(run.id, run.course, run.live, run.day), content, unmet, size_of(run), records, key
    )


def _unordered_hash(frame: pl.DataFrame) -> int:
    used = [column.name for column in frame if column.null_count() < len(column)]
    return hash((int(frame.select(used).hash_rows().sum()), *map(frame.columns.index, used))) if used else 0
