"""Require the token on every request, and add security headers to every response."""

import binascii
import secrets
from base64 import b64decode
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]
TOKEN_NEEDED = (
    "This server needs its token. Open the link that `lakb serve` printed, "
    "or send the token as `Authorization: Bearer` or as a Basic password.\n"
)


class TokenAuthentication:
    """ASGI middleware that passes a request to `app` only if it has the `token` or the session cookie."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()
        # Browsers send a host's cookies to all its ports, where another program could read them. So the cookie
        # holds a session id that is valid only until this server stops, and never the token.
        self.session = secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SECURITY_HEADERS]
            await send(message)

        response = self._intercept(Request(scope)) if scope["type"] != "lifespan" else None
        await (response or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """A refusal, or the redirect that signs a browser in. None if the request may reach the application."""
        headers, cookie = request.headers, f"lakb-{request.scope['server'][1]}"
        from_other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if from_other_site and headers.get("sec-fetch-dest") != "document":
            return PlainTextResponse("Other sites' pages may link here, and no more.\n", HTTPStatus.FORBIDDEN)
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token", "").encode()):
            redirect = RedirectResponse("/", HTTPStatus.SEE_OTHER)
            redirect.set_cookie(cookie, self.session, httponly=True, secure=request.url.scheme == "https")
            return redirect
        if self._is_token(_credential(headers.get("authorization", ""))) or secrets.compare_digest(
            request.cookies.get(cookie, "").encode(), self.session.encode()
        ):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="lakb", charset="UTF-8"'}
        return PlainTextResponse(TOKEN_NEEDED, HTTPStatus.UNAUTHORIZED, challenge)

    def _is_token(self, given: bytes) -> bool:
        return bool(given) and secrets.compare_digest(given, self.token)


def _credential(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except binascii.Error:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
