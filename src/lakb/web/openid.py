"""Sign in with OpenID Connect: the authorization code flow, with PKCE."""

import sqlite3
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from starlette.requests import Request
from starlette.responses import Response

from lakb.casework.users import User, user_named
from lakb.web.id_tokens import Attempt, fetch_json, refusal, spend, unusable, verified_claims
from lakb.web.providers import OpenIdProvider
from lakb.web.sign_in import SignIn

CALLBACK = "/oidc/callback"
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


@dataclass(frozen=True)
class OpenIdSignIn:
    """The `provider` says who someone is, and the users table says whether they may `sign_in`."""

    sign_in: SignIn
    provider: OpenIdProvider

    def add_routes(self) -> None:
        self.sign_in.add("/oidc/login", self._begin, ["GET"])
        self.sign_in.add(CALLBACK, self._finish, ["GET"])

    async def _begin(self, request: Request) -> Response:
        attempt, metadata = Attempt.begin(request, CALLBACK), await self._metadata()
        url = prepare_grant_uri(
            metadata["authorization_endpoint"],
            self.provider.client_id,
            "code",
            attempt.callback,
            "openid email profile",
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.code_verifier),
            code_challenge_method="S256",
        )
        return attempt.redirect(url)

    async def _finish(self, request: Request) -> Response:
        attempt = Attempt.resume(request, request.query_params.get("state", ""))
        if not (code := request.query_params.get("code")):
            raise refusal("The identity provider did not sign you in.")
        claims = await self._claims(attempt, code)
        name = claims.get(self.provider.claim)
        if not isinstance(name, str):
            raise refusal(
                f"The identity provider did not give your {self.provider.claim}, by which users are known."
            )
        if self.provider.claim == "email" and claims.get("email_verified") in (False, "false"):
            raise refusal(f"The identity provider has not verified the address {name}.")

        def find(database: sqlite3.Connection) -> User:
            spend(database, claims)
            if not (user := user_named(database, name)):
                raise refusal(f"{name} is not a user here. Ask whoever runs this server to add you.")
            return user

        return attempt.finish(await self.sign_in.welcome(request, find, secure=attempt.is_secure))

    async def _claims(self, attempt: Attempt, code: str) -> dict[str, Any]:
        """Exchange the `code` for an ID token. A provider may give the user's name only at its UserInfo endpoint."""
        provider, metadata = self.provider, await self._metadata()
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.callback,
            "code_verifier": attempt.code_verifier,
        }
        basic = (quote_plus(provider.client_id), quote_plus(provider.secret)) if provider.secret else None
        form |= {} if basic else {"client_id": provider.client_id}
        tokens = await fetch_json(metadata["token_endpoint"], "POST", data=form, auth=basic)
        claims = await verified_claims(
            str(tokens.get("id_token")),
            metadata["jwks_uri"],
            metadata["issuer"],
            provider.client_id,
            attempt.nonce,
        )
        if provider.claim not in claims and "userinfo_endpoint" in metadata:
            bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
            details = await fetch_json(metadata["userinfo_endpoint"], headers=bearer)
            if details.get("sub") == claims["sub"]:
                return details | claims
        return claims

    async def _metadata(self) -> dict[str, Any]:
        issuer = self.provider.issuer.rstrip("/")
        metadata = await fetch_json(url := f"{issuer}/.well-known/openid-configuration")
        if str(metadata.get("issuer")).rstrip("/") != issuer:
            raise unusable(url, f"it names another issuer, {metadata.get('issuer')!r}")
        if lacking := [name for name in ENDPOINTS if not isinstance(metadata.get(name), str)]:
            raise unusable(url, f"it gives no {lacking[0]}")
        return metadata
