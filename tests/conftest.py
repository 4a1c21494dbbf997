import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.scenes import SAMPLES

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


@pytest.fixture(scope="session")
def sample_survey(cli, tmp_path_factory):
    """The path of a processed sample. Copy it before changing it."""
    out = tmp_path_factory.mktemp("sample") / "2025.gpkg"
    cli("process", SAMPLES / "road_2025.tif", "--out", out)
    return out


@pytest.fixture(scope="session")
def qgis_python():
    """Runs a script in the Python that has QGIS and GDAL's utilities, and returns its output."""
    if not os.environ.get("CRACKGIS_QGIS_PYTHON"):
        pytest.skip("CRACKGIS_QGIS_PYTHON does not name QGIS's Python")

    def run(*arguments):
        command = [os.environ["CRACKGIS_QGIS_PYTHON"], *map(str, arguments)]
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
