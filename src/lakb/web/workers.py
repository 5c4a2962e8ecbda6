"""Run each request's work in a process that can be killed, since Oxigraph cannot interrupt a query."""

import asyncio
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from anyio import BrokenWorkerProcess, CapacityLimiter, Semaphore, current_time, fail_after, to_process

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.limits import Limits
from lakb.web.jobs import Job, work
from lakb.web.replies import RefusedError, Reply
from lakb.web.store_view import StoreView, export_path, pseudonymous_view

STARTING_SECONDS = 10
"""A worker enforces its job's time limit. The server waits this much longer, to let a new worker start."""


@dataclass
class StoreViewProvider:
    """Gives the `StoreView` of a folder's latest build, and loads each new build's export in the background."""

    folder: Folder
    pseudonymous: bool
    _loaded: StoreView | None = field(default=None, init=False)
    _loading: asyncio.Task[StoreView] | None = field(default=None, init=False)

    def manifest(self) -> dict[str, Any]:
        try:
            return self.folder.built()
        except LakbError as error:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None

    async def current(self) -> StoreView:
        if not self.pseudonymous:
            return StoreView(self.folder)
        if (latest := export_path(self.folder, self.manifest())).exists():
            self._loaded = StoreView(self.folder, latest)
            return self._loaded
        if self._loading is None or self._loading.done():
            loading = to_process.run_sync(pseudonymous_view, self.folder, cancellable=True)
            self._loading = asyncio.create_task(loading)
        # While the new export loads, serve the previous one, unless an erasure has removed it.
        if self._loaded and self._loaded.export and self._loaded.export.exists():
            return self._loaded
        await asyncio.shield(self._loading)
        return await self.current()


class Executor:
    """A pool of worker processes. Each kind of request has one, so that slow ones never delay quick ones."""

    def __init__(self, store_views: StoreViewProvider, workers: int, limits: Limits) -> None:
        self.store_views, self.limits = store_views, limits
        self._slots, self._processes = Semaphore(workers), CapacityLimiter(workers)

    async def run(self, job: Job) -> Reply:
        # Time spent waiting for a free worker does not count towards the time limit.
        async with self._slots:
            while True:
                manifest = self.store_views.manifest()
                try:
                    return await self._run_with_limits(await self.store_views.current(), job)
                except (OSError, RuntimeError):
                    # An erasure deletes the old build even while it is being read, so retry on the new one.
                    if self.store_views.manifest() == manifest:
                        raise

    async def _run_with_limits(self, store_view: StoreView, job: Job) -> Reply:
        seconds, start = self.limits.seconds, current_time()
        try:
            with fail_after(seconds + STARTING_SECONDS):
                return await to_process.run_sync(
                    work, store_view, job, self.limits, cancellable=True, limiter=self._processes
                )
        except (TimeoutError, BrokenWorkerProcess, MemoryError):
            if current_time() - start >= seconds:
                raise RefusedError(
                    HTTPStatus.GATEWAY_TIMEOUT,
                    f"The query was ended at the time limit of {seconds:g} s. "
                    "Put its most selective pattern first, or use `lakb query`, which has no limit.",
                ) from None
            raise RefusedError(
                HTTPStatus.INTERNAL_SERVER_ERROR,
                "The query ran out of memory or stack. Make it shorter, or have it sort and group fewer rows.",
            ) from None
