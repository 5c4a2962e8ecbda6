"""The routes. Each turns a request into a job for a worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.limits import Limits
from lakb.ontology.sparql import MAX_LENGTH
from lakb.ontology.terms import LAKB
from lakb.queries.linked import CONTEXT
from lakb.web import pages, protocol, resources
from lakb.web.authentication import TokenAuthentication
from lakb.web.jobs import Job
from lakb.web.rendering import render_error
from lakb.web.replies import HTML, RefusedError, Reply
from lakb.web.views import RUN_VIEWS
from lakb.web.workers import Executor, StoreViewProvider

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
PAGE_LIMITS = Limits(seconds=120)
MEGABYTE = 1_000_000
FORM, DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"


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


def application(folder: Folder, service: Service) -> Starlette:
    """The ASGI application for the knowledge base in `folder`, with the options in `service`."""
    handlers = _Handlers(folder, service)
    return Starlette(
        routes=[
            Route("/sparql", handlers.sparql, methods=["GET", "POST"]),
            Route("/queries", handlers.queries),
            Route("/queries/{name}", handlers.named_query),
            Route("/", partial(handlers.page, "overview")),
            *(Route(f"/{view}", partial(handlers.page, view)) for view in (*RUN_VIEWS, "search", "query")),
            Route("/student", handlers.student),
            Route("/ontology", handlers.ontology),
            Route("/ontology/{term}", handlers.resource),
            Route("/id/{path:path}", handlers.resource),
            Route("/resource", handlers.resource),
            Route("/context.jsonld", lambda request: FileResponse(CONTEXT, media_type="application/ld+json")),
            Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        ],
        middleware=[
            Middleware(
                TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *service.hosts], www_redirect=False
            ),
            Middleware(TokenAuthentication, token=service.token),
        ],
        exception_handlers=dict.fromkeys((RefusedError, LakbError, ClientDisconnect), _error_response),
        lifespan=handlers.lifespan,
        max_body_size=4 * MAX_LENGTH,
    )


class _Handlers:
    def __init__(self, folder: Folder, service: Service) -> None:
        self.store_views = store_views = StoreViewProvider(folder, service.pseudonymous)
        self.page_executor = Executor(store_views, service.workers, PAGE_LIMITS)
        self.query_executor = Executor(
            store_views, service.workers, Limits(service.seconds, service.memory_megabytes * MEGABYTE)
        )
        self.max_bytes = int(service.result_megabytes * MEGABYTE)

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        """Start a worker before the first request."""
        await self.page_executor.run(protocol.list_queries)
        yield

    async def sparql(self, request: Request) -> Response:
        text, accept = await _query_text(request), _accept(request)
        if text is not None:
            return await self._query(
                request, partial(protocol.answer, text=text, accept=accept, max_bytes=self.max_bytes)
            )
        if HTML in accept:
            return RedirectResponse("/query", HTTPStatus.SEE_OTHER)
        endpoint = str(request.url.replace(query=""))
        return await self._page(partial(protocol.describe_service, endpoint=endpoint, accept=accept))

    async def queries(self, request: Request) -> Response:
        return await self._page(protocol.list_queries)

    async def named_query(self, request: Request) -> Response:
        job = partial(
            protocol.answer_named,
            name=request.path_params["name"],
            parameters=_parameters(request),
            accept=_accept(request),
            max_bytes=self.max_bytes,
        )
        return await self._query(request, job)

    async def page(self, view: str, request: Request) -> Response:
        job = partial(pages.page, name=view, parameters=_parameters(request))
        return await self._page(job)

    async def student(self, request: Request) -> Response:
        job = partial(pages.profile, parameters=_parameters(request), accept=_accept(request))
        return await self._page(job)

    async def ontology(self, request: Request) -> Response:
        job = partial(resources.describe_ontology, accept=_accept(request))
        return await self._page(job)

    async def resource(self, request: Request) -> Response:
        path_parameters = request.path_params
        if "path" in path_parameters:
            # An IRI keeps its percent signs, so the path is taken as it was sent.
            base = self.store_views.manifest()["base_iri"]
            iri = base + request.scope["raw_path"].decode("latin-1").removeprefix("/id/")
        elif "term" in path_parameters:
            iri = LAKB.iri + path_parameters["term"]
        else:
            iri = _parameters(request).get("iri", "")
        job = partial(resources.describe_resource, iri=iri, accept=_accept(request))
        return await self._page(job)

    async def _page(self, job: Job) -> Response:
        return _response(await self.page_executor.run(job))

    async def _query(self, request: Request, job: Job) -> Response:
        """Run a query's job, and cancel it if the client disconnects first."""
        await request.body()
        answer = asyncio.create_task(self.query_executor.run(job))
        disconnect = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answer, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ClientDisconnect
            return _response(answer.result())
        except asyncio.CancelledError:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.") from None
        finally:
            answer.cancel()
            disconnect.cancel()


async def _query_text(request: Request) -> str | None:
    """The query in a GET, a form POST or a direct POST. None for a GET that asks for the service description."""
    pairs = _pairs(request.scope["query_string"])
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if request.method == "POST":
        if kind == FORM:
            pairs += _pairs(await request.body())
        elif kind in (DIRECT, "application/sparql-update"):
            pairs.append((kind.removeprefix("application/sparql-"), _decoded(await request.body())))
        else:
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Post a query as {FORM} or {DIRECT}.")
    keys = {key for key, value in pairs if value}
    if "update" in keys:
        raise RefusedError(HTTPStatus.FORBIDDEN, "This endpoint only reads. To add knowledge, write a rule.")
    if keys & {"default-graph-uri", "named-graph-uri"}:
        raise LakbError(
            "Everything is in the default graph, so name no default-graph-uri or named-graph-uri."
        )
    texts = [value for key, value in pairs if key == "query"]
    if len(texts) > 1 or (request.method == "POST" and not texts):
        raise LakbError("Send exactly one parameter called query.")
    return texts[0] if texts else None


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise LakbError("The request is not in UTF-8.") from None


def _pairs(data: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(_decoded(data), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise LakbError("The request's parameters are not in UTF-8.") from None


def _parameters(request: Request) -> dict[str, str]:
    pairs = _pairs(request.scope["query_string"])
    if len(dict(pairs)) < len(pairs):
        raise LakbError("Each parameter takes one value, and one was given twice.")
    return dict(pairs)


def _accept(request: Request) -> str:
    return ", ".join(request.headers.getlist("accept"))


def _response(reply: Reply) -> Response:
    return Response(reply.body, media_type=reply.media_type, headers={"Vary": "Accept"})


async def _error_response(request: Request, error: Exception) -> Response:
    refused = error if isinstance(error, RefusedError) else RefusedError(HTTPStatus.BAD_REQUEST, str(error))
    if HTML in _accept(request):
        return HTMLResponse(render_error(refused.status.phrase, refused.message), refused.status)
    return PlainTextResponse(refused.message + "\n", refused.status)
