import cv2
import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image

import crackgis
from crackgis import CrackgisError
from crackgis.training.datasets import open_datasets, open_for_training
from crackgis.training.samples import UNLABELLED
from tests.models.fixtures import cracked_photo, write_photos
from tests.scenes import grid, write_raster

RANGE_MM = (1, 10)
IMAGE, MASK = cracked_photo(0)
LEFT = np.arange(MASK.shape[1]) < 100


def only_sample(path, labels=()):
    (dataset,) = open_datasets(path, labels, RANGE_MM)
    (sample,) = dataset.samples
    return sample


@pytest.fixture
def folder(tmp_path):
    folder = write_photos(tmp_path / "set", [0])
    (folder / "masks" / "photo00.png").unlink()
    return folder


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        (".png", MASK),
        (".PNG", MASK // 255),
        (".png", MASK // 255 * 2),
        (".JPG", MASK),
        (".png", MASK.astype(np.uint16) * 257),
        (".png", np.dstack([0 * MASK, 0 * MASK, MASK // 2])),
        (".tif", MASK.astype(np.float32) / 255),
        (".png", np.dstack([0 * MASK, MASK // 3 * LEFT, MASK * ~LEFT])),
        (".png", np.dstack([0 * MASK] * 3 + [MASK])),
    ],
    ids=["255", "1", "class 2", "jpeg", "16 bits", "red", "float", "two inks", "on transparent"],
)
def test_masks_as_users_save_them_are_the_same(folder, suffix, pixels):
    (folder / "masks" / f"photo00{suffix}").write_bytes(cv2.imencode(suffix, pixels)[1])
    assert np.array_equal(only_sample(folder).labels, MASK // 255)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_palette_mask_is_the_same(folder):
    with rasterio.open(
        folder / "masks" / "photo00.png", "w", "PNG", *MASK.shape[::-1], 1, dtype="uint8"
    ) as file:
        file.write(MASK // 255, 1)
        file.write_colormap(1, {0: (0, 0, 0), 1: (128, 0, 0)})
    assert np.array_equal(only_sample(folder).labels, MASK // 255)


@pytest.mark.parametrize("palette", [False, True])
@pytest.mark.parametrize("classes", [1, 2])
def test_255_beside_class_numbers_is_unlabelled(folder, classes, palette):
    mask = Image.fromarray(np.where(LEFT, MASK // 255 * (1 + np.arange(224) % classes), 255).astype(np.uint8))
    if palette:
        mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [224] * 3 * 253)
    mask.save(folder / "masks" / "photo00.png")
    assert np.array_equal(only_sample(folder).labels, np.where(LEFT, MASK // 255, UNLABELLED))


def test_masks_of_0_and_1_among_masks_of_0_and_255_are_refused(tmp_path):
    folder = write_photos(tmp_path, [0, 1])
    cv2.imwrite(str(folder / "masks" / "photo00.png"), MASK // 255)
    with pytest.raises(CrackgisError, match=r"photo00\.png draws .*photo01\.png holds 255"):
        open_datasets(folder, (), RANGE_MM)


def tag_orientation(folder, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(IMAGE).save(folder / "images" / "photo00.png", exif=exif)


@pytest.mark.parametrize("turns", [0, -1], ids=["as stored", "as shown"])
def test_a_phone_photo_is_turned_the_way_its_mask_was_drawn(folder, turns):
    tag_orientation(folder, 6)
    cv2.imwrite(str(folder / "masks" / "photo00.png"), np.rot90(MASK, turns))
    assert np.array_equal(only_sample(folder).image, np.rot90(IMAGE, turns))


def test_an_upside_down_photo_is_ambiguous(tmp_path):
    tag_orientation(write_photos(tmp_path, [0]), 3)
    with pytest.raises(CrackgisError, match="EXIF"):
        only_sample(tmp_path)


def test_transparent_ground_is_unlabelled(tmp_path):
    path = write_photos(tmp_path, [0]) / "images" / "photo00.png"
    cv2.imwrite(str(path), np.dstack([IMAGE, np.full_like(MASK, 255) * LEFT]))
    assert np.array_equal(only_sample(tmp_path).labels, np.where(LEFT, MASK // 255, UNLABELLED))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_photo_of_unknown_range_is_refused(tmp_path, suffix):
    path = write_photos(tmp_path, [0]) / "images" / "photo00.png"
    path.unlink()
    cv2.imwrite(str(path.with_suffix(suffix)), IMAGE.astype(np.uint16) * 16)
    with pytest.raises(CrackgisError, match="not an 8-bit picture"):
        only_sample(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no pictures"),
        (b"", "Cannot read"),
        (cv2.imencode(".png", MASK[1:])[1], "same size"),
        (cv2.imencode(".png", 255 - MASK)[1], "white on black"),
        (cv2.imencode(".png", 0 * MASK)[1], "No crack is labelled"),
    ],
    ids=["none", "empty", "size", "inverted", "blank"],
)
def test_a_bad_mask_is_named(folder, content, message):
    if content is not None:
        (folder / "masks" / "photo00.png").write_bytes(content)
    with pytest.raises(CrackgisError, match=message):
        open_for_training(folder, (), (), {}, RANGE_MM)


def test_an_image_without_a_mask_is_named(tmp_path):
    folder = write_photos(tmp_path, [0, 1])
    (folder / "masks" / "photo01.png").unlink()
    with pytest.raises(CrackgisError, match=r"photo01\.png has no mask"):
        open_datasets(folder, (), RANGE_MM)


def test_a_raster_and_its_labels_are_read_with_nodata_unlabelled(tmp_path):
    labels = MASK // 255
    labels[:, 100:] = UNLABELLED
    image = write_raster(tmp_path / "ortho.tif", IMAGE)
    sample = only_sample(image, write_raster(tmp_path / "labels.tif", labels, nodata=UNLABELLED))
    assert np.array_equal(sample.image, IMAGE)
    assert np.array_equal(sample.labels, labels)
    assert sample.gsd_mm == pytest.approx(3, rel=0.01)

    shifted = write_raster(tmp_path / "shifted.tif", labels, transform=grid(0.0031))
    with pytest.raises(CrackgisError, match="not on the grid"):
        only_sample(image, shifted)
    with pytest.raises(CrackgisError, match="--labels"):
        only_sample(image)


def test_validation_comes_from_val_or_else_from_the_last_tenth(tmp_path):
    def names(path, **weights):
        splits = open_for_training(path, (), (), weights, RANGE_MM)
        return [(each.name, each.weight, [sample.name[-2:] for sample in each.samples]) for (each,) in splits]

    write_photos(tmp_path / "roads" / "train", [1, 2])
    write_photos(tmp_path / "roads" / "val", [3])
    assert names(tmp_path / "roads", roads=2) == [("roads/train", 2, ["01", "02"]), ("roads/val", 2, ["03"])]
    training, validation = names(write_photos(tmp_path / "flat", range(10)))
    assert (len(training[2]), validation[2]) == (9, ["09"])
    with pytest.raises(CrackgisError, match="No training set is named raods"):
        names(tmp_path / "roads", raods=2)


def test_cracked_and_sound_images_are_each_held_out(tmp_path):
    folder = write_photos(tmp_path, range(20), shape=(32, 32))
    for seed in range(10, 20):
        cv2.imwrite(str(folder / "masks" / f"photo{seed}.png"), np.zeros((32, 32), np.uint8))
    _, (held_out,) = open_for_training(folder, (), (), {}, RANGE_MM)
    assert [sample.name for sample in held_out.samples] == ["photo09", "photo19"]


def test_a_set_without_val_is_validated_beside_one_with(tmp_path):
    write_photos(tmp_path / "a" / "train", [1])
    write_photos(tmp_path / "a" / "val", [2])
    paths = [tmp_path / "a", write_photos(tmp_path / "b", range(10), shape=(32, 32))]
    assert {each.name for each in open_for_training(paths, (), (), {}, RANGE_MM)[1]} == {"a/val", "b"}


def test_validation_that_could_not_tell_is_refused(tmp_path):
    cracked, sound = write_photos(tmp_path / "cracked", [0]), write_photos(tmp_path / "sound", [0])
    cv2.imwrite(str(sound / "masks" / "photo00.png"), 0 * MASK)
    for validation, message in [(cracked, "both trained and validated"), (sound, "in the validation images")]:
        with pytest.raises(CrackgisError, match=message):
            open_for_training(cracked, (), validation, {}, RANGE_MM)


def test_a_photo_given_as_a_raster_is_sent_to_a_folder(tmp_path):
    write_photos(tmp_path, [0])
    with pytest.raises(CrackgisError, match="folder of images/ and masks/"):
        only_sample(tmp_path / "images" / "photo00.png", tmp_path / "masks" / "photo00.png")


def test_a_set_in_the_home_folder_is_not_named_after_its_user(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "someone"))
    assert list(crackgis.evaluate(write_photos(tmp_path / "someone" / "train", [0])).sets) == ["~/train"]
