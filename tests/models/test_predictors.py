import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from crackgis import CrackgisError
from crackgis.models import ModelSpec, load_model, start_predictor
from crackgis.models.spec import CRACK_OUTPUTS
from crackgis.training.whole_images import predict_whole
from tests.models.fixtures import cracked_photo

torch = pytest.importorskip("torch")

from crackgis.models.networks import build_network, load_network  # noqa: E402
from crackgis.models.networks.base import Network  # noqa: E402
from crackgis.models.runtimes.torch import BatchingPredictor, predict_batch  # noqa: E402
from crackgis.models.saving import save_model  # noqa: E402

CPU = torch.device("cpu")
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"))


def largest_difference(first, second):
    assert list(first) == list(second)
    return max(np.abs(first[name].astype(int) - second[name]).max() for name in first)


@pytest.mark.parametrize("arch", ["fast", "geofm", "pctc"])
@pytest.mark.usefixtures("random_backbones")
def test_every_architecture_meets_the_contract_after_saving(arch, tmp_path):
    spec = ModelSpec(arch, (*CRACK_OUTPUTS, "patch"), error_calibration=(0.5, 1.0), training_sets=("drawn",))
    network = build_network(spec, pretrained=True).eval()
    save_model(network, spec, tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.spec == spec
    assert not any(name.startswith("frozen.") for name in model.tensors())

    image = cracked_photo(0, (224, 224))[0]
    with closing(start_predictor(model, "cpu")) as predict, network.as_deployed():
        exact = dict(zip(spec.outputs, predict_batch(network, spec, image[None])[0], strict=True))
        assert largest_difference(predict(image), exact) <= 2
        for height, width in [(1, 1), (37, 101)]:
            for layer in predict(image[:height, :width]).values():
                assert (layer.shape, layer.dtype, layer.flags.c_contiguous) == (
                    (height, width),
                    np.uint8,
                    True,
                )


@pytest.mark.parametrize("device", ["torch-cpu", CUDA])
def test_the_runtimes_agree_on_every_map(device, tmp_path):
    shipped = load_model("fast")
    save_model(load_network(shipped), replace(shipped.spec, error_calibration=(0.7, 0.5)), tmp_path / "model")
    image = cracked_photo(1)[0]
    for model in (shipped, load_model(tmp_path / "model")):
        with (
            closing(start_predictor(model, "onnx-cpu")) as onnx,
            closing(start_predictor(model, device)) as pytorch,
        ):
            assert (onnx.runtime, pytorch.runtime) == ("onnxruntime", "torch")
            assert onnx(image)["skeleton"].max() > 200
            assert largest_difference(onnx(image), pytorch(image)) <= (1 if device == "torch-cpu" else 10)


def test_fast_is_saved_with_kernels_that_8_bits_hold_exactly(tmp_path):
    network = load_network(load_model("fast"))
    exact = network.heads.weight.data.normal_().clone()
    save_model(network, load_model("fast").spec, tmp_path / "model")
    saved = load_model(tmp_path / "model").tensors()["heads.weight"].astype(float)
    levels = 64 * saved / np.abs(saved).max(1, keepdims=True)
    assert np.abs(levels - levels.round()).max() < 0.07
    assert torch.equal(network.heads.weight, exact)


def test_blocks_agree_with_the_whole_image_at_their_seams():
    model, image = load_model("fast"), cracked_photo(2, (400, 600))[0]
    with closing(start_predictor(model, "cpu")) as predict:
        whole, tiled = predict(image), predict_whole(predict, replace(model.spec, tile=128), image)
    differing = np.count_nonzero((whole["skeleton"] > 127) != (tiled["skeleton"] > 127))
    assert differing < 0.03 * np.count_nonzero(whole["skeleton"] > 127)


class Echo(Network):
    """Calls a pixel a crack where it is bright. It holds its first batch until it is released."""

    def __init__(self):
        super().__init__()
        self.batches, self.entered, self.released = [], threading.Event(), threading.Event()

    def forward(self, images):
        self.entered.set()
        self.released.wait()
        self.batches.append(len(images))
        if images.max() == 13:
            raise torch.OutOfMemoryError
        return images - 127.5


def test_waiting_calls_become_one_batch_and_each_gets_its_own_answer():
    network = Echo()
    images = [np.random.default_rng(seed).choice(np.uint8([0, 255]), (16, 16, 3)) for seed in range(5)]
    images.append(np.full((40, 16, 3), 255, np.uint8))
    with (
        closing(BatchingPredictor(network, ModelSpec("fast"), [CPU])) as predict,
        ThreadPoolExecutor(6) as pool,
    ):
        answers = [pool.submit(predict, images[0])]
        network.entered.wait()
        answers += [pool.submit(predict, image) for image in images[1:]]
        while predict._requests.qsize() < 5:
            network.released.wait(0.01)
        network.released.set()
        for image, answer in zip(images, answers, strict=True):
            assert np.array_equal(np.dstack([*answer.result().values()]), image)
    assert sorted(network.batches) == [1, 1, 4]


def test_a_failure_reaches_its_caller_and_the_predictor_lives_on():
    network = Echo()
    network.released.set()
    with closing(BatchingPredictor(network, ModelSpec("fast"), [CPU])) as predict:
        with pytest.raises(CrackgisError, match="out of memory"):
            predict(np.full((16, 16, 3), 13, np.uint8))
        assert predict(np.full((16, 16, 3), 255, np.uint8))["mask"].min() == 255
    with pytest.raises(RuntimeError, match="closed"):
        predict(np.zeros((16, 16, 3), np.uint8))


def test_several_devices_share_the_calls():
    model, images = load_model("fast"), [cracked_photo(seed, (64, 64))[0] for seed in range(12)]
    both = BatchingPredictor(load_network(model), model.spec, [CPU, CPU])
    with (
        closing(both),
        closing(start_predictor(model, "onnx-cpu")) as reference,
        ThreadPoolExecutor(6) as pool,
    ):
        assert max(map(largest_difference, pool.map(both, images), map(reference, images))) <= 1


def test_a_missing_backbone_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CRACKGIS_BACKBONES", str(tmp_path))
    with pytest.raises(CrackgisError, match=r"huggingface\.co/timm/vit_small_patch14_dinov2"):
        build_network(ModelSpec("geofm"), pretrained=False)
