import ast
import configparser
import sys
import zipfile

import pytest

import crackgis
from qgis_plugin import build
from tests.scenes import SAMPLES


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = build.build(tmp_path_factory.mktemp("zip"), "https://example.org/crackgis/", "plugin@example.org")
    with zipfile.ZipFile(path) as opened:
        yield opened


def test_the_zip_meets_the_plugin_repositorys_rules(archive):
    names = archive.namelist()
    assert {name.split("/")[0] for name in names} == {"crackgis_qgis"}
    assert {"crackgis_qgis/__init__.py", "crackgis_qgis/LICENSE", "crackgis_qgis/icon.svg"} <= set(names)
    assert not [name for name in names if name.endswith((".pyc", ".so", ".dll", ".exe")) or "/." in name]
    assert not [entry for entry in archive.infolist() if entry.external_attr >> 16 & 0o111]

    metadata = configparser.ConfigParser()
    metadata.read_string(archive.read("crackgis_qgis/metadata.txt").decode())
    general = metadata["general"]
    required = ("name", "description", "about", "author", "email", "qgisMinimumVersion", "repository")
    assert all(general[key] for key in required)
    assert general["tracker"] == "https://example.org/crackgis/issues"
    assert general["version"] == crackgis.__version__


def test_a_zip_that_is_too_large_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "LARGEST_BYTES", 1000)
    with pytest.raises(SystemExit, match="takes 25 MB"):
        build.build(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_plugin_is_python_3_9_and_imports_only_what_qgis_has():
    imported = set()
    for path in build.PLUGIN.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes(), path, feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"qgis"}
    assert "pickle" not in imported


def test_the_engine_in_the_zip_finds_cracks(archive, cli, tmp_path):
    archive.extractall(tmp_path)
    engine, out = tmp_path / "crackgis_qgis" / "engine", tmp_path / "cracks.gpkg"
    assert {"pyproject.toml", "README.md", "LICENSE"} <= {path.name for path in engine.iterdir()}
    # `python -m` prefers the package in its working folder.
    box = "500196 5400300.5 500199 5400302.5"
    done = cli.run("process", SAMPLES / "road_2025.tif", "--bounds", box, "--out", out, cwd=engine)
    assert done.returncode == 0, done.stderr
    assert crackgis.open_survey(out).summary().length_m > 10
