import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


class Cli:
    """Runs the real command in a child process."""

    def run(self, *arguments, **options):
        command = [sys.executable, "-m", "crackgis", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    def __call__(self, *arguments):
        """The standard output of a command that must succeed."""
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments):
        """The one line of a command that must fail."""
        done = self.run(*arguments, "--quiet")
        assert done.returncode != 0, done.stdout
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def shared():
    """The folder of real, labelled imagery, which is not part of the project."""
    if not os.environ.get("CRACKGIS_DATA"):
        pytest.skip("CRACKGIS_DATA does not name a folder of real imagery")
    return Path(os.environ["CRACKGIS_DATA"])
