"""Settling how imagery deeper than 8 bits becomes a photograph: its black, its white and its curve."""

import logging
from collections.abc import Sequence

import cv2
import numpy as np

from crackgis.errors import CrackgisError, Message
from crackgis.raster.bands import GAMMA, Bands, ImageBands, Tone
from crackgis.raster.sampling import sample_rounds

logger = logging.getLogger(__name__)

_SIDE, _WINDOWS = 64, 32
_FLAT_RUN = np.ones((1, 9), np.uint8)
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
_USUAL_FACTORS = (257, 256, 1 / 255, 1)
_MIDDLE_GREY = 0.18  # in linear light
# A camera exposes pavement to 0.4 of full scale or more. In linear light it is 0.04 to 0.3.
_DARKEST_PHOTOGRAPH = 1 / 3
# Values that fill only part of 16 bits are more often a sensor's own, or scaled reflectance.
_DARKEST_PART_FILLED = 0.45
# Where a pavement photograph has its darkest and its brightest thousandth.
_SHADOWS, _HIGHLIGHTS = 0.12, 0.88


def image_bands(
    files: Sequence[Bands], stored: Sequence[np.ndarray], *, vouched: bool, linear: bool | None
) -> list[ImageBands]:
    """`vouched` says that the user named the bands, so they are a picture whatever they look like.

    `linear` says whether the values are in proportion to light. Left out, it is judged from them.
    """
    alike: dict[tuple, list[int]] = {}
    for index, file in enumerate(files):
        if (linear or file.source.dtype != np.uint8) and file.source.palette is None:
            source = file.source
            alike.setdefault((source.dtype, source.scale, source.offset, source.is_ink), []).append(index)
    tones: dict[int, Tone] = {}
    for indexes in alike.values():
        first = files[indexes[0]]
        windows = _textured([files[index] for index in indexes], [stored[index] for index in indexes])
        if len(first.indexes) == 1 and not vouched and _looks_like_heights(windows):
            raise CrackgisError(
                f"{first.source.path} looks like an elevation model, not a photograph; give the orthomosaic "
                "(or --bidx 1, if this is a grey image)"
            )
        tones |= dict.fromkeys(indexes, _tone(_finite(windows), first, linear))
    return [
        ImageBands(file.source, file.indexes, file.alpha, tones.get(index) or _plain_tone(file))
        for index, file in enumerate(files)
    ]


def _plain_tone(file: Bands) -> Tone:
    if file.source.palette is not None:
        return Tone(0, len(file.source.palette) - 1)
    return Tone(0, 2 ** (file.source.bits or 8) - 1)


def _tone(stored: np.ndarray, file: Bands, linear: bool | None) -> Tone:
    source = file.source
    if not stored.size:
        return Tone(0, 1 if source.dtype.kind == "f" else 65535)
    low, high = np.quantile(stored, [0.001, 0.999])
    levels = np.unique(stored[(stored >= low) & (stored <= high)])
    was_bytes = 32 <= len(levels) <= 256
    if not linear and (tone := _multiplied_bytes(levels) or (was_bytes and _widened_bytes(levels))):
        return tone

    scale, offset = (source.scale, source.offset) if source.scale > 0 else (1, 0)
    darkest, median, bright, brightest = np.quantile(stored, [0.001, 0.5, 0.98, 0.999]) * scale + offset
    if (
        not linear and darkest < brightest and not -0.1 * brightest < darkest < 0.7 * brightest
    ):  # zero is not black
        span = (high - low) / (_HIGHLIGHTS - _SHADOWS)
        return Tone(low - _SHADOWS * span, low + (1 - _SHADOWS) * span)
    white = _full_scale(brightest, source.dtype)
    least = _DARKEST_PHOTOGRAPH if white in (1, 100, 255, 32767, 65535) else _DARKEST_PART_FILLED
    if linear is None:
        # Bytes that are no longer evenly spaced have had their curve undone.
        linear = not source.is_ink and (was_bytes or median < least * white)
        if linear and median > 0 and not was_bytes:
            cause = (
                f"{source.path} is dark for its range, so it is read as linear light, such as reflectance."
            )
            logger.warning(
                Message(cause, "If it is an ordinary photograph, pass --no-linear.", option="linear")
            )
    if is_linear := linear and median > 0:
        white = max(median / _MIDDLE_GREY, bright)
    return Tone(-offset / scale, (white - offset) / scale, GAMMA if is_linear else 1)


