"""The services that may vouch for a user, as `lakb serve` is told of them."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lakb.errors import LakbError

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class OpenIdProvider:
    issuer: str
    client_id: str
    secret: str = field(repr=False)
    """Empty for a public client, which relies on PKCE alone."""
    claim: str
    """The claim that holds a user's name."""

    def __post_init__(self) -> None:
        check_url(self.issuer)


@dataclass(frozen=True)
class LtiPlatform:
    issuer: str
    client_id: str
    auth_url: str
    keys_url: str
    deployments: tuple[str, ...]
    """The ids that are accepted. With none, any of the client's is."""

    def __post_init__(self) -> None:
        for url in (self.issuer, self.auth_url, self.keys_url):
            check_url(url)


def check_url(url: str) -> str:
    """The `url`, unless it is no address, or one whose answers anyone on the network could forge."""
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    is_local = parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
    if not (is_local or (parts.scheme == "https" and parts.hostname)):
        raise LakbError(f"An address for signing in must start with https://, and {url!r} does not.")
    return url
