"""A runtime that does not work costs time, and never the result."""

import json
import os
from contextlib import closing

import numpy as np
import pytest

from crackgis import CrackgisError
from crackgis.models import load_model, runtimes, start_predictor
from crackgis.models.runtimes.openvino import OpenVinoPredictor
from tests.models.fixtures import cracked_photo
from tests.scenes import write_raster

torch = pytest.importorskip("torch")

from crackgis.models.networks import load_network  # noqa: E402
from crackgis.models.runtimes.torch import predict_logits  # noqa: E402
from crackgis.models.saving import save_model  # noqa: E402

PHOTO = cracked_photo(1)[0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, shipped = tmp_path_factory.mktemp("probed") / "model", load_model("fast")
    save_model(load_network(shipped), shipped.spec, path, [cracked_photo(seed)[0] for seed in range(4)])
    return load_model(path)


def runtime_taken(model, device="auto"):
    with closing(start_predictor(model, device)) as predict:
        assert predict(PHOTO)["skeleton"].max() > 200
        return predict.runtime


@pytest.mark.parametrize("library", ["openvino", "onnxruntime"])
def test_the_command_survives_a_library_that_will_not_load(cli, tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise ImportError('it needs AVX')")
    ortho = write_raster(tmp_path / "ortho.tif", PHOTO)
    broken = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = cli.run("process", ortho, "-o", tmp_path / "broken.gpkg", "--json", env=broken)
    sound = cli.json("process", ortho, "-o", tmp_path / "sound.gpkg")
    assert json.loads(done.stdout)["length_m"] == pytest.approx(sound["length_m"], rel=0.01)
    said = "OpenVINO does not work here (it needs AVX). Using ONNX Runtime."
    assert (said in done.stderr) == (library == "openvino")


@pytest.mark.parametrize("level", [0, 255])
def test_a_runtime_that_gives_wrong_maps_is_passed_over(model, monkeypatch, level):
    assert runtime_taken(model) == "openvino"
    wrong = dict.fromkeys(model.spec.outputs, np.full((112, 112), level, np.uint8))
    monkeypatch.setattr(OpenVinoPredictor, "__call__", lambda *_: wrong)
    assert runtime_taken(model) == "onnxruntime"


def test_a_gpu_that_torch_cannot_run_is_passed_over_unless_it_was_asked_for(model, monkeypatch):
    monkeypatch.setattr(runtimes, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr("crackgis.models.runtimes.torch.torch_devices", lambda _: [torch.device("meta")])
    assert runtime_taken(model) == "openvino"
    with pytest.raises(CrackgisError, match="The GPU does not work here"):
        start_predictor(model, "cuda")


def test_maps_that_are_not_numbers_are_never_taken_for_sound_pavement(model):
    network = load_network(model)
    network.heads.bias.data[0] = torch.nan
    with pytest.raises(CrackgisError, match="not a number"):
        predict_logits(network, PHOTO[None])
