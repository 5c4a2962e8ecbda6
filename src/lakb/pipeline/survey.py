"""Look at each run once, and note what a build needs to know of it without loading it again."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.holds.sizes import RunSize, size_of
from lakb.kb.backbone import backbone
from lakb.keys import key_of
from lakb.mining import load_miner
from lakb.mining.miner import Miner, Outline
from lakb.mining.weeks import whole_weeks
from lakb.pipeline.cache import Cache
from lakb.pipeline.executor import FEWEST_CALLS, MOST_BYTES_A_CALL, Call, Workers
from lakb.pipeline.loader import Loader
from lakb.records import Run
from lakb.records.findings import Findings, Skipped
from lakb.settings import Settings
from lakb.version import code_version

MINING_SETTINGS = {"timezone", "start", "marking_days", "pass_mark", "minimum_group", "seed"}
"""The only settings that reach a miner beside its own, so that changing another mines nothing again."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Surveyed:
    outline: Outline
    content: str
    """Changes with the run's records as cut. A finished run's stays the same from night to night."""
    weekly_content: str
    """Changes with the run as weekly miners see it. A live run's stays the same for a course week."""
    unmet: dict[str, str]
    """Why the run cannot support a miner, by the miner's name."""
    size: RunSize
    records: str
    """The cache's key for the run's own tables, as findings."""
    key: str
    """The cache's key for this survey."""
    as_of: date
    """The date of the cut. A settled run's survey also serves every later one."""


class Keys(NamedTuple):
    """Where the cache may have a run's survey."""

    of_the_day: str
    settled: str


def mining_settings(settings: Settings) -> Settings:
    return Settings(**settings.model_dump(include=MINING_SETTINGS))


def survey_runs(
    loader: Loader,
    miners: Sequence[Miner],
    cache: Cache,
    held: Collection[str],
    workers: Workers,
) -> dict[str, Surveyed]:
    """The runs that the settings ask for and that had begun by the date, but for those that are `held`."""
    catalogue, as_of = loader.catalogue, loader.as_of
    settings, names = catalogue.settings, [miner.name for miner in miners]
    for run in set(settings.runs) - {*catalogue.runs, *held}:
        raise LakbError(f"The sources have no run called {run!r}.{nearest(run, catalogue.runs)}")
    state = key_of(code_version(), mining_settings(settings), names)
    surveyed, missing = {}, {}
    for run in set(settings.runs or catalogue.runs) - set(held):
        keys = Keys(*(key_of(run, catalogue.digest(run, day), state) for day in (as_of, None)))
        found = cache.get(keys.of_the_day) or cache.get(keys.settled)
        if found and found.as_of <= as_of and found.records in cache:
            surveyed[run] = found
        else:
            missing[run] = keys

    def call_for(runs: list[str]) -> Call:
        return partial(_survey_each, loader.only(runs), names, cache, {r: missing[r] for r in runs})

    def keep(runs: list[str], found: dict[str, Surveyed] | Skipped) -> None:
        if isinstance(found, Skipped):
            raise LakbError(f"{runs[0]} could not be loaded. {found.reason}")
        surveyed.update(found)

    logger.info("%d runs are new or may have changed", len(missing))
    # A large run keeps all cores busy here, and would take long to load in a worker's one thread.
    sizes = {run: catalogue.size(run) for run in missing}
    small = {run: size for run, size in sizes.items() if size < MOST_BYTES_A_CALL}
    if len(small) < FEWEST_CALLS:
        small = {}
    workers.share_runs(small, call_for, keep)
    surveyed.update(call_for(sorted(missing.keys() - small.keys()))())
    workers.finish()
    return dict(sorted(surveyed.items()))


def _survey_each(
    loader: Loader, miner_names: Sequence[str], cache: Cache, keys: Mapping[str, Keys]
) -> dict[str, Surveyed]:
    catalogue, as_of = loader.catalogue, loader.as_of
    miners, surveyed = list(map(load_miner, miner_names)), {}
    for name, key in keys.items():
        if run := catalogue.load(name, as_of):
            own_key = key.settled if catalogue.is_settled(run) else key.of_the_day
            surveyed[name] = _survey(run, miners, catalogue.settings, cache, own_key, as_of)
            cache.put(own_key, surveyed[name])
            loader.keep(run)
    return surveyed


def _survey(
    run: Run, miners: Sequence[Miner], settings: Settings, cache: Cache, key: str, as_of: date
) -> Surveyed:
    content = _content_key(run)
    weeks = whole_weeks(run, settings) if any(miner.weekly for miner in miners) else run
    unmet = {miner.name: reason for miner in miners if (reason := miner.unmet(run))}
    records = key_of("records", content, settings.minimum_group, code_version())
    if records not in cache:
        cache.put(records, Findings(backbone(run, settings.minimum_group)))
    return Surveyed(
        Outline.of(run),
        content,
        content if weeks is run else _content_key(weeks),
        unmet,
        size_of(run),
        records,
        key,
        as_of,
    )


def _content_key(run: Run) -> str:
    values = (getattr(run, field.name) for field in fields(run))
    facts = [value for value in values if isinstance(value, str | date | float | bool)]
    tables = [*(frame for _, frame in run.known), run.assessments, run.deadlines]
    return key_of(facts, [(frame.columns, len(frame), _unordered_hash(frame)) for frame in tables])


def _unordered_hash(frame: pl.DataFrame) -> int:
    used = [column.name for column in frame if column.null_count() < len(column)]
    return hash((int(frame.select(used).hash_rows().sum()), *map(frame.columns.index, used))) if used else 0
