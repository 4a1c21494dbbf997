import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackgis import TrainingSettings
from crackgis.training.augment import augmented, camera, diffuse, distractors, sealant, synthetic
from crackgis.training.augment.pen import Pen
from crackgis.training.crops import Crop, CropSource
from crackgis.training.samples import UNLABELLED, Dataset, Sample
from crackgis.training.targets import pruned, thinned
from tests.models.fixtures import crack_maps, cracked_photo

seeds = st.integers(0, 10**6)


def plain(size=96):
    return Crop(
        np.full((size, size, 3), 128, np.float32),
        *np.float32([0, 0, 1])[:, None, None] * np.ones((size, size), np.float32),
    )


def test_a_band_full_of_pinholes_thins_to_one_line_from_edge_to_edge():
    mask = np.zeros((41, 80), bool)
    mask[15:26] = True
    mask[17:24:3, 5:75:4] = False
    assert np.argwhere(thinned(mask)).tolist() == [[20, column] for column in range(80)]


def test_pruning_takes_short_spurs_and_keeps_long_branches_and_lone_dashes():
    kept = np.zeros((60, 80), bool)
    kept[30, :], kept[10:30, 50], kept[50, 5:10] = True, True, True
    spurred = kept.copy()
    spurred[24:30, 20] = True
    result = pruned(spurred)
    assert not result[:29, 20].any()
    assert result[10:29, 50].all()
    assert result[50, 5:10].all()
    assert result.any(axis=0).all()


@given(seeds)
def test_a_crops_targets_lie_on_its_crack(seed):
    labels = cv2.line(np.zeros((300, 300), np.uint8), (0, 110), (300, 190), 1, 13)
    image = np.dstack([255 * labels] * 3)
    crop = CropSource(Sample("line", image, labels)).cut(96, np.random.default_rng(seed))
    assert np.abs(crop.image[..., 0] / 255 - crop.mask).mean() < 0.01
    assert crop.mask[crop.skeleton > 0.8].min(initial=1) > 0.9
    assert crop.skeleton.max() > 0.9 or crop.mask.mean() < 0.03


def test_crops_seek_out_the_little_that_is_labelled():
    labels = np.full((1000, 1000), UNLABELLED, np.uint8)
    labels[700:740, 100:140] = 0
    source, random = (
        CropSource(Sample("patch", np.zeros((1000, 1000, 3), np.uint8), labels)),
        np.random.default_rng(0),
    )
    assert np.mean([source.cut(96, random).labelled.any() for _ in range(30)]) > 0.9


def test_a_teacher_counts_as_much_as_the_labels():
    nothing = np.zeros((99, 99), np.uint8)
    sample = Sample(
        "taught",
        np.dstack([nothing] * 3),
        nothing,
        teacher_maps=crack_maps(nothing + 204, nothing + 102, nothing),
    )
    crop = CropSource(sample).cut(32, np.random.default_rng(0))
    assert (crop.mask.mean(), crop.skeleton.mean()) == pytest.approx((0.4, 0.2), abs=0.005)


@pytest.mark.parametrize("draw", [*distractors.OBJECT_SHARES, distractors.cast_shadow])
def test_a_distractor_changes_the_image_and_is_not_labelled_a_crack(draw):
    crops, pen = [plain() for _ in range(5)], Pen(96, np.random.default_rng(0))
    for crop in crops:
        draw(crop, pen)
    assert max(np.abs(crop.image - 128).max() for crop in crops) > 20
    assert not any(crop.mask.any() or crop.skeleton.any() for crop in crops)


def test_a_drawn_crack_is_darkest_along_its_target():
    pen = Pen(96, np.random.default_rng(0))
    for _ in range(20):
        crop = plain()
        synthetic.crack(crop, pen)
        assert crop.image[crop.skeleton == 1].mean() < crop.image[crop.mask == 0].mean() - 10


