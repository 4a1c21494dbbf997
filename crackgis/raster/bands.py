"""What a file's numbers mean: which bands to read, and how they become bytes of colour or of probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from rasterio.enums import ColorInterp

from crackgis.errors import CrackgisError
from crackgis.raster.source import Source

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)

Colour = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Bands:
    """The bands to read from one file, counted from 1."""

    source: Source
    indexes: tuple[int, ...]
    alpha: int | None

    def declared_valid(self, values: np.ndarray) -> np.ndarray:
        """False where H x W x bands values are not numbers, or all nodata."""
        valid = _finite(values)
        if self.source.nodata is not None:
            valid &= _in_any_band(values != self.source.nodata)
        return valid


@dataclass(frozen=True, eq=False)
class ImageBands(Bands):
    white: float = 255  # one level for the whole mosaic

    def to_bytes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """RGB, and which pixels the values themselves rule out (None: none)."""
        if self.source.palette is not None:
            colours = self.source.palette[values[..., 0]]
            return colours[..., :3].copy(), None if self.nodata_colour else colours[..., 3] > 0
        valid = None
        if values.dtype.kind == "f" or (self.source.nodata is not None and not self._nodata_is_a_colour):
            valid = _finite(values) if self._nodata_is_a_colour else self.declared_valid(values)
        if values.dtype != np.uint8 or self.white != 255:
            if values.dtype.kind != "u" or values.itemsize > 2:
                values = np.nan_to_num(values).clip(0, self.white).astype(np.float32)
            values = self._scaled(values)
        return (values if values.shape[2] == 3 else cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)), valid

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.white < 255:
            return cv2.convertScaleAbs(values, alpha=255 / self.white).reshape(values.shape)
        # Rounding down keeps the top eight bits, which undoes either usual way of widening a byte.
        step = 256 / (self.white + 1)
        return cv2.convertScaleAbs(values, alpha=step, beta=(step - 1) / 2).reshape(values.shape)

    @property
    def _nodata_is_a_colour(self) -> bool:
        return self.source.nodata is not None and 0 <= self.source.nodata <= self.white

    @property
    def nodata_colour(self) -> Colour | None:
        """Nodata that real pavement could also be, so that only its shape tells the two apart."""
        if self.source.nodata is None or not self._nodata_is_a_colour:
            return None
        if self.source.palette is not None:
            return tuple(self.source.palette[int(self.source.nodata), :3].tolist())
        return (self._scaled(np.full((1, 1), self.source.nodata, np.float32)).item(),) * 3


@dataclass(frozen=True, eq=False)
class MaskBands(Bands):
    threshold: int = 0  # above it, an integer is crack

    def to_bytes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Probability x 255, and which pixels the values themselves rule out (None: none)."""
        valid = None
        if self.source.nodata:  # nodata 0 only hides the background on a map
            valid = self.declared_valid(values)
        elif values.dtype.kind == "f":
            valid = _finite(values)
        if values.dtype.kind == "f" or self.source.scale < 1:
            probability = np.nan_to_num(values[..., 0] * np.float32(self.source.scale)).clip(0, 1)
            return np.rint(probability * 255).astype(np.uint8), valid
        crack = values > self.threshold if self.threshold else values != 0
        return _in_any_band(crack).view(np.uint8) * np.uint8(255), valid


def _in_any_band(flags: np.ndarray) -> np.ndarray:
    return reduce(np.logical_or, flags.transpose(2, 0, 1))  # many times quicker than any(axis=2)


def _finite(values: np.ndarray) -> np.ndarray:
    return ~_in_any_band(~np.isfinite(values))


def choose_bands(source: Source, bidx: Sequence[int] | None) -> Bands:
    """Red, green and blue by their tags, or else the first three; failing that, one grey band."""
    count = len(source.colours)
    alpha = source.colours.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in source.colours[1:] else None
    others = [index for index in range(1, count + 1) if index != alpha]
    if bidx:
        if len(bidx) not in (1, 3) or not all(1 <= index <= count for index in bidx):
            raise CrackgisError(
                f"{source.path} has {count} band(s); --bidx takes one of them, or three as red, green "
                "and blue, counted from 1"
            )
        indexes = list(bidx)
    elif all(colour in source.colours for colour in _RGB):
        indexes = [source.colours.index(colour) + 1 for colour in _RGB]
    else:
        indexes = others[:3] if len(others) >= 3 and source.palette is None else others[:1]
    return Bands(source, tuple(indexes), None if alpha in indexes else alpha)


def choose_mask_bands(source: Source) -> Bands:
    """Any colour in a painted mask is crack. Of other bands, only the first is the mask."""
    bands = choose_bands(source, None)
    painted = ColorInterp.red in source.colours and source.dtype.kind != "f"
    return bands if painted else Bands(source, bands.indexes[:1], bands.alpha)


def white_level(source: Source, sample: np.ndarray) -> float:
    """The smallest usual full scale that holds the sample: cameras often fill only 12 bits of 16."""
    if not sample.size:
        return 1 if source.dtype.kind == "f" else 65535
    brightest = float(np.quantile(sample, 0.999))
    overshoot = 1.5 if source.dtype.kind == "f" else 1  # resampled floats ring past white
    return next((level for level in _WHITE_LEVELS if brightest <= level * overshoot), brightest)


def looks_like_heights(sample: np.ndarray) -> bool:
    """Whether one band's sampled values are neither 0..1 nor whole levels of grey."""
    if not sample.size:
        return False
    low, high = np.quantile(sample, [0.001, 0.999])
    return bool(low < -0.5 or (high > 1.5 and (sample != np.rint(sample)).any()))


def is_featureless(windows: Sequence[np.ndarray], white: float) -> bool:
    """Whether neighbouring pixels never differ by a grey level, as on a surface model and on no pavement."""
    steps = finite_values([np.abs(np.diff(window, axis=1)) for window in windows])
    return bool(steps.size and np.quantile(steps, 0.999) < 0.99 * white / 255)


def finite_values(windows: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0), *(window[np.isfinite(window)] for window in windows)])
