"""The ASGI application. It turns each request into a job for a worker."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from lakb.casework.users import SERVER_TOKEN_USER, Role
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.keys import key_of
from lakb.limits import Limits
from lakb.ontology.sparql import MAX_LENGTH
from lakb.web.accounts import Accounts
from lakb.web.authentication import Authentication
from lakb.web.calls import Call
from lakb.web.jobs import Job
from lakb.web.providers import LtiPlatform, OpenIdProvider
from lakb.web.rendering import render_error
from lakb.web.replies import HTML, RefusedError, Reply
from lakb.web.routes import ROUTES
from lakb.web.routing import Route
from lakb.web.sign_in import SignIn
from lakb.web.workers import Executor, StoreViewProvider

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
PAGE_LIMITS = Limits(seconds=120)
MEGABYTE = 1_000_000
HOUR = 60 * 60
NO_SUCH_PAGE = "There is no page at this address. It may be mistyped, or cut short."


@dataclass(frozen=True)
class Service:
    """The options of `lakb serve`. The limits on time, size and memory apply to each query."""

    token: str
    hosts: tuple[str, ...]
    """The names by which clients may call the server, beside those of the loopback interface."""
    pseudonymous: bool
    workers: int
    seconds: float
    result_megabytes: float
    memory_megabytes: int
    session_hours: float
    openid: OpenIdProvider | None = None
    lti: LtiPlatform | None = None


def application(folder: Folder, service: Service) -> Starlette:
    """The ASGI application for the knowledge base in `folder`, with the options in `service`."""
    accounts = Accounts(folder, service.token, service.session_hours * HOUR)
    handlers = _Handlers(folder, service, accounts)
    # Browsers send a host's cookies to all its ports, so each server on it names its own.
    sign_in = SignIn(accounts, f"lakb-{key_of([str(folder.path), service.pseudonymous])[:8]}")
    # Authlib is slow to import, and a server with only tokens has no use for it.
    if service.openid:
        from lakb.web.openid import OpenIdSignIn

        OpenIdSignIn(sign_in, service.openid).add_routes()
    if service.lti:
        from lakb.web.lti import LtiSignIn

        LtiSignIn(sign_in, service.lti).add_routes()
    errors = (RefusedError, LakbError, ClientDisconnect, HTTPException)
    return Starlette(
        routes=[
            *(routing.Route(r.path, partial(handlers.respond, r), methods=r.methods) for r in ROUTES),
            *sign_in.routes.values(),
            routing.Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        ],
        middleware=[
            Middleware(
                TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *service.hosts], www_redirect=False
            ),
            Middleware(Authentication, sign_in=sign_in),
        ],
        exception_handlers=dict.fromkeys(errors, partial(_error_response, sign_in)),
        lifespan=handlers.lifespan,
        max_body_size=4 * MAX_LENGTH,
    )


class _Handlers:
    def __init__(self, folder: Folder, service: Service, accounts: Accounts) -> None:
        self.folder, self.accounts = folder, accounts
        store_views = StoreViewProvider(folder, service.pseudonymous)
        self.page_executor = Executor(store_views, service.workers, PAGE_LIMITS)
        # Each worker works out a tutor's list anew after a build, so more of them than cores only adds work.
        self.quick_executor = Executor(store_views, min(service.workers, os.cpu_count() or 1), PAGE_LIMITS)
        self.query_executor = Executor(
            store_views, service.workers, Limits(service.seconds, service.memory_megabytes * MEGABYTE)
        )
        self.max_bytes = int(service.result_megabytes * MEGABYTE)

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        """Start a worker before the first request."""
        route = next(route for route in ROUTES if route.path == "/queries")
        await self.page_executor.run(Job(route, SERVER_TOKEN_USER, Call(self.folder, self.max_bytes)))
        with self.accounts.opened():
            yield

    async def respond(self, route: Route, request: Request) -> Response:
        job = Job(route, request.user, await self._call(request))
        if route.is_query:
            reply = await self._query(request, job)
        elif route.is_quick and job.user.role is Role.TUTOR:
            reply = await self.quick_executor.run(job)
        else:
            reply = await self.page_executor.run(job)
        if reply.seen:
            await self.accounts.note(job.user, reply.seen)
        if reply.location:
            return RedirectResponse(reply.location, HTTPStatus.SEE_OTHER)
        return Response(reply.body, media_type=reply.media_type, headers={"Vary": "Accept", **reply.headers})

    async def _call(self, request: Request) -> Call:
        return Call(
            self.folder,
            self.max_bytes,
            method=request.method,
            url=str(request.base_url.replace(path=request.scope["path"])),
            raw_path=request.scope["raw_path"].decode("latin-1"),
            path_parameters=request.path_params,
            query_string=request.scope["query_string"],
            accept=_accept(request),
            content_type=request.headers.get("content-type", "").partition(";")[0].strip().lower(),
            body=await request.body(),
        )

    async def _query(self, request: Request, job: Job) -> Reply:
        """Run a query's job, and cancel it if the client disconnects first."""
        answer = asyncio.create_task(self.query_executor.run(job))
        disconnect = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answer, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ClientDisconnect
            return answer.result()
        except asyncio.CancelledError:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.") from None
        finally:
            answer.cancel()
            disconnect.cancel()


def _accept(request: Request) -> str:
    return ", ".join(request.headers.getlist("accept"))


async def _error_response(sign_in: SignIn, request: Request, error: Exception) -> Response:
    status, message, headers = HTTPStatus.BAD_REQUEST, str(error), None
    if isinstance(error, RefusedError):
        status, message = error.status, error.message
    elif isinstance(error, HTTPException):
        status, headers = HTTPStatus(error.status_code), error.headers
        message = NO_SUCH_PAGE if status is HTTPStatus.NOT_FOUND else f"{status.description}."
    if HTML in _accept(request):
        # Someone who has not signed in gets no stylesheet, and the sign-in page holds its own.
        page = render_error(status.phrase, message) if "user" in request.scope else sign_in.page(message)
        return HTMLResponse(page, status, headers)
    return PlainTextResponse(message + "\n", status, headers)
