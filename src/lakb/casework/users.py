"""The users table: each person who may sign in, with their role and the hash of their token."""

import hashlib
import json
import secrets
import sqlite3
from dataclasses import dataclass
from enum import IntEnum

from lakb.errors import LakbError, nearest
from lakb.text import user_name

MAX_NAME = 200


class Role(IntEnum):
    """Each role may do all that those below it may."""

    TUTOR = 1
    LEAD = 2
    ANALYST = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    runs: tuple[str, ...] = ()
    """The runs and courses that were given to a lead. After a launch, the runs from which it came."""
    launched: bool = False
    """They came from a learning platform, which vouches for them in `runs` and nowhere else."""
    aliases: tuple[str, ...] = ()
    """The other ids by which that platform knows them."""


SERVER_TOKEN_USER = User("LAKB_TOKEN", Role.ANALYST)
"""Whoever holds the server's own token."""


def new_secret() -> str:
    """Hexadecimal, so that a double click selects all of it and no command takes it for an option."""
    return secrets.token_hex(24)


def hash_of(secret: bytes) -> str:
    """A secret from `new_secret` is too long to guess, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret).hexdigest()


def add_user(database: sqlite3.Connection, user: User) -> str:
    """Add a `user`, and give their token, which is not stored. The letter case of a name does not count."""
    name, role, runs = user.name, user.role, user.runs
    if not name or len(name) > MAX_NAME or not name.isprintable():
        raise LakbError(f"A user's name must have 1 to {MAX_NAME} printable characters.")
    if user_name(name) == user_name(SERVER_TOKEN_USER.name):
        raise LakbError(f"{name} stands for the server's own token. Choose another name.")
    if runs and role is not Role.LEAD:
        raise LakbError("Only a lead is given runs. A tutor sees their caseload, and an analyst everything.")
    if existing := user_named(database, name):
        raise LakbError(
            f"There is already a user called {existing.name!r}. For another role or a new token, remove them first."
        )
    token = new_secret()
    database.execute("DELETE FROM removed_users WHERE user_key = ?", [user_name(name)])
    database.execute(
        "INSERT INTO users VALUES (?, ?, ?, ?, ?)",
        [user_name(name), name, str(role), json.dumps(runs), hash_of(token.encode())],
    )
    return token


def remove_user(database: sqlite3.Connection, name: str) -> None:
    """End the token and the sessions of the user with this `name`, and refuse their launches.

    Their contacts and access trail stay.
    """
    key = user_name(name)
    # Someone who launched before they were added has a session under another id, with this among its aliases.
    database.create_function("user_name", 1, user_name)
    in_aliases = "EXISTS (SELECT 1 FROM json_each(user, '$[4]') WHERE user_name(value) = :key)"
    deletions = ("users WHERE user_key = :key", f"sessions WHERE user_key = :key OR {in_aliases}")
    if not sum(database.execute(f"DELETE FROM {rows}", {"key": key}).rowcount for rows in deletions):
        known = (user.name for user in read_users(database))
        raise LakbError(f"There is no user called {name!r}.{nearest(name, known)}")
    database.execute("INSERT OR IGNORE INTO removed_users VALUES (?)", [key])


def was_removed(database: sqlite3.Connection, name: str) -> bool:
    """Whether a user with this `name` was removed, and has not been added again."""
    query = "SELECT 1 FROM removed_users WHERE user_key = ?"
    return database.execute(query, [user_name(name)]).fetchone() is not None


def read_users(database: sqlite3.Connection) -> list[User]:
    return _users(database, "TRUE")


def user_named(database: sqlite3.Connection, name: str) -> User | None:
    return next(iter(_users(database, "user_key = ?", user_name(name))), None)


def user_with_token(database: sqlite3.Connection, token: bytes) -> User | None:
    return next(iter(_users(database, "token_hash = ?", hash_of(token))), None)


def _users(database: sqlite3.Connection, condition: str, *values: str) -> list[User]:
    rows = database.execute(f"SELECT name, role, runs FROM users WHERE {condition} ORDER BY user_key", values)
    return [User(name, Role[role.upper()], tuple(json.loads(runs))) for name, role, runs in rows]
