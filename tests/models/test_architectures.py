"""The papers' equations, against values worked out in NumPy, PyWavelets or by hand."""

import math

import numpy as np
import pytest
import pywt
from scipy.special import erf

torch = pytest.importorskip("torch")

from crackgis.models.networks import geofm, pctc  # noqa: E402


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def gelu(values):
    return values * (1 + erf(values / math.sqrt(2))) / 2


def test_haar_details_are_those_of_pywavelets():
    images = torch.rand(2, 3, 12, 18)
    _, details = pywt.dwt2(images.numpy(), "haar")
    expected = np.stack(details, axis=2).reshape(2, 9, 6, 9)
    assert np.allclose(geofm.haar_details(images), expected, atol=1e-6)


def test_frequency_cues_are_pooled_to_the_patch_grid_and_blind_to_brightness():
    cues, images = geofm.FrequencyCues(4, 5).eval(), torch.rand(1, 3, 28, 42)
    compressed = cues.compress(geofm.haar_details(images)).numpy()
    assert np.allclose(cues(images)[0, 1, 2], compressed[0, :, 7:14, 14:21].mean((1, 2)), atol=1e-6)
    assert np.allclose(cues(images + 3), cues(images), atol=1e-5)


def test_the_adapter_follows_equations_6_to_9():
    adapter, tokens, cues = geofm.Adapter(12, 4), torch.randn(5, 12), torch.randn(5, 4)
    weights = {name: value.numpy() for name, value in adapter.state_dict().items()}
    hidden = tokens.numpy() @ weights["down.weight"].T + weights["down.bias"] + cues.numpy()
    hidden = (hidden - hidden.mean(1, keepdims=True)) / np.sqrt(hidden.var(1, keepdims=True) + 1e-5)
    expected = tokens.numpy() + 0.1 * (gelu(hidden) @ weights["up.weight"].T + weights["up.bias"])
    assert np.allclose(adapter(tokens, cues), expected, atol=1e-5)


def test_the_pyramid_follows_equations_10_to_12():
    pyramid = geofm.Pyramid(1, 1).eval()
    for block in (*pyramid.laterals, pyramid.smooth):
        block[0].weight.fill_(1)
    levels = [torch.full((1, 1, 1, 1), value) for value in (0.1, 0.2, -0.3, 0.5)]
    # Top down, Q is 0.5, 0.2, 0.4 and 0.5, whose mean is 0.4.
    assert pyramid(levels).item() == pytest.approx(gelu(0.4), abs=1e-4)


@pytest.mark.usefixtures("random_backbones")
def test_without_the_detail_path_a_head_is_equation_13():
    network, images = geofm.GeoFM(detail=False).eval(), torch.rand(1, 3, 112, 112) * 255
    seen = []
    network.pyramid.register_forward_hook(lambda _, inputs, output: seen.append(output))
    logits = network(images)
    for index, head in enumerate(network.heads):
        upsampled = torch.nn.functional.interpolate(head[:2](seen[0]), (112, 112), mode="bilinear")
        assert torch.allclose(head[2](upsampled)[:, 0], logits[:, index], atol=1e-5)
    assert torch.equal(network(images, network.frozen_features(images)), logits)
    assert not any(parameter.requires_grad for parameter in network.frozen.parameters())


@pytest.mark.parametrize(
    ("part", "layers"),
    [("cfam", "adapters."), ("fcem", "cues."), ("skeleton", "heads.2"), ("uncertainty", "heads.2")],
)
@pytest.mark.usefixtures("random_backbones")
def test_a_part_that_is_switched_off_has_no_weights_and_leaves_three_maps(part, layers):
    network = geofm.GeoFM(**{part: False}).eval()
    assert not any(name.startswith(layers) for name in network.trained_state())
    assert network(torch.rand(1, 3, 112, 112)).shape == (1, 3, 112, 112)


def test_positions_are_encoded_by_equations_1_and_2():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert pctc.position_encoding(torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("layers", [4, 8, 12])
def test_the_transformer_feeds_four_stages_at_any_depth(layers):
    maps = pctc.TransformerEncoder(layers, pre_conv=True)(torch.rand(1, 3, 32, 48))
    assert [each.shape for each in maps] == [(1, 256, 2, 3)] * 4


def test_pre_conv_is_one_1_by_1_layer_over_the_colours():
    with_it, without = (
        sum(parameter.numel() for parameter in pctc.TransformerEncoder(4, pre_conv).parameters())
        for pre_conv in (True, False)
    )
    assert with_it - without == 3 * 3 + 3
