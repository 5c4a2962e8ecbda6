"""The addresses at which a browser starts and ends a session. They give nothing from the knowledge base."""

import sqlite3
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from lakb.casework.users import SERVER_TOKEN_USER, User, user_with_token
from lakb.errors import LakbError
from lakb.web.accounts import Accounts
from lakb.web.calls import decoded_pairs
from lakb.web.rendering import render_sign_in
from lakb.web.replies import HTML

TOKEN_NEEDED = (
    "This server needs a token. Open your sign-in link, "
    "or send the token as `Authorization: Bearer` or as a Basic password.\n"
)
WRONG_TOKEN = "This token is not valid. It may be incomplete, or its user may have been removed."


class SignIn:
    """Starts sessions in `accounts`, whose secrets go in the `cookie` of this name."""

    def __init__(self, accounts: Accounts, cookie: str) -> None:
        self.accounts, self.cookie = accounts, cookie
        self.routes: dict[str, Route] = {}
        self.paths_for_other_sites: set[str] = set()
        self.add("/sign-in", self._form, ["GET", "POST"])
        self.add("/sign-out", self._sign_out, ["POST"])

    def add(
        self,
        path: str,
        handler: Callable[[Request], Awaitable[Response]],
        methods: list[str],
        for_other_sites: bool = False,
    ) -> None:
        """Have `handler` answer these `methods` at `path` with no user and, if `for_other_sites`, from any page."""
        self.routes[path] = Route(path, handler, methods=methods)
        if for_other_sites:
            self.paths_for_other_sites.add(path)

    def secret_in(self, request: Request) -> str:
        return request.cookies.get(self.cookie, "")

    def challenge(self, request: Request, message: str | None = None) -> Response:
        """The answer to a `request` with no user: for a browser the sign-in page, which shows any `message`."""
        if HTML not in request.headers.get("accept", ""):
            challenge = {"WWW-Authenticate": 'Basic realm="lakb", charset="UTF-8"'}
            return PlainTextResponse(TOKEN_NEEDED, HTTPStatus.UNAUTHORIZED, challenge)
        # Asked for Basic, a browser would show its own dialog, and keep the password after a sign-out.
        return HTMLResponse(self.page(message), HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})

    async def with_token(self, request: Request, token: str) -> Response:
        """Start a session for the holder of a `token`."""
        given = token.strip().encode()
        if not (user := self.accounts.with_token(given)):
            return self.challenge(request, WRONG_TOKEN)

        def find(database: sqlite3.Connection) -> User:
            if user != SERVER_TOKEN_USER and not user_with_token(database, given):
                raise LakbError(WRONG_TOKEN)
            return user

        return await self.welcome(request, find)

    async def welcome(
        self,
        request: Request,
        find: Callable[[sqlite3.Connection], User],
        target: str = "/",
        secure: bool = False,
    ) -> Response:
        """Start a session for the user that `find` gives, and send the browser to the path `target`.

        The cookie is kept to https if the request came that way, or is known to be `secure`.
        """
        secret = await self.accounts.sign_in(find, replaced=self.secret_in(request))
        response = RedirectResponse(target, HTTPStatus.SEE_OTHER)
        response.set_cookie(
            self.cookie, secret, httponly=True, secure=secure or request.url.scheme == "https"
        )
        return response

    async def _form(self, request: Request) -> Response:
        if request.method != "POST":
            return HTMLResponse(self.page(None))
        return await self.with_token(request, dict(decoded_pairs(await request.body())).get("token", ""))

    async def _sign_out(self, request: Request) -> Response:
        if self.accounts.with_session(secret := self.secret_in(request)):
            await self.accounts.sign_out(secret)
        response = RedirectResponse("/sign-in", HTTPStatus.SEE_OTHER)
        response.delete_cookie(self.cookie)
        return response

    def page(self, message: str | None) -> str:
        """The sign-in page, with any `message` about what went wrong."""
        return render_sign_in(message, provider="/oidc/login" in self.routes)
