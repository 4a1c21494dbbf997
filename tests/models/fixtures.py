"""Stand-ins that let every architecture run with no download and no real data."""

import cv2
import numpy as np
import pytest

_BACKBONES = (
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "resnet34.a1_in1k",
    "vit_small_patch14_dinov2.lvd142m",
)


@pytest.fixture(scope="session")
def backbone_folder(tmp_path_factory):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    for name in _BACKBONES:
        save_file(timm.create_model(name).half().state_dict(), folder / f"{name}.safetensors")
    return folder


@pytest.fixture
def random_backbones(backbone_folder, monkeypatch):
    """Backbones of the right shapes with random weights, read from a folder as an offline user's are."""
    monkeypatch.setenv("CRACKGIS_BACKBONES", str(backbone_folder))


def cracked_photo(seed, shape=(192, 224), bright=False):
    """Synthetic pavement with one jagged crack from side to side, and its mask of 0 and 255."""
    random = np.random.default_rng(seed)
    x = np.arange(0, shape[1] + 6, 6)
    y = shape[0] * random.uniform(0.35, 0.65) + np.cumsum(random.normal(0, 3, len(x)))
    mask = cv2.polylines(np.zeros(shape, np.uint8), [np.int32(np.column_stack([x, y]))], False, 255, 2)
    ground = 130 + 22 * cv2.GaussianBlur(random.normal(size=shape), (0, 0), 0.7)
    grey = ground + (90 if bright else -90) * cv2.GaussianBlur(mask / 255, (0, 0), 0.8)
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, 2), mask


def crack_maps(mask, skeleton, uncertainty):
    return {"mask": mask, "skeleton": skeleton, "uncertainty": uncertainty}


def write_photos(folder, seeds, **options):
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for seed in seeds:
        image, mask = cracked_photo(seed, **options)
        cv2.imwrite(str(folder / "images" / f"photo{seed:02}.png"), image)
        cv2.imwrite(str(folder / "masks" / f"photo{seed:02}.png"), mask)
    return folder
