"""The server's own use of casework: whose a token or a session is, and the access trail."""

import os
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from lakb.casework.access import Seen, add_accesses
from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.casework.sessions import end_session, session_user, start_session
from lakb.casework.users import SERVER_TOKEN_USER, User, user_with_token
from lakb.kb.folder import Folder
from lakb.queries import KnowledgeBase

T = TypeVar("T")


class Accounts:
    """Reads never wait, so they are made on the event loop. Writes queue for one thread.

    Args:
        folder: The knowledge base.
        server_token: The token that signs an analyst in with no user of their own.
        session_seconds: How long a session lasts.
    """

    def __init__(self, folder: Folder, server_token: str, session_seconds: float) -> None:
        self.folder, self.server_token, self.session_seconds = folder, server_token, session_seconds
        self.casework = Casework(folder.casework)
        self._writer = CapacityLimiter(1)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """While the server runs. An archived folder cannot be written, so a copy holds its sessions and trail."""
        with ExitStack() as stack:
            if not os.access(self.folder.path, os.W_OK):
                self.casework = Casework(Path(stack.enter_context(TemporaryDirectory()), "casework.sqlite"))
                archive = KnowledgeBase(self.folder)
                with (
                    archive.casework.reading() as source,
                    closing(sqlite3.connect(self.casework.path)) as copy,
                ):
                    source.backup(copy)
            # The last connection to close rewrites the file from its WAL. An idle one spares each request that.
            idle = stack.enter_context(closing(sqlite3.connect(self.casework.path)))
            idle.execute("PRAGMA user_version").fetchall()
            yield

    def with_token(self, token: bytes) -> User | None:
        if not token:
            return None
        if secrets.compare_digest(token, self.server_token.encode()):
            return SERVER_TOKEN_USER
        with self.casework.reading() as database:
            return user_with_token(database, token)

    def with_session(self, secret: str) -> User | None:
        if not secret:
            return None
        with self.casework.reading() as database:
            return session_user(database, secret, self.server_token)

    async def sign_in(self, find: Callable[[sqlite3.Connection], User], replaced: str) -> str:
        """End the session with the secret `replaced`, and give the secret of a new one.

        Its user is whom `find` gives in the same transaction, so that one who is being removed gets no session.
        """

        def start(database: sqlite3.Connection) -> str:
            user = find(database)
            # A launch adds its run to those that are open, so the sessions of earlier launches stay.
            if not user.launched:
                end_session(database, replaced, self.server_token)
            return start_session(database, user, self.session_seconds, self.server_token)

        return await self._write(start)

    async def sign_out(self, secret: str) -> None:
        await self._write(lambda database: end_session(database, secret, self.server_token))

    async def note(self, user: User, seen: Iterable[Seen]) -> None:
        """Put what the `user` has `seen` on the access trail."""
        await self._write(lambda database: add_accesses(database, user.name, seen, Erasures.of(self.folder)))

    async def _write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        def transaction() -> T:
            with self.casework.writing() as database:
                return change(database)

        return await to_thread.run_sync(transaction, limiter=self._writer)
