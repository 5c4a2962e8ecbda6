"""Give each miner the runs that it has not seen, and cache what it finds."""

import logging
import shutil
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TypeVar

from lakb.errors import LakbError, nearest
from lakb.keys import key_of
from lakb.mining import load_miner, miner_names
from lakb.mining.miner import Context, Miner, Outline, UnsupportedError
from lakb.ontology import Ontology
from lakb.pipeline.cache import Cache, NotDataError
from lakb.pipeline.executor import Call, Then, Workers, run_on_cluster
from lakb.pipeline.survey import Surveyed, mining_settings
from lakb.records import Run
from lakb.records.findings import Findings, Result, Skipped
from lakb.settings import Settings
from lakb.sources.catalogue import Catalogue
from lakb.version import code_version

T = TypeVar("T")
Outcome = str | Skipped
"""The cache's key for a result. A failure is never cached, so that the next build tries again."""
Outcomes = dict[tuple[str | None, str], Outcome]
"""By run (None for the institution) and miner."""

logger = logging.getLogger(__name__)


def contexts_for(miners: Sequence[Miner], settings: Settings, ontology: Ontology) -> dict[str, Context]:
    for name in set(settings.miners) - set(miner_names()):
        raise LakbError(f"settings: miners: there is no miner called {name!r}.{nearest(name, miner_names())}")
    return {
        miner.name: Context(
            mining_settings(settings),
            miner.options.checked(settings.miners.get(miner.name, {}), f"settings: miners.{miner.name}"),
            {term: ontology.pairs(term) for term in miner.reads},
        )
        for miner in miners
    }


@dataclass(frozen=True)
class SurveyedInstitution:
    """The institution, as a miner across runs sees it."""

    catalogue: Catalogue
    as_of: date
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

    def load(self, run: str) -> Run:
        loaded = self.catalogue.load(run, self.as_of)
        assert loaded is not None
        return loaded

    def findings(self, miner: str, run: str) -> Findings | None:
        outcome = self.by_run.get((run, miner))
        result = self.cache[outcome] if isinstance(outcome, str) else None
        return result if isinstance(result, Findings) else None

    def remember(self, label: str, runs: Sequence[str], compute: Callable[[], T]) -> T:
        failed = sorted(
            place for place, outcome in self.by_run.items() if _failed(outcome) and place[0] in runs
        )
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