@given(seeds)
def test_augmentation_keeps_targets_within_bounds(seed):
    image, mask = cracked_photo(0)
    source, pen = CropSource(Sample("photo", image, mask // 255)), Pen(64, np.random.default_rng(seed))
    crop = augmented(lambda: source.cut(64, pen.random), pen, drawing=3)
    assert (crop.image.shape, crop.image.dtype) == ((64, 64, 3), np.uint8)
    assert np.abs(np.array([crop.mask, crop.skeleton, crop.labelled]) - 0.5).max() < 0.5001


def test_sets_are_drawn_by_equation_25_and_their_weights():
    batches = pytest.importorskip("crackgis.training.batches", exc_type=ImportError)
    from crackgis.training.losses import Objective

    assert batches.sampling_shares([100, 400, 900], temperature=2) == pytest.approx([1 / 6, 2 / 6, 3 / 6])

    def filled(label, count, weight):
        return Dataset(
            "set",
            [Sample("a", np.zeros((8, 8, 3), np.uint8), np.full((8, 8), label, np.uint8))] * count,
            weight,
        )

    regime = batches.Regime(Objective(), crop_px=16, batch_size=4000, learning_rate=1)
    crops = batches.Crops(
        [filled(0, 16, 1), filled(UNLABELLED, 1, 2)], regime, TrainingSettings(drawing=0), seed=0
    )
    assert next(iter(crops)).targets[:, 0, 1].mean() == pytest.approx(4 / 6, abs=0.03)


def test_a_deepened_crack_is_masked_where_it_is_dark_and_not_across_the_brush():
    image, mask = cracked_photo(0)
    brush = cv2.dilate(mask, np.ones((9, 9), np.uint8)) // 255
    source, pen = CropSource(Sample("photo", image, brush)), Pen(192, np.random.default_rng(0))
    for _ in range(10):
        crop = source.cut(192, pen.random, keeps_scale=True)
        brushed = crop.mask > 0.5
        synthetic.deepen(crop, pen)
        opening = crop.mask > 0.5
        assert crop.image[opening].mean() < crop.image[brushed & ~opening].mean() - 20


def cracked_crop(pen):
    image, mask = cracked_photo(0)
    return CropSource(Sample("photo", image, mask // 255)).cut(pen.size, pen.random, keeps_scale=True)


def crack_contrast(crop):
    return 1 - crop.image[crop.skeleton > 0.9].mean() / crop.image[crop.mask == 0].mean()


@pytest.mark.parametrize("spoil", [diffuse.flatten, camera.defocus])
def test_poor_light_and_focus_weaken_a_crack_and_keep_its_label(spoil):
    pen = Pen(192, np.random.default_rng(0))
    for _ in range(10):
        crop = cracked_crop(pen)
        contrast, mask, crest = crack_contrast(crop), crop.mask.copy(), crop.skeleton > 0.99
        spoil(crop, pen)
        assert 0.02 < crack_contrast(crop) < contrast
        assert np.array_equal(crop.mask, mask)
        assert crop.skeleton[crest].min() > 0.99


def test_a_transplanted_crack_is_faint_and_labelled():
    pen = Pen(192, np.random.default_rng(0))
    for _ in range(10):
        crop, donor = plain(192), cracked_crop(pen)
        diffuse.transplant(crop, donor, pen)
        assert np.array_equal(crop.mask, donor.mask)
        assert 0.02 < abs(crack_contrast(crop)) < 0.05


def test_sealant_is_labelled_sealed_and_hides_the_crack_beneath():
    pen = Pen(192, np.random.default_rng(0))
    for _ in range(10):
        crop = cracked_crop(pen)
        sealant.seal(crop, pen)
        band, labelled = crop.target("sealed")
        core = cv2.erode(band, np.ones((5, 5))) == 1
        assert labelled.min() == 1
        assert crop.skeleton[core].max() < 0.1
        assert crop.image[core].mean() < 0.85 * crop.image[band == 0].mean()


def test_a_set_that_does_not_label_a_class_says_only_that_its_cracks_are_something_else():
    crop = cracked_crop(Pen(192, np.random.default_rng(0)))
    assert np.array_equal(crop.target("patch"), [0 * crop.mask, crop.mask])
