"""Decide which miners must see which runs, and share that work out."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from lakb.errors import LakbError, nearest
from lakb.keys import key_of
from lakb.mining import miner_names
from lakb.mining.miner import Context, Miner
from lakb.ontology import Ontology
from lakb.pipeline.executor import Call, Then, Workers, run_on_cluster
from lakb.pipeline.institution import Outcomes, SurveyedInstitution, has_failed
from lakb.pipeline.miner_calls import Job, mine_institution, mine_jobs
from lakb.pipeline.survey import mining_settings
from lakb.records.findings import Result, Skipped
from lakb.settings import Settings
from lakb.version import code_version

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
        jobs = {job.run: job for job in map(self._job, self.institution.surveyed) if job.keys}
        logger.info("%d of %d runs need mining", len(jobs), len(self.institution.surveyed))
        # Miners that need no run's findings train the largest models, so each worker starts with one.
        first = [miner for miner in across if not (miner.mine or miner.after)][: workers.count]
        for miner in first:
            self._mine_across(miner, workers, deliver)
        if scheduler and jobs:
            run_on_cluster(scheduler, self._cluster_calls(jobs))
        else:
            self._share(jobs, workers)
        while jobs:
            workers.collect()
        for miner in across:
            if miner not in first:
                self._mine_across(miner, workers, deliver)
        for miner in self.miners:
            if not miner.mine_across:
                deliver(self._outcomes_of(miner.name))
        deliver({(run, ""): surveyed.records for run, surveyed in self.institution.surveyed.items()})
        workers.finish()
        self.keys |= {outcome for outcome in self.by_run.values() if isinstance(outcome, str)}
        for name in set(miner_names()) - {miner.name for miner in across}:
            shutil.rmtree(self.institution.models / name, ignore_errors=True)

    def _job(self, run: str) -> Job:
        """Take what the cache has of a run, and give what is left to do."""
        surveyed = self.institution.surveyed[run]
        cached, missing, wanted = {}, {}, set[str]()
        for miner in self.miners:
            if reason := surveyed.unmet.get(miner.name):
                self.by_run[run, miner.name] = Skipped(reason)
            elif miner.mine:
                content = surveyed.weekly_content if miner.weekly else surveyed.content
                key = key_of(self.miner_keys[miner.name], content)
                if key in self.cache:
                    self.by_run[run, miner.name] = cached[miner.name] = key
                else:
                    missing[miner.name] = key
                    wanted.update(miner.after)
        return Job(run, missing, {name: key for name, key in cached.items() if name in wanted})

    def _share(self, jobs: dict[str, Job], workers: Workers) -> None:
        """Each job leaves `jobs` once it is done."""
        loader = self.institution.loader

        def call_for(runs: list[str]) -> Call:
            some = [jobs[run] for run in runs]
            return partial(mine_jobs, some, loader.only(runs), self.cache, self.contexts)

        def keep(runs: list[str], outcomes: Outcomes | Skipped) -> None:
            done = [jobs.pop(run) for run in runs]
            for job in done:
                logger.info("mined %s: %s", job.run, ", ".join(job.keys))
            self.by_run |= done[0].keep(self.cache, outcomes) if isinstance(outcomes, Skipped) else outcomes

        workers.share_runs({run: loader.catalogue.size(run) for run in jobs}, call_for, keep)

    def _cluster_calls(self, jobs: dict[str, Job]) -> Iterator[tuple[Call, Then]]:
        """As `_share`. Each run is loaded only when its call is taken, so that few are in memory at once."""
        loader = self.institution.loader

        def keep(run: str, results: dict[str, Result] | Skipped) -> None:
            self.by_run |= jobs.pop(run).keep(self.cache, results)

        for run in sorted(jobs, key=loader.catalogue.size, reverse=True):
            yield jobs[run].call(loader, self.cache, self.contexts), partial(keep, run)

    def _mine_across(self, miner: Miner, workers: Workers, deliver: Callable[[Outcomes], None]) -> None:
        surveyed, miner_key = self.institution.surveyed, self.miner_keys[miner.name]
        inputs = self._outcomes_of(miner.name, *miner.after)
        contents = [(run.outline, run.content) for run in surveyed.values()]
        key = key_of(miner_key, contents, sorted(place for place in inputs if has_failed(inputs[place])))

        def finish(outcomes: Outcomes) -> None:
            """Results across runs replace those by run, unless these failed."""
            self.keys |= {key, *(outcome for outcome in outcomes.values() if isinstance(outcome, str))}
            own = self._outcomes_of(miner.name)
            deliver(
                own | outcomes | {place: outcome for place, outcome in own.items() if has_failed(outcome)}
            )

        def keep(outcomes: Outcomes | Skipped) -> None:
            logger.info("mined across runs: %s", miner.name)
            if isinstance(outcomes, Skipped):
                outcomes = {
                    (run, miner.name): outcomes for run in surveyed if miner.name not in surveyed[run].unmet
                }
            elif not any(map(has_failed, outcomes.values())):
                self.cache.put(key, outcomes)
            finish(outcomes)

        cached = self.cache.get(key)
        if cached is not None and all(part in self.cache for part in cached.values()):
            finish(cached)
            return
        models = self.institution.models / miner.name
        own = replace(self.institution, by_run=inputs, miner_key=miner_key, models=models, models_used=set())
        workers.share(
            partial(mine_institution, miner.name, own, self.contexts[miner.name], key), keep, long=True
        )

    def _outcomes_of(self, *miners: str) -> Outcomes:
        return {place: outcome for place, outcome in self.by_run.items() if place[1] in miners}
