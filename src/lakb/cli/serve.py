"""`lakb serve`."""

import os
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note, say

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
) -> None:
    """Serve pages for tutors, a SPARQL endpoint and linked data.

    Every request needs a user. Those from `lakb users add` have tokens of their own. The server's token is an
    analyst's, and comes from LAKB_TOKEN or is generated.
    """
    import secrets

    from lakb.kb.folder import Folder
    from lakb.web.app import Service
    from lakb.web.server import serve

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
        token, hosts, pseudonymous, workers, time_limit, size_limit, memory_limit, session_hours
    )
    serve(Folder.at(kb), host, port, service, ready)
