import hashlib
import json
import logging
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from crackgis import CrackgisError
from crackgis.models import load_model, start_predictor
from crackgis.models.runtimes import devices

FAST = load_model("fast")


def altered(path, tensors=None, **fields):
    spec = json.loads(FAST.spec.to_json()) | fields
    save_file(FAST.tensors() | (tensors or {}), path, {"crackgis": json.dumps(spec)})
    return path


def test_the_default_model_runs_without_importing_torch():
    script = (
        "import sys, numpy, crackgis.models, crackgis.training.evaluation\n"
        "crackgis.models.start_predictor(crackgis.models.load_model('fast'), 'cpu')"
        "(numpy.zeros((20, 20, 3), 'uint8'))\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_model_survives_pickling_and_knows_its_hash():
    assert pickle.loads(pickle.dumps(FAST)) == FAST
    assert FAST.sha256 == hashlib.sha256(FAST.path.read_bytes()).hexdigest()


def test_a_pickle_is_refused_and_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    (tmp_path / "model.pt").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(CrackgisError, match="not a usable crackgis model"):
        load_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_missing_truncated_and_foreign_files_are_named(tmp_path):
    (tmp_path / "cut").write_bytes(FAST.path.read_bytes()[:100_000])
    save_file({"weight": np.zeros(3)}, tmp_path / "foreign")
    for name in ("missing", "cut", "foreign"):
        with pytest.raises(CrackgisError, match=name):
            load_model(tmp_path / name)


@pytest.mark.parametrize(
    "fields",
    [
        {"format_version": 3},
        {"outputs": ["skeleton", "mask", "uncertainty"]},
        {"outputs": ["mask", "skeleton", "uncertainty", "mask"]},
        {"outputs": ["mask", "skeleton", "uncertainty", "<b>"]},
        {"outputs": ["mask", "skeleton", "uncertainty", 4]},
        {"arch": "unet"},
        {"tile": 1000},
        {"tile": 1024.0},
        {"tile": 2**20},
        {"halo": -16},
        {"skeleton_low": 0.99},
        {"gsd_range_mm": [10, 1]},
        {"error_calibration": [1]},
        {"arch": "geofm", "options": {"backbone": "hf-hub:someone/else"}},
        {"surprise": 1},
    ],
    ids=str,
)
def test_an_impossible_spec_is_refused(tmp_path, fields):
    with pytest.raises(CrackgisError, match="not a usable crackgis model"):
        load_model(altered(tmp_path / "model", **fields))


def first_prediction(path, graph, device):
    model = load_model(altered(path, {"onnx_graph": graph, "onnx_graph_8_bit": graph}))
    return start_predictor(model, device)(np.zeros((16, 16, 3), np.uint8))


@pytest.mark.parametrize("device", ["cpu", "onnx-cpu"])
@pytest.mark.parametrize("first_byte", [0, 8], ids=["not ONNX", "broken ONNX"])
def test_a_damaged_graph_is_refused(tmp_path, device, first_byte):
    with pytest.raises(CrackgisError, match="not a usable crackgis model"):
        first_prediction(tmp_path / "model", np.arange(first_byte, 99, dtype=np.uint8), device)


@pytest.mark.parametrize("device", ["cpu", "onnx-cpu"])
def test_a_graph_may_not_read_other_files(tmp_path, monkeypatch, device):
    onnx = pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(FAST.tensors()["onnx_graph"].tobytes())
    onnx.save(graph, "split.onnx", save_as_external_data=True, location="other.bin")
    with pytest.raises(CrackgisError, match="refers to other files"):
        first_prediction(tmp_path / "model", np.fromfile("split.onnx", np.uint8), device)


def test_a_file_replaced_during_a_run_is_noticed(tmp_path):
    model = load_model(shutil.copy(FAST.path, tmp_path / "model"))
    altered(tmp_path / "model", tile=256)
    with pytest.raises(CrackgisError, match="changed while it was in use"):
        start_predictor(model, "cpu")


def test_auto_says_when_a_gpu_goes_unused_for_want_of_torch(monkeypatch):
    said = []
    monkeypatch.setattr(
        logging.getLogger(devices.__name__), "warning", lambda text, *a: said.append(text % a)
    )
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert (devices.resolve_device("auto"), said) == ("cpu", [])
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert devices.resolve_device("auto") == "cpu"
    assert len(said) == 1
    assert "torch extra" in said[0]
    with pytest.raises(CrackgisError, match="torch extra"):
        start_predictor(FAST, "cuda")


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "cuda:99", ""])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(CrackgisError):
        start_predictor(FAST, device)
