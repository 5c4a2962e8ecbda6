"""The sessions table: who is signed in, by the hash of the secret in their browser's cookie."""

import json
import sqlite3
import time

from lakb.casework.users import SERVER_TOKEN_USER, Role, User, hash_of, new_secret
from lakb.text import user_name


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
    """The user of the session with this `secret`, unless it has expired or ended."""
    row = database.execute(
        "SELECT user FROM sessions WHERE secret_hash IN (?, ?) AND expires > ?",
        [*_hashes(secret, server_token), time.time()],
    ).fetchone()
    if row is None:
        return None
    name, role, runs, launched, aliases = json.loads(row[0])
    return User(name, Role[role.upper()], tuple(runs), launched, tuple(aliases))


def end_session(database: sqlite3.Connection, secret: str, server_token: str) -> None:
    database.execute("DELETE FROM sessions WHERE secret_hash IN (?, ?)", _hashes(secret, server_token))


def _hashes(secret: str, server_token: str) -> tuple[str, str]:
    return hash_of(secret.encode()), hash_of(f"{secret} {server_token}".encode())
