"""Page through the statements of a learning record store."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address
from typing import Any

import httpx
import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from lakb.errors import LakbError

ATTEMPTS = 5
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 120.0
TIMEOUT = httpx.Timeout(120, connect=10)
MAX_PAGE_BYTES = 256 << 20
PASSWORD = "LAKB_SOURCE_PASSWORD"


class Page(msgspec.Struct):
    """A StatementResult."""

    statements: list[msgspec.Raw]
    more: str | None = None


class _BusyError(httpx.TransportError):
    """The store may answer if it is asked again, after `pause` seconds if it says so."""

    def __init__(self, message: str, pause: float | None) -> None:
        super().__init__(message)
        self.pause = pause


class RecordStore(httpx.Client):
    """A connection to one store. The password goes to no other origin, and over plain HTTP to no other machine."""

    def __init__(self, url: str) -> None:
        """`url` is the store's xAPI endpoint or its `statements` resource, with any user name and filters."""
        try:
            given = httpx.URL(url)
        except httpx.InvalidURL:
            raise LakbError("The record store's URL is malformed.") from None
        path = given.path.rstrip("/").removesuffix("/statements") + "/statements"
        self.statements = given.copy_with(userinfo=b"", path=path, fragment=None)
        self.where = str(self.statements.copy_with(query=None))
        self.consistent_through: str | None = None
        """The store vouches that nothing older than this was missing from its first answer."""
        password = os.environ.get(PASSWORD)
        if given.username and password is None:
            raise LakbError(f"{self.where}: put the password of {given.username!r} in {PASSWORD}.")
        if given.username and given.scheme == "http" and not _is_this_machine(given.host):
            raise LakbError(
                f"{self.where}: a password is not sent unencrypted to another machine. Use https://."
            )
        super().__init__(
            auth=(given.username, password or "") if given.username else None,
            headers={"X-Experience-API-Version": "1.0.3", "Accept": "application/json"},
            timeout=TIMEOUT,
            trust_env=given.scheme == "https",  # A proxy could read plain HTTP.
        )

    def pages(self, since: datetime | None) -> Iterator[list[msgspec.Raw]]:
        """The statements stored after `since`, which is in UTC, or all of them, a page at a time."""
        url, followed = (
            self.statements.copy_merge_params(
                {"since": f"{since:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"} if since else {}
            ),
            set(),
        )
        while True:
            page = self._page(url)
            yield page.statements
            if not page.more:
                return
            url = self._within_store(url, page.more)
            if url in followed:
                raise LakbError(f"{self.where}: the store's pages lead in a circle.")
            followed.add(url)

    def _within_store(self, url: httpx.URL, link: str) -> httpx.URL:
        with suppress(httpx.InvalidURL):
            target = url.join(link).copy_with(userinfo=b"")
            if (target.scheme, target.host, target.port) == (url.scheme, url.host, url.port):
                return target
        raise LakbError(
            f"{self.where} points to another address, {link.partition('?')[0][:200]!r}, which is not followed. "
            "If that is the store, give it as the source."
        )

    def _page(self, url: httpx.URL) -> Page:
        retrying = Retrying(
            retry=retry_if_exception_type(httpx.TransportError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_pause,
            reraise=True,
        )
        try:
            return msgspec.json.decode(retrying(self._body, url), type=Page)
        except httpx.HTTPError as error:
            raise LakbError(
                f"{self.where}: no answer in {ATTEMPTS} tries ({error or type(error).__name__})."
            ) from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise LakbError(
                f"{self.where} does not answer with xAPI statements. Give the store's xAPI endpoint."
            ) from None

    def _body(self, url: httpx.URL, redirects: int = 3) -> bytes:
        with self.stream("GET", url) as response:
            status = f"{response.status_code} {response.reason_phrase}"
            if response.has_redirect_location and redirects:
                return self._body(self._within_store(url, response.headers["Location"]), redirects - 1)
            if response.status_code in (408, 429) or response.is_server_error:
                pause = response.headers.get("Retry-After", "")
                raise _BusyError(status, float(pause) if pause.isdecimal() else None)
            if not response.is_success:
                credentials = f"Check the user name in the URL, as in https://NAME@host/xapi, and {PASSWORD}."
                advice = credentials if response.status_code in (401, 403) else "Check the URL."
                raise LakbError(f"{self.where} answered {status}. {advice}")
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_PAGE_BYTES:
                    raise LakbError(
                        f"{self.where}: a page is larger than the limit of {MAX_PAGE_BYTES >> 20} MiB. "
                        "Add ?limit=1000 to the URL."
                    )
            self.consistent_through = self.consistent_through or response.headers.get(
                "X-Experience-API-Consistent-Through"
            )
            return bytes(body)


def _pause(state: RetryCallState) -> float:
    error: Any = state.outcome and state.outcome.exception()
    return min(getattr(error, "pause", None) or FIRST_PAUSE * 2 ** (state.attempt_number - 1), LONGEST_PAUSE)


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
