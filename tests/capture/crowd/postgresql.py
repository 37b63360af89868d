"""A throwaway PostgreSQL cluster on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


def programs():
    """The folder with initdb. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).parent


class Cluster:
    def __init__(self):
        # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
        self._user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self._home = Path(tempfile.mkdtemp(prefix="gazelab-postgresql-"))
        self.folder, self._password = self._home / "data", secrets.token_hex(12)
        (self._home / "password").write_text(self._password)
        for path in (self._home, self._home / "password") if self._user else ():
            shutil.chown(path, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._run("initdb", "-U", "lab", "-A", "password", "--pwfile=password", "-E", "UTF8", "-N")
        self.start()

    def start(self):
        # -F: no flushing, which the crash of a process does not need.
        settings = f"-F -h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", "start", "-l", "log", "-o", settings)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def remove(self):
        self.crash()
        shutil.rmtree(self._home)

    def new_database(self):
        name = f"study_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _url(self, name):
        return f"postgresql://lab:{self._password}@127.0.0.1:{self._port}/{name}"

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self._home, check=True, capture_output=True)
