"""Decoding a photograph and its mask, as labelling tools save them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from crackgis.errors import CrackgisError
from crackgis.training.samples import BACKGROUND, CRACK, UNLABELLED

_LARGEST_CLASS_NUMBER = 32
_MOST_INKS = 8
_UPRIGHT, _QUARTER_TURNS = 1, (5, 6, 7, 8)


def mask_values(path: Path) -> np.ndarray:
    """A palette's indices, or else the brightest channel, so that cracks may be drawn in any colour."""
    with _opened(path) as picture:
        upright = ImageOps.exif_transpose(picture)
        values = np.asarray(upright)
        if upright.mode == "P" and not _is_numbered(_levels(values)):
            values = np.asarray(upright.convert("RGB"))
    if upright.mode in ("RGBA", "LA"):
        ink, alpha = values[..., :-1].max(2), values[..., -1]
        return ink if alpha.min() else alpha
    if values.dtype.kind == "f":
        return (values >= 0.5).astype(np.uint8)
    return (
        values.max(2) if values.ndim == 3 else values.astype(np.uint16 if values.itemsize > 1 else np.uint8)
    )


def as_labels(masks: Mapping[Path, np.ndarray]) -> dict[Path, np.ndarray]:
    """What a set's values mean. Beside class numbers, 255 is unlabelled. Otherwise it is ink."""
    levels = {path: _levels(mask) for path, mask in masks.items()}
    numbered = [path for path, used in levels.items() if _is_numbered(used) and used - {0, UNLABELLED}]
    inked = [path for path, used in levels.items() if used == {0, UNLABELLED}]
    if numbered and inked and not any(UNLABELLED in levels[path] for path in numbered):
        raise CrackgisError(
            f"{numbered[0]} draws cracks as small numbers and {inked[0]} holds 255, which could be crack or "
            "unlabelled. Save the masks alike."
        )

    def labels(mask: np.ndarray, used: set[int]) -> np.ndarray:
        if numbered and _is_numbered(used):
            return np.where(mask == UNLABELLED, mask, np.minimum(mask, CRACK))
        is_soft = len(used) > _MOST_INKS  # Its edges are blurred, by a brush or by JPEG.
        return mask > (max(used) / 2 if is_soft else BACKGROUND)

    return {path: labels(mask, levels[path]).astype(np.uint8) for path, mask in masks.items()}


def upright_photo(
    path: Path, mask_path: Path, shape: tuple[int, ...], is_marked: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The photograph in RGB, turned as its mask is, and where it is opaque. A blank mask fits any turn."""
    with _opened(path) as picture, _opened(mask_path) as mask:
        if picture.mode.startswith(("I", "F")) or ";16" in str(picture.tile):
            raise CrackgisError(f"{path} is not an 8-bit picture. Save it as one, or give it with --labels.")
        turn = _orientation(picture)
        shape_tells = turn in _QUARTER_TURNS and picture.width != picture.height
        if turn not in (_UPRIGHT, _orientation(mask)) and not shape_tells and is_marked:
            raise CrackgisError(
                f"{path} is turned by an EXIF tag, and its mask could have been drawn either way up. "
                "Save it without the tag, the same way up as the mask."
            )
        as_stored = shape_tells and picture.size == shape[::-1]
        pixels = np.asarray((picture if as_stored else ImageOps.exif_transpose(picture)).convert("RGBA"))
    if shape != pixels.shape[:2]:
        raise CrackgisError(
            f"{mask_path} is {shape[1]} x {shape[0]} px, and its image is "
            f"{pixels.shape[1]} x {pixels.shape[0]}. Make them the same size."
        )
    return pixels[..., :3].copy(), pixels[..., 3] > 0


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path) as picture:
            yield picture
    except (OSError, Image.DecompressionBombError) as error:
        raise CrackgisError(
            f"Cannot read {path} as a photograph. Replace it, or give an orthomosaic with --labels."
        ) from error


def _orientation(picture: Image.Image) -> int:
    return picture.getexif().get(ExifTags.Base.Orientation) or _UPRIGHT


def _levels(mask: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(mask.ravel())).tolist())


def _is_numbered(levels: set[int]) -> bool:
    return max(levels - {UNLABELLED}, default=0) <= _LARGEST_CLASS_NUMBER
