"""The sessions table: who is signed in, by the hash of the secret in their browser's cookie."""

import json
import sqlite3
import time
from dataclasses import replace

from lakb.casework.users import SERVER_TOKEN_USER, Role, User, hash_of, new_secret
from lakb.text import user_name

NONCE_MARGIN_SECONDS = 600
"""A token is checked before its nonce is, and the request may wait in between."""


def start_session(database: sqlite3.Connection, user: User, seconds: float, server_token: str) -> str:
    """Sign a `user` in for so many `seconds`, and give the session's secret.

    A session that was started with the `server_token` is hashed with it, and so ends when that changes.
    """
    secret = new_secret()
    database.execute("DELETE FROM sessions WHERE expires <= ?", [time.time()])
    database.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?)",
        [
            _hashes(secret, server_token)[user == SERVER_TOKEN_USER],
            user_name(user.name),
            json.dumps([user.name, str(user.role), user.runs, user.launched, user.aliases]),
            time.time() + seconds,
        ],
    )
    return secret


def session_user(database: sqlite3.Connection, secret: str, server_token: str) -> User | None:
    """The user of the session with this `secret`, unless it has expired or ended.

    Someone who has launched from several courses has all those runs, each until its own session ends.
    """
    found = _users(database, "secret_hash IN (?, ?)", *_hashes(secret, server_token))
    if not found or not found[0].launched:
        return next(iter(found), None)
    user = found[0]
    launches = [
        each
        for each in _users(database, "user_key = ?", user_name(user.name))
        if each.aliases == user.aliases
    ]
    return replace(user, runs=tuple(sorted({run for each in launches for run in each.runs})))


def end_session(database: sqlite3.Connection, secret: str, server_token: str) -> None:
    database.execute("DELETE FROM sessions WHERE secret_hash IN (?, ?)", _hashes(secret, server_token))


def use_nonce(database: sqlite3.Connection, nonce: str, expires: float) -> bool:
    """Whether this is the first use of an ID token's `nonce`. It is kept until the token `expires`."""
    is_new = database.execute("INSERT OR IGNORE INTO used_nonces VALUES (?, ?)", [nonce, expires]).rowcount
    database.execute("DELETE FROM used_nonces WHERE expires < ?", [time.time() - NONCE_MARGIN_SECONDS])
    return bool(is_new)


def _users(database: sqlite3.Connection, condition: str, *values: str) -> list[User]:
    rows = database.execute(
        f"SELECT user FROM sessions WHERE {condition} AND expires > ?", [*values, time.time()]
    )
    return [
        User(name, Role[role.upper()], tuple(runs), launched, tuple(aliases))
        for name, role, runs, launched, aliases in (json.loads(text) for (text,) in rows)
    ]


def _hashes(secret: str, server_token: str) -> tuple[str, str]:
    return hash_of(secret.encode()), hash_of(f"{secret} {server_token}".encode())
