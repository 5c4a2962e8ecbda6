"""Sign in with an LTI 1.3 launch, which opens a course's run for its instructors."""

import sqlite3
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from lakb.casework.users import Role, User, user_named, was_removed
from lakb.web.calls import decoded_pairs
from lakb.web.id_tokens import Attempt, refusal, spend, verified_claims
from lakb.web.links import address
from lakb.web.providers import LtiPlatform
from lakb.web.rendering import render_sign_in
from lakb.web.sign_in import SignIn

LOGIN, LAUNCH = "/lti/login", "/lti/launch"
CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
MEMBERSHIP = "http://purl.imsglobal.org/vocab/lis/v2/membership"


@dataclass(frozen=True)
class LtiSignIn:
    """The two steps by which the `platform` has an instructor `sign_in`."""

    sign_in: SignIn
    platform: LtiPlatform

    def add_routes(self) -> None:
        self.sign_in.add(LOGIN, self._begin, ["GET", "POST"], for_other_sites=True)
        self.sign_in.add(LAUNCH, self._launch, ["POST"], for_other_sites=True)

    async def _begin(self, request: Request) -> Response:
        platform = self.platform
        given = dict(decoded_pairs(request.scope["query_string"]) + decoded_pairs(await request.body()))
        issuer, client_id = given.get("iss", ""), given.get("client_id", platform.client_id)
        if (issuer.rstrip("/"), client_id) != (platform.issuer.rstrip("/"), platform.client_id):
            raise refusal("This server does not know the platform or the tool that this launch came from.")
        if request.headers.get("sec-fetch-dest") == "iframe":
            return self._way_out_of_frame(given)
        attempt = Attempt.begin(request, LAUNCH)
        url = prepare_grant_uri(
            platform.auth_url,
            platform.client_id,
            "id_token",
            attempt.callback,
            "openid",
            attempt.state,
            nonce=attempt.nonce,
            response_mode="form_post",
            prompt="none",
            login_hint=given.get("login_hint"),
            lti_message_hint=given.get("lti_message_hint"),
        )
        return attempt.redirect(url)

    def _way_out_of_frame(self, given: dict[str, str]) -> Response:
        """Browsers keep cookies from a page inside another site's, so the launch goes on in a window of its own."""
        page = render_sign_in(None, launch=f"{LOGIN}?{urlencode(given)}")
        policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors *"
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    async def _launch(self, request: Request) -> Response:
        platform, form = self.platform, dict(decoded_pairs(await request.body()))
        attempt = Attempt.resume(request, form.get("state", ""))
        claims = await verified_claims(
            form.get("id_token", ""), platform.keys_url, platform.issuer, platform.client_id, attempt.nonce
        )
        run = self._run(claims)
        ids = [_text(claims, f"{CLAIM}ext", "user_username"), _text(claims, "email"), str(claims["sub"])]

        def find(database: sqlite3.Connection) -> User:
            spend(database, claims)
            return _instructor(database, list(filter(None, ids)), run)

        target = address("worklist", run=run)
        return attempt.finish(await self.sign_in.welcome(request, find, target, attempt.is_secure))

    def _run(self, claims: dict[str, Any]) -> str:
        """The run that an instructor's launch opens. It is never a custom parameter, which any teacher can set."""
        kind = (_text(claims, f"{CLAIM}message_type"), _text(claims, f"{CLAIM}version"))
        if kind != ("LtiResourceLinkRequest", "1.3.0"):
            raise refusal("This is not an LTI 1.3 launch from a link in a course.")
        deployment, accepted = _text(claims, f"{CLAIM}deployment_id"), self.platform.deployments
        if not deployment or (accepted and deployment not in accepted):
            raise refusal("This launch is from a deployment of the tool that this server does not accept.")
        roles = claims.get(f"{CLAIM}roles")
        if not (isinstance(roles, list) and _holds(roles, "Instructor") and not _holds(roles, "Learner")):
            raise refusal("This is only for the course's teachers.")
        if not (run := _text(claims, f"{CLAIM}context", "label")):
            raise refusal("This launch does not give its course's short name.")
        return run


def _instructor(database: sqlite3.Connection, ids: list[str], run: str) -> User:
    """They need not be in the users table. If they are, they go by that name, and its lead sees the whole run."""
    # The last id is the platform's own number for them, which could be someone else's user name.
    named = (user_named(database, id_) for id_ in ids[:-1] or ids)
    known = next(filter(None, named), None)
    if known is None and any(was_removed(database, id_) for id_ in ids):
        raise refusal("You have been removed as a user here. Ask whoever runs this server to add you again.")
    user = known or User(ids[0], Role.TUTOR)
    # Someone who was made the lead of other runs may be only a tutor in this one.
    role = Role.TUTOR if user.runs and run not in user.runs else min(user.role, Role.LEAD)
    return User(user.name, role, (run,), launched=True, aliases=tuple(ids))


def _holds(roles: list[Any], name: str) -> bool:
    """Whether one of the `roles` is the course role `name`, or a part of it. Those in the institution do not count."""
    return any(
        role in (name, f"{MEMBERSHIP}#{name}") or str(role).startswith(f"{MEMBERSHIP}/{name}#")
        for role in roles
    )


def _text(claims: Any, *keys: str) -> str:
    """The text under these nested `keys`, or an empty one."""
    for key in keys:
        claims = claims.get(key) if isinstance(claims, dict) else None
    return claims.strip() if isinstance(claims, str) else ""
