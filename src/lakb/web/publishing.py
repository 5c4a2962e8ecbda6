"""Load an export into another triple store, with the SPARQL 1.1 Graph Store Protocol."""

from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from ipaddress import ip_address
from tempfile import TemporaryFile
from typing import IO

import httpx
from pyoxigraph import NamedNode, RdfFormat
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from lakb.errors import LakbError
from lakb.kb.export import write_export
from lakb.queries import KnowledgeBase
from lakb.queries.export import triples_of

ATTEMPTS = 4
FIRST_PAUSE = 1.0
TIMEOUT = httpx.Timeout(900, connect=10)
RETRYABLE = {408, 429, 500, 502, 503, 504}
"""HTTP statuses after which a retry may succeed."""
ADVICE = {
    HTTPStatus.UNAUTHORIZED: "Set --user and LAKB_PUBLISH_PASSWORD, or LAKB_PUBLISH_TOKEN, to ones that it accepts.",
    HTTPStatus.FORBIDDEN: "Use an account that may write to this graph.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "Raise its limit on requests, or publish each run with --run.",
}


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    insecure: bool = False
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)


class _TransientError(LakbError):
    """A failure that is worth retrying."""


def publish(
    kb: KnowledgeBase,
    target: Target,
    graph: str | None = None,
    run: str | None = None,
    scope: str = "pseudonymous",
    notify: Callable[[str], None] = lambda message: None,
) -> tuple[str, int]:
    """Replace one named graph with the export. Gives the graph's name and the number of triples.

    `kb` is exported to the store at `target`. `graph` overrides the graph's name, `run` limits the export to
    one run, and `scope` is `pseudonymous`, `identified` or `aggregate`. `notify` is told of each retry.
    The export goes in a single PUT, which is idempotent, so a retry adds nothing twice.
    """
    url = _checked(target)
    # The default name depends on the secret key, so knowledge bases that share a store do not overwrite each other.
    run = None if run is None else kb.now().run_id(run)
    graph = graph or url.params.get("graph") or f"{kb.names.within(run)}graph/{kb.names.pseudonym('')[:8]}"
    try:
        NamedNode(graph)
    except ValueError:
        raise LakbError(f"The graph's name must be an absolute IRI, and {graph!r} is not.") from None

    def announce(state: RetryCallState) -> None:
        notify(f"{state.outcome and state.outcome.exception()} Trying again in {state.upcoming_sleep:g} s.")

    retrying = Retrying(
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_PAUSE),
        retry=retry_if_exception_type(_TransientError),
        before_sleep=announce,
        reraise=True,
    )
    triples = triples_of(kb, run, scope)
    # Ignore proxy settings for a store on this machine, so that the data does not leave it.
    client = httpx.Client(timeout=TIMEOUT, trust_env=not _is_local(url.host))
    with client, TemporaryFile(dir=kb.folder.path) as body:
        write_export(triples, body, RdfFormat.N_TRIPLES)
        retrying(_put, client, url.copy_set_param("graph", graph), body, target)
    return graph, len(triples)


def _checked(target: Target) -> httpx.URL:
    """The target's URL, once it and the credentials are valid. No error quotes it, as it may hold a secret."""
    try:
        url = httpx.URL(target.url)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise LakbError("The URL must start with http:// or https://, and name a host.")
    if url.userinfo:
        raise LakbError("Keep the password out of the URL: use --user and LAKB_PUBLISH_PASSWORD.")
    if "default" in url.params:
        raise LakbError("lakb replaces only a named graph, so take `default` out of the URL.")
    if url.scheme == "http" and not (target.insecure or _is_local(url.host)):
        raise LakbError(
            f"Plain http would send students' data to {url.host} unencrypted. Use https or --insecure."
        )
    if bool(target.user) != bool(target.password) or (target.user and target.token):
        raise LakbError("Give either --user with LAKB_PUBLISH_PASSWORD, or LAKB_PUBLISH_TOKEN, or neither.")
    if target.token and not (
        target.token.isascii() and target.token.isprintable() and " " not in target.token
    ):
        raise LakbError(
            "LAKB_PUBLISH_TOKEN holds a space, a line break or another character that no token has."
        )
    return url


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _put(client: httpx.Client, url: httpx.URL, body: IO[bytes], target: Target) -> None:
    # N-Triples is Turtle, and every store knows that media type.
    headers = {"Content-Type": "text/turtle"} | (
        {"Authorization": f"Bearer {target.token}"} if target.token else {}
    )
    try:
        auth = _authentication(client, url, target.user, target.password or "") if target.user else None
        body.seek(0)
        response = client.put(url, content=body, headers=headers, auth=auth or httpx.USE_CLIENT_DEFAULT)
    except httpx.TransportError as error:
        raise _TransientError(
            f"No answer from {url.netloc.decode()}: {error or type(error).__name__}."
        ) from None
    _check(response)


def _authentication(client: httpx.Client, url: httpx.URL, user: str, password: str) -> httpx.Auth:
    """Digest if the store asks for it, as Virtuoso does, and otherwise Basic."""
    empty = url.copy_set_param("graph", "urn:lakb:no-graph")
    challenges = client.get(empty).headers.get_list("www-authenticate")
    if not any(challenge.lower().startswith("digest") for challenge in challenges):
        return httpx.BasicAuth(user, password)
    # The challenge is answered on a request with no body, so that the export is sent only once.
    digest = httpx.DigestAuth(user, password)
    if (response := client.get(empty, auth=digest)).status_code == HTTPStatus.UNAUTHORIZED:
        _check(response)
    return digest


def _check(response: httpx.Response) -> None:
    status = response.status_code
    if status in (HTTPStatus.OK, HTTPStatus.CREATED, HTTPStatus.ACCEPTED, HTTPStatus.NO_CONTENT):
        return
    detail = " ".join(response.text.split())[:300] if status >= 400 and status not in ADVICE else ""
    answered = f"The store answered {status} {response.reason_phrase}{f' ({detail})' if detail else ''}."
    if status in RETRYABLE:
        raise _TransientError(answered)
    advice = ADVICE.get(status, "Check that the URL is that of its Graph Store Protocol service.")  # type: ignore[call-overload]
    raise LakbError(f"{answered} {advice}")
