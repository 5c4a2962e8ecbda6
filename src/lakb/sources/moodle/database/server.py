"""A read-only session on PostgreSQL, MySQL or MariaDB, behind one interface."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import starmap
from types import ModuleType
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import polars as pl

from lakb.errors import LakbError

PASSWORD = "LAKB_SOURCE_PASSWORD"
CONNECT_SECONDS, STATEMENT_SECONDS = 15, 900
UNIT, RECORD = "\x1f", "\x1e"
"""ASCII's separators of cells and of rows."""
NULL_INTEGER = "-9"
"""No id, time or flag of Moodle's is below -1."""


class Server(ABC):
    """A connection. Names are quoted with double quotes on either kind of server."""

    snapshot: tuple[str, ...]
    """The statements that start a transaction in which all tables are seen as of one moment."""
    denied: tuple[object, ...]
    """The codes of the errors that mean that a table is missing or may not be read."""

    def __init__(self, driver: ModuleType, url: SplitResult) -> None:
        self.driver = driver
        self.connection = self._connect(url, os.environ.get(PASSWORD))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall()) if cursor.description else []

    def can_run(self, query: str) -> bool:
        """Whether the role has the grants for a query, and its tables exist."""
        try:
            self.rows(query)
        except self.driver.Error as error:
            if self._code(error) not in self.denied:
                raise
            return False
        return True

    @abstractmethod
    def frame(self, query: str, schema: pl.Schema) -> pl.DataFrame:
        """The result of a query with these columns. An empty text is null."""

    @abstractmethod
    def tables(self) -> list[tuple[str, str]]:
        """The schema and the name of each table that the role can see."""

    @abstractmethod
    def grantee(self) -> str:
        """The role, as a GRANT statement names it."""

    @abstractmethod
    def _connect(self, url: SplitResult, password: str | None) -> Any: ...

    @abstractmethod
    def _code(self, error: Any) -> object: ...


class PostgreSQL(Server):
    snapshot = ("BEGIN ISOLATION LEVEL REPEATABLE READ",)
    denied = ("42501", "42P01")

    def _connect(self, url: SplitResult, password: str | None) -> Any:
        defaults = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 60, "application_name": "lakb"}
        options = defaults | self.driver.conninfo.conninfo_to_dict(
            f"postgresql://{url.netloc}{url.path}?{url.query}"
        )
        connection = self.driver.connect(
            **options | {"password": password, "client_encoding": "UTF8"}, autocommit=True
        )
        connection.execute("SET default_transaction_read_only = on")
        connection.execute(f"SET statement_timeout = '{STATEMENT_SECONDS}s'")
        return connection

    def frame(self, query: str, schema: pl.Schema) -> pl.DataFrame:
        """The server joins the rows into one delimited text, which is many times faster than Python's rows."""

        def cell(name: str, dtype: pl.DataType) -> str:
            # concat_ws skips a null, so something must stand for it.
            if dtype == pl.Int64:
                return f'coalesce("{name}", {NULL_INTEGER})'
            return f"coalesce(replace(replace(\"{name}\"::text, '{UNIT}', ' '), '{RECORD}', ' '), '')"

        row = f"concat_ws('{UNIT}', {', '.join(starmap(cell, schema.items()))})"
        joined = f"SELECT convert_to(string_agg({row}, '{RECORD}'), 'UTF8') FROM ({query}) AS page"
        (text,) = self.connection.execute(joined, binary=True).fetchone()
        if not text:
            return schema.to_frame()
        nulls = {name: NULL_INTEGER for name, dtype in schema.items() if dtype == pl.Int64}
        return pl.read_csv(
            text,
            has_header=False,
            schema=schema,
            separator=UNIT,
            eol_char=RECORD,
            quote_char=None,
            null_values=nulls,
        )

    def tables(self) -> list[tuple[str, str]]:
        return self.rows(
            "SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
            "WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
        )

    def grantee(self) -> str:
        return self.rows("SELECT quote_ident(current_user)")[0][0]

    def _code(self, error: Any) -> object:
        return error.sqlstate


class MySQL(Server):
    snapshot = (
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    )
    denied = (1142, 1143, 1146)
    options = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")

    def _connect(self, url: SplitResult, password: str | None) -> Any:
        options: dict[str, Any] = dict(parse_qsl(url.query))
        for unknown in options.keys() - set(self.options):
            raise LakbError(
                f"A mysql:// source has no option {unknown!r}. It takes {', '.join(self.options)}."
            )
        if "ssl_ca" in options:
            options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        # The database is not chosen here, so that a role with no grants yet can be told which it needs.
        self.database = unquote(url.path.lstrip("/"))
        return self.driver.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=url.username and unquote(url.username),
            password=(password or "").encode(),
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=STATEMENT_SECONDS,
            sql_mode="ANSI_QUOTES",
            init_command="SET SESSION TRANSACTION READ ONLY",
            conv=self.driver.converters.conversions | {self.driver.FIELD_TYPE.NEWDECIMAL: float},
            **options,
        )

    def frame(self, query: str, schema: pl.Schema) -> pl.DataFrame:
        return pl.DataFrame(self.rows(query), schema, orient="row").with_columns(
            pl.col(pl.String).replace("", None)
        )

    def tables(self) -> list[tuple[str, str]]:
        listed = self.rows("SELECT table_schema, table_name FROM information_schema.tables")
        return [(schema, table) for schema, table in listed if schema == self.database]

    def grantee(self) -> str:
        user, _, host = self.rows("SELECT CURRENT_USER()")[0][0].rpartition("@")
        return f"'{user}'@'{host}'"

    def _code(self, error: Any) -> object:
        return error.args[0]


KINDS = {"postgresql": (PostgreSQL, "psycopg"), "mysql": (MySQL, "pymysql")}


@contextmanager
def connect(url: str) -> Iterator[Server]:
    """A session on the database at `url`. Whatever goes wrong with it becomes a `LakbError`."""
    parts = _checked(url)
    kind, package = KINDS[parts.scheme]
    try:
        driver = import_module(package)
    except ImportError:
        raise LakbError("Reading a database needs the extra `moodle`: pip install 'lakb[moodle]'.") from None
    where = parts._replace(query="").geturl()
    try:
        server = kind(driver, parts)
    except (driver.Error, OSError) as error:
        advice = (
            "Check the address and the role" if PASSWORD in os.environ else f"Give the password in {PASSWORD}"
        )
        raise LakbError(f"Cannot connect to {where}: {_reason(error)}. {advice}.") from None
    try:
        with closing(server.connection):
            yield server
    except driver.Error as error:
        raise LakbError(
            f"Reading {where} failed: {_reason(error)}. The last build stands, and the next one goes on from "
            "what was fetched."
        ) from None


def _checked(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018  # Reading it checks it.
    except ValueError:
        raise LakbError("A database's address must look like postgresql://USER@HOST:PORT/DATABASE.") from None
    if parts.password is not None or "password" in dict(parse_qsl(parts.query)):
        raise LakbError(f"Take the password out of the database's address, and give it in {PASSWORD}.")
    if not parts.path.strip("/"):
        raise LakbError(f"{url} names no database. Write it as {parts.scheme}://USER@HOST/DATABASE.")
    return parts


def _reason(error: Exception) -> str:
    return (
        str(error.args[-1] if error.args else error).strip().partition("\n")[0].rstrip(".")
        or "the connection was lost"
    )
