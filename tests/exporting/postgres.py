"""A private PostgreSQL server that lives as long as the tests, on a Unix socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

PASSWORD = "s3cr3t-Xq7"


@dataclass(frozen=True)
class Database:
    socket_folder: Path
    name: str

    def url(self, user="owner", password=PASSWORD):
        return f"postgresql://{user}:{password}@/{self.name}?host={quote(str(self.socket_folder))}&port=5432"

    def query(self, statement, *parameters):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def value(self, statement, *parameters):
        return self.query(statement, *parameters)[0][0]


@contextmanager
def running(programs):
    # PostgreSQL refuses to run as root. The folder is not pytest's, which another user could not enter.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="crackgis-pg-") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            for path in (folder, folder / "password"):
                shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")
        settings = f"-c listen_addresses='' -c fsync=off -p 5432 -k {folder}"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        try:
            yield Database(folder, "postgres")
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def server():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("PostgreSQL is not installed")
    with running(Path(found[-1]).parent) as maintenance:
        if not maintenance.query("SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
            pytest.skip("PostGIS is not installed")
        Database(maintenance.socket_folder, "template1").query("CREATE EXTENSION postgis")
        yield maintenance


@pytest.fixture
def database(server):
    """An empty database with PostGIS."""
    name = f"test_{uuid.uuid4().hex}"
    server.query(f"CREATE DATABASE {name}")
    return Database(server.socket_folder, name)
