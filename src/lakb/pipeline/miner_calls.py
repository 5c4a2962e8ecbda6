"""The calls that run miners, wherever they are made: in this process, in a worker or on a cluster."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

import polars as pl

from lakb.errors import LakbError
from lakb.keys import key_of
from lakb.mining import load_miner
from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.weeks import whole_weeks
from lakb.pipeline.cache import Cache, NotDataError
from lakb.pipeline.executor import Call
from lakb.pipeline.institution import Outcome, Outcomes, SurveyedInstitution, has_failed
from lakb.pipeline.loader import Loader
from lakb.records import Run
from lakb.records.findings import Findings, Result, Skipped

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """The miners that must see one run."""

    run: str
    keys: Mapping[str, str]
    """Where in the cache each one's result goes."""
    earlier: Mapping[str, str]
    """Where the cache has the results of other miners that they build on."""

    def call(self, loader: Loader, cache: Cache, contexts: Mapping[str, Context]) -> Call:
        """A call that holds the loaded run, and so needs no access to the folder."""
        earlier = {name: cache[key] for name, key in self.earlier.items()}
        return partial(mine_run, loader.load(self.run), {name: contexts[name] for name in self.keys}, earlier)

    def keep(self, cache: Cache, results: Mapping[str, Result] | Skipped) -> Outcomes:
        return {
            (self.run, name): _keep(cache, key, results if isinstance(results, Skipped) else results[name])
            for name, key in self.keys.items()
        }


def mine_jobs(jobs: Sequence[Job], loader: Loader, cache: Cache, contexts: Mapping[str, Context]) -> Outcomes:
    """Load, mine and cache some runs, one at a time."""
    outcomes: Outcomes = {}
    for job in jobs:
        outcomes |= job.keep(cache, job.call(loader, cache, contexts)())
    return outcomes


def mine_run(run: Run, contexts: Mapping[str, Context], earlier: Mapping[str, Result]) -> dict[str, Result]:
    """The named miners' results for one run. This is what a Dask cluster is sent."""
    results = dict(earlier)
    with _one_thread():
        for name, context in contexts.items():
            before = {other: results[other] for other in load_miner(name).after if other in results}
            if failed := [other for other, result in before.items() if has_failed(result)]:
                results[name] = Skipped(f"It builds on {failed[0]}, which failed.", failed=True)
            else:
                found = {other: result for other, result in before.items() if isinstance(result, Findings)}
                results[name] = _attempt(partial(_mine, name, run, replace(context, earlier=found)))
    return {name: results[name] for name in contexts}


def mine_institution(
    name: str, institution: SurveyedInstitution, context: Context, key: str
) -> Outcomes | Skipped:
    """Mine across runs, and cache each result under a key that is made from `key`."""
    mine = load_miner(name).mine_across
    assert mine is not None
    with _one_thread():
        results = _attempt(partial(mine, institution, context))
    Cache(institution.models).keep_only(institution.models_used)
    if isinstance(results, Skipped):
        return results
    return {(run, name): _keep(institution.cache, key_of(key, run), found) for run, found in results.items()}


def _mine(name: str, run: Run, context: Context) -> Findings:
    miner = load_miner(name)
    assert miner.mine is not None
    return miner.mine(whole_weeks(run, context.settings) if miner.weekly else run, context)


def _keep(cache: Cache, key: str, result: Result) -> Outcome:
    if isinstance(result, Skipped) and result.failed:
        return result
    try:
        cache.put(key, result)
    except NotDataError as error:
        return Skipped(f"Its findings cannot be stored: {error}", failed=True)
    return key


def _attempt(mine: Callable[[], T]) -> T | Skipped:
    try:
        return mine()
    except UnsupportedError as error:
        return Skipped(str(error))
    except (OSError, LakbError):
        raise
    except Exception as error:
        return Skipped(f"{type(error).__name__}: {error}", failed=True, traceback=traceback.format_exc())


@contextmanager
def _one_thread() -> Iterator[None]:
    """With one thread each, sums do not depend on the machine, and processes do not compete for the cores."""
    # The streaming engine, polars' default, takes three times as long over a class's small tables.
    with _thread_pools().limit(limits=1), pl.Config(engine_affinity="in-memory"):
        yield


@cache
def _thread_pools() -> Any:
    # scikit-learn's thread pools must be loaded before they can be found.
    import sklearn  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
