"""Find the user of every request, refuse what other sites send, and add security headers to every response."""

import binascii
from base64 import b64decode
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lakb.errors import LakbError
from lakb.web.sign_in import SignIn

SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    # With no-referrer, a browser would give the origin of this server's own forms as "null".
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Authentication:
    """ASGI middleware that passes a request to `app` only with its user, or on its way to `sign_in`."""

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self.app, self.sign_in = app, sign_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                message["headers"] = [*message["headers"], *(h for h in SECURITY_HEADERS if h[0] not in own)]
            await send(message)

        try:
            response = await self._intercept(Request(scope)) if scope["type"] != "lifespan" else None
        except LakbError:
            # The reason names files, and the client has not signed in.
            response = PlainTextResponse("Nobody can sign in just now.\n", HTTPStatus.SERVICE_UNAVAILABLE)
        await (response or self.app)(scope, receive, send_with_headers)

    async def _intercept(self, request: Request) -> Response | None:
        """A refusal, or the redirect that signs a browser in. None if the request may reach the application."""
        path, accounts = request.scope["path"], self.sign_in.accounts
        if path not in self.sign_in.paths_for_other_sites and _is_forged(request):
            return PlainTextResponse("Other sites' pages may link here, and no more.\n", HTTPStatus.FORBIDDEN)
        if path in self.sign_in.routes:
            return None
        if path == "/" and "token" in request.query_params:
            return await self.sign_in.with_token(request, request.query_params["token"])
        user = accounts.with_token(_credential(request.headers.get("authorization", "")))
        if user := user or accounts.with_session(self.sign_in.secret_in(request)):
            request.scope["user"] = user
            return None
        return self.sign_in.challenge(request)


def _is_forged(request: Request) -> bool:
    """Whether a browser sent this for another site's page, other than to follow a link.

    Every current browser sends Sec-Fetch-Site over https and Origin with a POST. A client with neither is
    no browser, and has no cookie that another site could borrow.
    """
    headers = request.headers
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if request.method in ("GET", "HEAD"):
        return site in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
    if site is not None:
        return site not in ("same-origin", "none")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _credential(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except binascii.Error:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
