"""Throwaway PostgreSQL and MariaDB servers on the loopback interface, with Moodle's tables in them."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psycopg
import pymysql
from programs import program

PASSWORD = "a p@ss/wörd"
TYPES = {pl.Int64: "BIGINT", pl.Float64: "NUMERIC(12, 5)", pl.String: "VARCHAR(255)"}


@dataclass(frozen=True)
class Running:
    scheme: str
    port: int

    def connect(self, database=None):
        """A connection as the server's owner."""
        place = {"host": "127.0.0.1", "port": self.port, "autocommit": True}
        if self.scheme == "postgresql":
            return psycopg.connect(**place, user="postgres", dbname=database or "postgres")
        return pymysql.connect(**place, user="root", database=database)

    def run(self, database, *statements):
        with self.connect(database) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def create(self, database):
        """An empty database, and a role of the same name with no grants. Gives that role's address."""
        role = (
            f"ROLE {database} LOGIN PASSWORD"
            if self.scheme == "postgresql"
            else f"USER {database} IDENTIFIED BY"
        )
        self.run(None, f"CREATE DATABASE {database}", f"CREATE {role} '{PASSWORD}'")
        return f"{self.scheme}://{database}@127.0.0.1:{self.port}/{database}"

    def insert(self, database, tables, prefix="mdl_"):
        """Add frames' rows to the tables of their names, which are made if need be."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            for table, rows in tables.items():
                columns = ", ".join(f"{name} {TYPES[dtype]}" for name, dtype in rows.schema.items())
                cursor.execute(f"CREATE TABLE IF NOT EXISTS {prefix}{table} ({columns}, PRIMARY KEY (id))")
                places = ", ".join(["%s"] * rows.width)
                cursor.executemany(f"INSERT INTO {prefix}{table} VALUES ({places})", rows.rows())


@contextmanager
def postgresql():
    initdb, postgres = program("initdb"), program("postgres")
    with _home("postgres") as (home, user, port):
        data = home / "data"
        subprocess.run(
            [initdb, "-D", data, "-U", "postgres", "-E", "UTF8", "--no-locale", "-N"],
            user=user,
            cwd=home,
            check=True,
            capture_output=True,
        )
        (data / "pg_hba.conf").write_text(
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", home, "-F"]
        yield from _serve(command, home, user, Running("postgresql", port))


@contextmanager
def mariadb():
    install, server = program("mariadb-install-db"), program("mariadbd")
    with _home("mysql") as (home, user, port):
        common = [
            "--no-defaults",
            f"--datadir={home / 'data'}",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        setup = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, user=user, cwd=home, check=True, capture_output=True)
        command = [
            server,
            *common,
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={home / 'socket'}",
            "--character-set-server=utf8mb4",
        ]
        yield from _serve(command, home, user, Running("mysql", port))


@contextmanager
def _home(account):
    """A folder, the user to run as, since neither server runs as root, and a free port."""
    user = account if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), user, port


def _serve(command, home, user, running):
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, user=user, cwd=home, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(running):
                assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
                time.sleep(0.1)
            yield running
        finally:
            process.terminate()


def _answers(running):
    try:
        running.connect().close()
    except (psycopg.Error, pymysql.Error):
        return False
    return True
