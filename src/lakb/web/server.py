"""Listen on a socket, and serve until interrupted."""

import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address

import uvicorn

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.queries import KnowledgeBase
from lakb.web.app import Service, application

MIN_TOKEN_LENGTH = 16
"""Required only of a server that other machines can reach."""
MAX_HEADER_BYTES = 256 * 1024
"""The limit on the request line and headers. It is large because a GET carries its query in the URL."""


def serve(folder: Folder, host: str, port: int, service: Service, ready: Callable[[str], None]) -> None:
    """Serve the knowledge base in `folder` on `host` and `port`, with the options in `service`.

    `ready` is called with the server's URL once it accepts requests.
    """
    # A missing or damaged knowledge base is reported before anything listens.
    KnowledgeBase(folder)
    if wrong := [name for name in service.hosts if not re.fullmatch(r"[\w.-]+|\[[\w:.]+\]", name)]:
        raise LakbError(
            f"--allow-host takes a host's name with no port or wildcard, and {wrong[0]!r} is not one."
        )
    name = f"[{host}]" if ":" in host else host
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if (service.hosts or not ip_address(address).is_loopback) and len(service.token) < MIN_TOKEN_LENGTH:
            raise LakbError(
                f"To serve other machines, LAKB_TOKEN needs at least {MIN_TOKEN_LENGTH} characters."
            )
        # Keep the working folder off the workers' import path, where a file could shadow a library.
        os.environ["PYTHONSAFEPATH"] = "1"
        config = uvicorn.Config(
            application(folder, replace(service, hosts=(*service.hosts, name))),
            # An access log would record students' ids and the token, which are in URLs.
            access_log=False,
            log_level="warning",
            server_header=False,
            lifespan="on",
            ws="none",
            http="h11",
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            timeout_graceful_shutdown=2,
        )

        class Announcing(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                if self.started:
                    ready(f"http://{name}:{port}/")

        with suppress(KeyboardInterrupt):
            Announcing(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise LakbError(
            f"Cannot listen on {host}, port {port}: {reason}. Try another --port or --host."
        ) from None
    # Without this, each answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