def _multiplied_bytes(levels: np.ndarray) -> Tone | None:
    """Bytes times a usual factor are known by their values alone, however dark or few those are."""
    for factor in _USUAL_FACTORS if len(levels) else ():
        as_bytes = np.rint(levels / factor).clip(0, 255)
        if np.ptp(as_bytes) and np.allclose(levels / factor, as_bytes, rtol=0, atol=1e-3):
            return Tone(0, 255 * factor)
    return None


def _widened_bytes(levels: np.ndarray) -> Tone | None:
    """The exact way back, if these are some of 256 evenly spaced levels."""
    gaps = np.diff(levels)
    steps = np.append(0, np.rint(gaps / np.median(gaps)).cumsum())
    if steps[-1] > 255:
        return None
    step, darkest = np.polyfit(steps, levels, 1)
    if np.abs(darkest + steps * step - levels).max() > step / 4:
        return None
    # Black is zero, or 128 steps below it in a signed type. Failing both, the levels are centred.
    above_zero, room = np.floor(darkest / step + 0.25), 255 - steps[-1]
    first = next(byte for byte in (above_zero, above_zero + 128, room // 2) if 0 <= byte <= room)
    return Tone(darkest - first * step, darkest + (255 - first) * step)


def _full_scale(brightest: float, dtype: np.dtype) -> float:
    """The smallest usual one that holds the sample: cameras often fill only 12 bits of 16."""
    if brightest <= 1.5:  # resampled floats ring past white
        return 1
    own = {"f": [100], "i": [32767]}.get(dtype.kind, [])  # per cent, and all that a signed type holds
    return next((level for level in sorted([*own, *_FULL_SCALES]) if brightest <= level), brightest)


def _looks_like_heights(windows: Sequence[np.ndarray]) -> bool:
    """Whether neighbouring pixels hardly differ, as on a surface model and on no pavement."""
    values = _finite(windows)
    steps = _finite([np.abs(np.diff(window, axis=1)) for window in windows])
    if not steps.size:
        return False
    low, high = np.quantile(values, [0.001, 0.999])
    is_measured = low < -0.5 or high > 1.5
    if is_measured and (values != np.rint(values)).any():
        return bool(np.median(steps) < max(-low, high) / 255)
    return bool(np.quantile(steps, 0.999) < 0.99 * max(-low, high) / 255) or low == high


def _finite(windows: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0), *(window[np.isfinite(window)] for window in windows)])


def _textured(files: Sequence[Bands], stored: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Windows as floats, with NaN for nodata and for runs of one value, which are collar of any colour."""
    textured: list[np.ndarray] = []
    flat: list[np.ndarray] = []
    for samples in sample_rounds(files, stored, _SIDE):
        for values, opaque, file in samples:
            observed = opaque & file.declared_valid(values)
            window = np.where(observed[..., None], values, np.nan)
            blank = _in_runs(window) | _in_runs(window.swapaxes(0, 1)).T
            if (observed & ~blank).any():
                textured.append(np.where(blank[..., None], np.nan, window.astype(float)))
            elif observed.any() and len(flat) < _WINDOWS and values[observed].any():
                flat.append(window.astype(float))
        if len(textured) >= _WINDOWS:
            break
    return textured or flat


def _in_runs(window: np.ndarray) -> np.ndarray:
    repeats = (window == np.hstack([window[:, :1], window[:, :-1]])).all(axis=2)
    runs = cv2.morphologyEx(repeats.astype(np.uint8, order="C"), cv2.MORPH_OPEN, _FLAT_RUN, borderValue=0)
    return cv2.dilate(runs, _FLAT_RUN) > 0
