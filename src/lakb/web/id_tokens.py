"""What OpenID Connect and LTI 1.3 share: tie a sign-in to the browser that began it, and check its ID token."""

import logging
import sqlite3
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx
from authlib.oidc.core import IDToken
from joserfc import jwt
from joserfc.errors import ExpiredTokenError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from lakb.casework.sessions import use_nonce
from lakb.casework.users import hash_of, new_secret
from lakb.errors import LakbError
from lakb.web.providers import LOOPBACK_HOSTS, check_url
from lakb.web.replies import RefusedError

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512")
ATTEMPT_SECONDS = 10 * 60
CLOCK_SKEW_SECONDS = 15
TIMEOUT_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    """One try at signing in. Only its browser holds the `secret`, so the server stores nothing until it succeeds."""

    secret: str
    callback: str
    """The URL to which the provider sends the browser back."""

    @classmethod
    def begin(cls, request: Request, path: str) -> "Attempt":
        """A new attempt, which will come back to `path` on the host of the `request`."""
        return cls(new_secret(), _public_url(request, path))

    @classmethod
    def resume(cls, request: Request, state: str) -> "Attempt":
        """The attempt with this `state`, if the browser that sent the `request` began it."""
        attempt = cls(request.cookies.get(_cookie(state), ""), _public_url(request, request.scope["path"]))
        if not attempt.secret or attempt.state != state:
            raise refusal("This sign-in was not begun in this browser, or it took too long. Start again.")
        return attempt

    @property
    def is_secure(self) -> bool:
        return self.callback.startswith("https:")

    @property
    def state(self) -> str:
        return hash_of(f"state {self.secret}".encode())[:32]

    @property
    def nonce(self) -> str:
        return hash_of(f"nonce {self.secret}".encode())

    @property
    def code_verifier(self) -> str:
        return hash_of(f"verifier {self.secret}".encode())

    def redirect(self, url: str) -> Response:
        """Send the browser to the provider's `url`, with the secret in a cookie."""
        response = RedirectResponse(url, HTTPStatus.SEE_OTHER)
        self._set_cookie(response, self.secret, ATTEMPT_SECONDS)
        return response

    def finish(self, response: Response) -> Response:
        """The `response`, which now also deletes that cookie."""
        self._set_cookie(response, "", 0)
        return response

    def _set_cookie(self, response: Response, value: str, seconds: int) -> None:
        # A platform posts its launch from its own site. Browsers allow SameSite=None only with Secure.
        secure = self.is_secure
        response.set_cookie(
            _cookie(self.state),
            value,
            seconds,
            httponly=True,
            secure=secure,
            samesite="none" if secure else None,
        )


async def verified_claims(
    token: str, keys_url: str, issuer: str, client_id: str, nonce: str
) -> dict[str, Any]:
    """The claims of an ID token.

    Args:
        token: The signed token.
        keys_url: Where the issuer publishes its keys. They are fetched each time, so a change of key needs no restart.
        issuer: Who must have issued it. A slash at the end does not count.
        client_id: For whom it must be.
        nonce: That of the attempt which it must answer.
    """
    keys: Any = await fetch_json(keys_url)
    try:
        registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        decoded = jwt.decode(token, KeySet.import_key_set(keys), registry=registry)
        expected: Any = {
            "iss": {"values": [issuer.rstrip("/"), issuer.rstrip("/") + "/"]},
            "aud": {"value": client_id},
        }
        claims = IDToken(decoded.claims, decoded.header, expected, {"client_id": client_id, "nonce": nonce})
        claims.validate(leeway=CLOCK_SKEW_SECONDS)
    except ExpiredTokenError:
        raise refusal("This sign-in has expired. Start again.") from None
    except (JoseError, ValueError, TypeError, KeyError) as error:
        logger.warning("An ID token was refused: %s", error)
        raise refusal(
            "This sign-in is not valid: it is wrongly signed, or was made for something else."
        ) from None
    return dict(claims)


def spend(database: sqlite3.Connection, claims: dict[str, Any]) -> None:
    """Refuse an ID token whose `claims` have been used before."""
    if not use_nonce(database, claims["nonce"], claims["exp"] + CLOCK_SKEW_SECONDS):
        raise refusal("This sign-in has been used already. Start again.")


async def fetch_json(url: str, method: str = "GET", **options: Any) -> dict[str, Any]:
    """The JSON object that a provider gives at `url`. The `method` and `options` are those of httpx."""
    try:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            response = await client.request(method, check_url(url), **options)
        if method == "POST" and response.is_client_error:
            logger.warning("%s refused a sign-in: %s", url, response.text[:200])
            raise refusal("The identity provider refused this sign-in. Start again.")
        if isinstance(answer := response.raise_for_status().json(), dict):
            return answer
        raise ValueError("its answer is not a JSON object")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LakbError) as error:
        raise unusable(url, str(error) or type(error).__name__) from None


def refusal(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.FORBIDDEN, message)


def unusable(url: str, reason: str) -> RefusedError:
    """The error for a provider at `url` that fails. The `reason` goes to the server's log, and not to the client."""
    logger.warning("Signing in failed at %s: %s", url, reason)
    return RefusedError(
        HTTPStatus.BAD_GATEWAY, "The service that signs you in is not answering as it should."
    )


def _cookie(state: str) -> str:
    return f"lakb-attempt-{state}"


def _public_url(request: Request, path: str) -> str:
    """Any host but the loopback interface is taken to be behind TLS, whether or not its proxy says so."""
    scheme = request.url.scheme if request.url.hostname in LOOPBACK_HOSTS else "https"
    return f"{scheme}://{request.url.netloc}{path}"
