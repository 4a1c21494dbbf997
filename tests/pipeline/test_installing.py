"""A plain install, away from the checkout, runs the main job."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.scenes import SAMPLES

ROOT = SAMPLES.parent

pytestmark = pytest.mark.skipif(not os.environ.get("CI"), reason="downloads the dependencies; set CI=true")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_from_a_wheel_and_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = Path(tmp_path, "venv", "bin")
    for number, source in enumerate([next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"]):
        run(scripts / "pip", "install", "-q", source)
        command = ["process", SAMPLES / "road_2024.tif", "--out", f"{number}.gpkg", "--json"]
        summary = json.loads(run(scripts / "crackgis", *command, cwd=tmp_path))
        assert summary["length_m"] == pytest.approx(56.3, rel=0.1)
        run(scripts / "pip", "uninstall", "-q", "--yes", "crackgis")
    assert "torch" not in run(scripts / "pip", "list")
