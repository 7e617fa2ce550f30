"""SQL engines for tests. A server lives in a temporary folder, and listens on a socket there."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from programs import program

# Debian keeps the servers off a user's PATH.
FOLDERS = ["/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]


@contextmanager
def sqlite():
    """Like the others, yield a function from statements to the first column of the last one."""
    with closing(sqlite3.connect(":memory:")) as database:
        yield lambda statements: [[row[0] for row in database.execute(s)] for s in statements][-1]


@contextmanager
def duckdb():
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        yield lambda statements: [
            row[0] for row in database.execute(";".join(statements)).fetchall()
        ]


def postgresql():
    initdb, postgres, psql = (program(name, FOLDERS) for name in ("initdb", "postgres", "psql"))
    return _server(
        [initdb, "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
        [postgres, "-D", "data", "-F", "-k", "{}", "-c", "listen_addresses=", "-c", "jit=off"],
        [psql, "-XqAt", "-h", "{}", "-U", "tester", "-vON_ERROR_STOP=1", "-Pnull=NULL", "postgres"],
    )


def mariadb():
    install, mariadbd, client = (
        program(name, FOLDERS) for name in ("mariadb-install-db", "mariadbd", "mariadb")
    )
    data = ["--no-defaults", "--datadir={}/data", "--tmpdir={}", "--innodb-log-file-size=4M"]
    socket = "--socket={}/socket"
    return _server(
        [install, *data, "--auth-root-authentication-method=normal"],
        [mariadbd, *data, socket, "--skip-networking"],
        [
            *(client, "--no-defaults", socket, "-uroot", "-BN", "--binary-mode", "--comments"),
            *("--default-character-set=utf8mb4", "test"),
        ],
    )


@contextmanager
def _server(install, serve, client):
    # Not under pytest's folder: it is private, and too long a path for a socket.
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"}}
        if os.geteuid() == 0:  # which neither server runs as
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        install, serve, client = (
            [part.format(folder) for part in c] for c in (install, serve, client)
        )

        def run(command, script=""):
            return subprocess.run(
                command, input=script, capture_output=True, encoding="utf-8", timeout=300, **options
            )

        def query(statements):
            done = run(client, ";\n".join(statements) + ";")
            assert done.returncode == 0, done.stderr[-1000:]
            return [None if word == "NULL" else word for word in done.stdout.split()]

        done = run(install)
        assert done.returncode == 0, done.stdout + done.stderr
        log = Path(folder, "log")
        with log.open("w") as file, subprocess.Popen(serve, stderr=file, **options) as server:
            try:
                deadline = time.monotonic() + 120
                while run(client, "SELECT 1;").returncode:
                    assert server.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.1)
                yield query
            finally:
                server.terminate()


ENGINES = {"sqlite": sqlite, "duckdb": duckdb, "postgresql": postgresql, "mariadb": mariadb}
