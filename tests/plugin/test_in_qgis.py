"""Each scenario in desktop/scenarios is a test here. They run in QGIS's Python, in one real desktop."""

import json
import re
import shutil
from importlib.util import find_spec

import pytest

from tests.plugin.desktop_folder import DESKTOP, prepare
from tests.scenes import SAMPLES

SCENARIOS = [
    f"{module.stem}.{name}"
    for module in sorted((DESKTOP / "scenarios").glob("*.py"))
    for name in re.findall(r"^def (test_\w+)", module.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.fixture(scope="module")
def tracebacks(request, qgis_python, cli, sample_survey, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desktop")
    data = prepare(folder)
    for name in ("road_2025.tif", "centreline.geojson"):
        shutil.copy(SAMPLES / name, data)
    shutil.copy(sample_survey, data / "2025.gpkg")
    for year in (2024, 2026):
        cli("process", SAMPLES / f"road_{year}.tif", "--out", data / f"{year}.gpkg")

    selected = [item for item in request.session.items if item.module is request.module]
    (folder / "wanted.json").write_text(json.dumps([item.callspec.params["scenario"] for item in selected]))
    qgis_python(DESKTOP / "launch.py", DESKTOP / "run_scenarios.py", folder)
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_the_desktop(scenario, tracebacks):
    if "teach" in scenario and not find_spec("torch"):
        pytest.skip("Teaching needs the torch extra")
    if tracebacks[scenario]:
        pytest.fail(tracebacks[scenario], pytrace=False)