class Mining:
    """One build's mining."""

    def __init__(
        self, institution: SurveyedInstitution, miners: Sequence[Miner], contexts: Mapping[str, Context]
    ) -> None:
        self.institution, self.miners, self.contexts = institution, miners, contexts
        self.cache, self.by_run = institution.cache, institution.by_run
        self.miner_keys: dict[str, str] = {}
        for miner in miners:
            earlier = [self.miner_keys[name] for name in miner.after]
            self.miner_keys[miner.name] = key_of(code_version(), miner.name, contexts[miner.name], earlier)
        self.keys: set[str] = set()
        """Everything in the cache that this build used."""

    def run(self, workers: Workers, scheduler: str | None, deliver: Callable[[Outcomes], None]) -> None:
        """Mine, and call `deliver` with each miner's outcomes once they are complete. Records have no miner's name."""
        across = [miner for miner in self.miners if miner.mine_across]
        missing = self._missing()
        # Miners that need no run's findings train the largest models, so each worker starts with one.
        first = [miner for miner in across if not (miner.mine or miner.after)][: workers.count]
        for miner in first:
            self._mine_across(miner, workers.submit, deliver)
        calls = self._calls(missing)
        if scheduler and missing:
            run_on_cluster(scheduler, calls)
        for call, then in calls:
            workers.share(call, then)
        while not all((run, name) in self.by_run for run, names in missing.items() for name in names):
            workers.collect()
        for miner in across:
            if miner not in first:
                self._mine_across(miner, workers.share, deliver)
        for miner in self.miners:
            if not miner.mine_across:
                deliver(self._outcomes_of(miner.name))
        deliver({(run, ""): surveyed.records for run, surveyed in self.institution.surveyed.items()})
        while workers.pending:
            workers.collect()
        for name in set(miner_names()) - {miner.name for miner in across}:
            shutil.rmtree(self.institution.models / name, ignore_errors=True)

    def _missing(self) -> dict[str, list[str]]:
        """Take what the cache has, and give each run with the miners that must see it, the largest run first."""
        missing: dict[str, list[str]] = {}
        surveyed = self.institution.surveyed
        for run in sorted(surveyed, key=self.institution.catalogue.size, reverse=True):
            for miner in self.miners:
                if reason := surveyed[run].unmet.get(miner.name):
                    self.by_run[run, miner.name] = Skipped(reason)
                elif miner.mine and (key := self._key(run, miner.name)) in self.cache:
                    self.by_run[run, miner.name] = key
                    self.keys.add(key)
                elif miner.mine:
                    missing.setdefault(run, []).append(miner.name)
        logger.info("%d of %d runs need mining", len(missing), len(surveyed))
        return missing

    def _calls(self, missing: Mapping[str, list[str]]) -> Iterator[tuple[Call, Then]]:
        """Each run is loaded only when its call is taken, so that few are in memory at once."""
        for run, names in missing.items():
            wanted = {name for miner in self.miners if miner.name in names for name in miner.after}
            earlier = {name: found for name in wanted if (found := self.institution.findings(name, run))}
            contexts = {name: self.contexts[name] for name in names}
            call = partial(mine_run, self.institution.load(run), contexts, earlier)
            yield call, partial(self._keep_run, run, names, time.perf_counter())

    def _keep_run(
        self, run: str, names: list[str], began: float, results: dict[str, Result] | Skipped
    ) -> None:
        logger.info("mined %s in %.1f s: %s", run, time.perf_counter() - began, ", ".join(names))
        for name in names:
            result = results if isinstance(results, Skipped) else results[name]
            self.by_run[run, name] = self._keep(self._key(run, name), result)

    def _mine_across(
        self, miner: Miner, start: Callable[[Call, Then], None], deliver: Callable[[Outcomes], None]
    ) -> None:
        surveyed, miner_key = self.institution.surveyed, self.miner_keys[miner.name]
        inputs = self._outcomes_of(miner.name, *miner.after)
        contents = [(run.outline, run.content) for run in surveyed.values()]
        key = key_of(miner_key, contents, sorted(place for place in inputs if _failed(inputs[place])))

        def finish(outcomes: Outcomes) -> None:
            """Results across runs replace those by run, unless these failed."""
            self.keys |= {key, *(outcome for outcome in outcomes.values() if isinstance(outcome, str))}
            own = self._outcomes_of(miner.name)
            deliver(own | outcomes | {place: outcome for place, outcome in own.items() if _failed(outcome)})

        def keep(results: Mapping[str | None, Result] | Skipped) -> None:
            logger.info("mined across runs: %s", miner.name)
            if isinstance(results, Skipped):
                results = {run: results for run in surveyed if miner.name not in surveyed[run].unmet}
            outcomes = {
                (run, miner.name): self._keep(key_of(key, run), found) for run, found in results.items()
            }
            if not any(map(_failed, outcomes.values())):
                self.cache.put(key, outcomes)
            finish(outcomes)

        cached = self.cache.get(key)
        if cached is not None and all(part in self.cache for part in cached.values()):
            finish(cached)
            return
        models = self.institution.models / miner.name
        own = replace(self.institution, by_run=inputs, miner_key=miner_key, models=models, models_used=set())
        start(partial(mine_institution, miner.name, own, self.contexts[miner.name]), keep)

    def _outcomes_of(self, *miners: str) -> Outcomes:
        return {place: outcome for place, outcome in self.by_run.items() if place[1] in miners}

    def _key(self, run: str, miner: str) -> str:
        return key_of(self.miner_keys[miner], self.institution.surveyed[run].content)

    def _keep(self, key: str, result: Result) -> Outcome:
        if isinstance(result, Skipped) and result.failed:
            return result
        try:
            self.cache.put(key, result)
        except NotDataError as error:
            return Skipped(f"Its findings cannot be stored: {error}", failed=True)
        self.keys.add(key)
        return key


def mine_run(run: Run, contexts: Mapping[str, Context], earlier: Mapping[str, Findings]) -> dict[str, Result]:
    """The named miners' results for one run. This is what a worker or a Dask cluster is sent."""
    results: dict[str, Result] = dict(earlier)
    for name, context in contexts.items():
        miner = load_miner(name)
        assert miner.mine is not None
        before = {other: results[other] for other in miner.after if other in results}
        if failed := [other for other, result in before.items() if _failed(result)]:
            results[name] = Skipped(f"It builds on {failed[0]}, which failed.", failed=True)
        else:
            found = {other: result for other, result in before.items() if isinstance(result, Findings)}
            results[name] = _attempt(partial(miner.mine, run, replace(context, earlier=found)))
    return {name: results[name] for name in contexts}


def mine_institution(
    name: str, institution: SurveyedInstitution, context: Context
) -> Mapping[str | None, Result] | Skipped:
    mine = load_miner(name).mine_across
    assert mine is not None
    results = _attempt(partial(mine, institution, context))
    Cache(institution.models).keep_only(institution.models_used)
    return results


def _attempt(mine: Callable[[], T]) -> T | Skipped:
    # scikit-learn's thread pools must be loaded before they can be limited. With one thread each, sums do not
    # depend on the machine, and processes do not compete for the cores.
    import sklearn  # noqa: F401
    from threadpoolctl import threadpool_limits

    try:
        with threadpool_limits(1):
            return mine()
    except UnsupportedError as error:
        return Skipped(str(error))
    except (OSError, LakbError):
        raise
    except Exception as error:
        return Skipped(f"{type(error).__name__}: {error}", failed=True, traceback=traceback.format_exc())


def _failed(outcome: Outcome | Result) -> bool:
    return isinstance(outcome, Skipped) and outcome.failed
