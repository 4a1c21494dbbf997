"""Faults of Windows, brought about on any system."""

import os
import subprocess
import sys

import pytest

from tests.scenes import SAMPLES


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "cp932", "gbk"])
def test_output_can_be_redirected_in_any_code_page(tmp_path, encoding):
    command = [sys.executable, "-m", "crackgis", "process", SAMPLES / "road_2025.tif"]
    command += ["--bounds", "500196 5400300.5 500199 5400302.5", "--out", tmp_path / "길.gpkg"]
    log = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert "?.gpkg" in log.decode(encoding)
    assert "6.0 m2" in log.decode(encoding)


@pytest.mark.parametrize("library", ["shapely", "cv2"])
def test_a_missing_visual_cpp_runtime_is_one_line(cli, tmp_path, library):
    failure = "DLL load failed while importing lib: Das angegebene Modul wurde nicht gefunden."
    (tmp_path / f"{library}.py").write_text(f"raise ImportError({failure!r})")
    done = cli.run("process", SAMPLES / "road_2025.tif", "--out", "out.gpkg", cwd=tmp_path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "Visual C++" in line


def test_another_import_error_keeps_its_traceback(cli, tmp_path):
    (tmp_path / "shapely.py").write_text("raise ImportError('broken')")
    done = cli.run("process", SAMPLES / "road_2025.tif", "--out", "out.gpkg", cwd=tmp_path)
    assert done.stderr.endswith("ImportError: broken\n")
