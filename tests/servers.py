"""Real servers on the loopback interface, each for the length of a `with` block."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from programs import program

import lakb

TOKEN = "a-token-for-the-tests"
VIRTUOSO = """
[Database]
DatabaseFile = store.db
ErrorLogFile = store.log
TransactionFile = store.trx
xa_persistent_file = store.pxa
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
NumberOfBuffers = 100000
ThreadsPerQuery = 1
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerThreads = 4
[SPARQL]
ResultSetMaxRows = 10000000
"""


@dataclass(frozen=True)
class Served:
    link: str
    """What `lakb serve` printed."""
    process: subprocess.Popen
    client: httpx.Client

    @property
    def url(self):
        return self.link.partition("?")[0].rstrip("/")


@contextmanager
def serving(folder, *options, token=TOKEN, stderr=subprocess.DEVNULL):
    """`lakb serve`, stopped with Ctrl-C. Its client sends the token, if one was given."""
    command = [sys.executable, "-m", "lakb", "serve", "--port", "0", "--kb", str(folder), *options]
    environment = os.environ | {"LAKB_TOKEN": token, "PYTHONPATH": str(Path(lakb.__file__).parents[1])}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
    ) as process:
        try:
            link = process.stdout.readline().strip()
            assert link, "the server did not start"
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            base = link.partition("?")[0]
            with httpx.Client(base_url=base, headers=headers, timeout=120, trust_env=False) as client:
                yield Served(link, process, client)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(30)
            finally:
                process.kill()


@dataclass(frozen=True)
class TripleStore:
    graphs: str
    """The URL of its Graph Store Protocol service."""
    endpoint: str
    client: httpx.Client
    user: str | None = None
    password: str | None = None

    def ask(self, query, graph):
        """A query's results as W3C JSON, with `graph` as the default graph."""
        response = self.client.post(
            self.endpoint,
            data={"query": query, "default-graph-uri": graph},
            headers={"Accept": "application/sparql-results+json"},
        )
        assert response.status_code == 200, response.text[:500]
        return response.json()

    def size(self, graph, value="?o"):
        rows = self.ask(f"SELECT (COUNT(*) AS ?n) {{ ?s ?p {value} }}", graph)["results"]["bindings"]
        return int(rows[0]["n"]["value"])


@contextmanager
def virtuoso(folder):
    """A new Virtuoso database, whose administrator has the documented first password."""
    port = free_port()
    (folder / "virtuoso.ini").write_text(VIRTUOSO.format(sql=free_port(), http=port), encoding="utf-8")
    home = f"http://127.0.0.1:{port}"
    with _running(
        [program("virtuoso-t"), "+foreground", "+configfile", "virtuoso.ini"], folder, f"{home}/sparql"
    ) as client:
        yield TripleStore(f"{home}/sparql-graph-crud-auth", f"{home}/sparql", client, "dba", "dba")


@contextmanager
def oxigraph(folder):
    place = f"127.0.0.1:{free_port()}"
    server = shutil.which("oxigraph", path=Path(sys.executable).parent) or "oxigraph"
    with _running([server, "serve", "--bind", place], folder, f"http://{place}/query") as client:
        yield TripleStore(f"http://{place}/store", f"http://{place}/query", client)


@contextmanager
def recorder(*statuses):
    """A server's URL, and the requests that it got. It answers each PUT with the next status, and then with 204."""
    requests, waiting = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.command, self.path, self.headers, body))
            self.send_response(waiting.pop(0) if waiting and self.command == "PUT" else 204)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *arguments):
            pass

    with in_thread(Handler) as port:
        yield f"http://127.0.0.1:{port}/", requests


@contextmanager
def tls_proxy(port):
    """A reverse proxy with TLS before the server on `port`: its URL, and a context that trusts its certificate."""
    import trustme

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request(
                    self.command, self.path, body, {**self.headers, "X-Forwarded-Proto": "https"}
                )
                response = upstream.getresponse()
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_POST = forward

    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)
    with in_thread(Handler, serving) as proxy_port:
        yield f"https://127.0.0.1:{proxy_port}", trusting


@contextmanager
def in_thread(handler, tls=None):
    """The port on which `handler` answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command, folder, endpoint):
    with (
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process,
        httpx.Client(timeout=300, trust_env=False) as client,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(client, endpoint):
                assert process.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.2)
            yield client
        finally:
            process.kill()


def _answers(client, endpoint):
    try:
        return client.get(endpoint, params={"query": "ASK {}"}).status_code == 200
    except httpx.TransportError:
        return False
