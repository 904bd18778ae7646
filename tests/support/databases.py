"""Running a SQL expression over a frame, on each database."""

import datetime
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager

import polars as pl
import programs

POSTGRES_TYPES = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Duration: "interval",
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.Time: "time",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_duckdb(expression, table, setup=None):
    import duckdb

    with duckdb.connect() as connection:
        if setup:
            connection.execute(setup)
        arrow = table.with_row_index("place").to_arrow()
        connection.register("t", arrow)
        rows = connection.execute(f"SELECT {expression} FROM t ORDER BY place").fetchall()
    return [label for (label,) in rows]


def on_sqlite(expression, table, declared=""):
    """`declared` is the type of every column."""

    def stored(value):
        return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value

    with closing(sqlite3.connect(":memory:")) as connection:
        columns = ", ".join(f"{quoted(name)} {declared}" for name in table.columns)
        connection.execute(f"CREATE TABLE t ({columns})")
        rows = [list(map(stored, row)) for row in table.rows()]
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", rows)
        return [
            label for (label,) in connection.execute(f"SELECT {expression} FROM t ORDER BY rowid")
        ]


def postgres_type(dtype):
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    if dtype in (pl.List, pl.Array):
        return f"{postgres_type(dtype.inner)}[]"
    return POSTGRES_TYPES.get(dtype.base_type(), "bigint" if dtype.is_integer() else "text")


def on_postgres(connection, expression, table, setup=None):
    """`setup` is run once the table `t` is filled, and undone afterwards."""
    table = table.with_row_index("place")
    columns = ", ".join(
        f"{quoted(name)} {postgres_type(dtype)}" for name, dtype in table.schema.items()
    )
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE t ({columns})")
        with cursor.copy("COPY t FROM STDIN") as copy:
            for row in table.rows():
                copy.write_row(row)
        if setup:
            cursor.execute(setup)
        return [label for (label,) in cursor.execute(f"SELECT {expression} FROM t ORDER BY place")]


@contextmanager
def postgres_server():
    """A connection to a new server, which listens only on a socket in its own folder."""
    binaries = programs.postgres()
    import psycopg

    # It refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [binaries / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--username=test", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", options)
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres") as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
