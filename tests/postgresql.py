"""A real PostgreSQL server of the tests' own, on loopback, which asks for a password."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.processes import free_port

PASSWORD = "open-sesame-7"


@dataclass(frozen=True)
class Server:
    port: int

    def address(self, database):
        return f"postgresql://owner@127.0.0.1:{self.port}/{database}"

    def connect(self, database):
        return psycopg.connect(self.address(database), password=PASSWORD, autocommit=True)

    def execute(self, database, statements):
        with self.connect(database) as connection:
            connection.execute(statements)

    def create(self, database, statements):
        self.execute("postgres", f"CREATE DATABASE {database}")
        self.execute(database, statements)
        return self.address(database)


@contextmanager
def server():
    if not shutil.which("pg_ctl"):
        pytest.skip("install PostgreSQL to test reading from it")
    user = "nobody" if os.geteuid() == 0 else None  # It does not run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run([*command, "-D", "data"], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=owner", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        port = free_port()
        run("pg_ctl", "start", "--log=log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F")
        try:
            yield Server(port)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
