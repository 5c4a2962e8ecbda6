"""A build's runs and their cached findings, as a miner across runs sees them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from lakb.keys import key_of
from lakb.mining.miner import Outline
from lakb.pipeline.cache import Cache, NotDataError
from lakb.pipeline.loader import Loader
from lakb.pipeline.survey import Surveyed
from lakb.records import Run
from lakb.records.findings import Findings, Result, Skipped
from lakb.sources.catalogue import Catalogue

T = TypeVar("T")
Outcome = str | Skipped
"""The cache's key for a result. A failure is never cached, so that the next build tries again."""
Outcomes = dict[tuple[str | None, str], Outcome]
"""By run (None for the institution) and miner."""

logger = logging.getLogger(__name__)


def has_failed(outcome: Outcome | Result) -> bool:
    return isinstance(outcome, Skipped) and outcome.failed


@dataclass(frozen=True)
class SurveyedInstitution:
    """Implements `mining.miner.Institution`."""

    loader: Loader
    surveyed: Mapping[str, Surveyed]
    cache: Cache
    models: Path
    """The folder in which each miner has a cache of its own."""
    by_run: Outcomes = field(default_factory=dict)
    miner_key: str = ""
    models_used: set[str] = field(default_factory=set)

    @property
    def runs(self) -> list[Outline]:
        return [run.outline for run in self.surveyed.values()]

    @property
    def catalogue(self) -> Catalogue:
        return self.loader.catalogue

    @property
    def as_of(self) -> date:
        return self.loader.as_of

    def load(self, run: str) -> Run:
        return self.loader.load(run)

    def findings(self, miner: str, run: str) -> Findings | None:
        outcome = self.by_run.get((run, miner))
        result = self.cache[outcome] if isinstance(outcome, str) else None
        return result if isinstance(result, Findings) else None

    def remember(self, label: str, runs: Sequence[str], compute: Callable[[], T]) -> T:
        failed = [place for place in self._failures if place[0] in runs]
        key = key_of(self.miner_key, label, [self.surveyed[run].content for run in runs], failed)
        self.models_used.add(key)
        if key in (models := Cache(self.models)):
            return models[key]
        value = compute()
        try:
            models.put(key, value)
        except NotDataError as error:
            logger.warning("A model (%s) will be trained again in each build, since %s", label[:40], error)
        return value

    @cached_property
    def _failures(self) -> list[tuple[str | None, str]]:
        return sorted(place for place, outcome in self.by_run.items() if has_failed(outcome))
