"""`lakb serve`."""

import os
from pathlib import Path
from typing import Any

import click

from lakb.cli import options
from lakb.cli.output import note, say
from lakb.web.providers import LtiPlatform, OpenIdProvider

POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.command("serve", context_settings={"show_default": True})
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="Also answer to this name.")
@click.option("--pseudonymous", is_flag=True, help="Serve only what a default export holds.")
@click.option("--time-limit", type=POSITIVE, default=30, metavar="SECONDS", help="For each query.")
@click.option("--size-limit", type=POSITIVE, default=100, metavar="MB", help="For each query's result.")
@click.option("--memory-limit", type=click.IntRange(100), default=2000, metavar="MB", help="For each query.")
@click.option("--workers", type=click.IntRange(1, 256), default=4, help="How many queries run at once.")
@click.option("--session-hours", type=POSITIVE, default=12, metavar="HOURS", help="How long a sign-in lasts.")
@click.option("--oidc-issuer", metavar="URL", help="Let users sign in with this OpenID Connect provider.")
@click.option(
    "--oidc-client-id", metavar="ID", help="Its id for lakb. The secret comes from LAKB_OIDC_SECRET."
)
@click.option("--oidc-claim", default="email", metavar="NAME", help="The claim that holds a user's name.")
@click.option("--lti-issuer", metavar="URL", help="Accept LTI 1.3 launches from this platform.")
@click.option("--lti-client-id", metavar="ID", help="Its id for lakb.")
@click.option("--lti-auth-url", metavar="URL", help="Its authentication request URL, if it is not Moodle.")
@click.option("--lti-keys-url", metavar="URL", help="Its public keyset URL, if it is not Moodle.")
@click.option("--lti-deployment", multiple=True, metavar="ID", help="Accept only this deployment.")
@options.kb
def command(
    port: int,
    host: str,
    hosts: tuple[str, ...],
    pseudonymous: bool,
    time_limit: float,
    size_limit: float,
    memory_limit: int,
    workers: int,
    session_hours: float,
    kb: Path | None,
    **sign_in: Any,
) -> None:
    """Serve pages for tutors, a SPARQL endpoint and linked data.

    Every request needs a user. Those from `lakb users add` have tokens of their own. The server's token is an
    analyst's, and comes from LAKB_TOKEN or is generated.
    """
    import secrets

    from lakb.kb.folder import Folder
    from lakb.web.app import Service
    from lakb.web.server import serve

    openid, lti = _openid(**_prefixed(sign_in, "oidc_")), _lti(**_prefixed(sign_in, "lti_"))
    given = os.environ.get("LAKB_TOKEN", "").strip()
    token = given or secrets.token_urlsafe(24)

    def ready(address: str) -> None:
        # A token that was given may outlive this server, and the output may go to a log.
        say(address if given else f"{address}?token={token}")
        note(
            "Sign in with a user's token, or with LAKB_TOKEN as an analyst."
            if given
            else "Open this link to sign in as an analyst.",
            f"The SPARQL endpoint is {address}sparql. Ctrl-C stops the server.",
        )
        if host not in ("127.0.0.1", "::1", "localhost"):
            note("This is plain http, so put it behind a proxy with TLS. Name its hosts with --allow-host.")

    service = Service(
        token, hosts, pseudonymous, workers, time_limit, size_limit, memory_limit, session_hours, openid, lti
    )
    serve(Folder.at(kb), host, port, service, ready)


def _prefixed(values: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def _openid(issuer: str | None, client_id: str | None, claim: str) -> OpenIdProvider | None:
    if not (issuer or client_id):
        return None
    if not (issuer and client_id):
        raise click.UsageError("OpenID Connect needs both --oidc-issuer and --oidc-client-id.")
    return OpenIdProvider(issuer, client_id, os.environ.get("LAKB_OIDC_SECRET", "").strip(), claim)


def _lti(
    issuer: str | None,
    client_id: str | None,
    auth_url: str | None,
    keys_url: str | None,
    deployment: tuple[str, ...],
) -> LtiPlatform | None:
    if not (issuer or client_id or auth_url or keys_url or deployment):
        return None
    if not (issuer and client_id):
        raise click.UsageError("LTI needs both --lti-issuer and --lti-client-id.")
    moodle = f"{issuer.rstrip('/')}/mod/lti"
    return LtiPlatform(
        issuer, client_id, auth_url or f"{moodle}/auth.php", keys_url or f"{moodle}/certs.php", deployment
    )
