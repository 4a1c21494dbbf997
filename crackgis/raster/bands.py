"""What a file's numbers mean: which bands to read, and how they become bytes of colour or of probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from rasterio.enums import ColorInterp

from crackgis.errors import CrackgisError
from crackgis.raster.source import Source

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_CMYK = (ColorInterp.cyan, ColorInterp.magenta, ColorInterp.yellow, ColorInterp.black)
_HUGE = 1e20  # only a fill value is larger, and sums of those overflow
GAMMA = 2.2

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
        if self.source.nodata is not None and abs(self.source.nodata) < _HUGE:
            valid &= _in_any_band(values != self.source.nodata)
        return valid


@dataclass(frozen=True)
class Tone:
    """The stored values that are black and white, and the gamma that those between still need."""

    black: float
    white: float
    gamma: float = 1

    def shares(self, values: np.ndarray) -> np.ndarray:
        """0 for black and 1 for white, not clipped."""
        return (_tamed(values) - np.float32(self.black)) / np.float32(self.white - self.black)


@dataclass(frozen=True, eq=False)
class ImageBands(Bands):
    tone: Tone  # one for the whole mosaic

    def to_bytes(self, values: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """RGB, and which of the `valid` pixels the values themselves leave in (None: all)."""
        if self.source.palette is not None:
            colours = self.source.palette[values[..., 0]]
            return colours[..., :3].copy(), valid_in_both(
                valid, None if self.nodata_colour else colours[..., 3] > 0
            )
        if self.source.nodata is not None and not self._nodata_is_a_colour:
            valid = valid_in_both(valid, self.declared_valid(values))
        elif values.dtype.kind == "f":
            valid = valid_in_both(valid, _finite(values))
        if values.dtype != np.uint8 or self.tone != Tone(0, 255) or self.source.is_ink:
            shares = self.tone.shares(values)
            # No light is so far out of range: it is a fill value that the file does not declare.
            valid = valid_in_both(valid, _in_any_band((shares > -1) & (shares < 3.5**self.tone.gamma)))
            values = self._shown(shares)
        return (values if values.shape[2] == 3 else cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)), valid

    def _shown(self, shares: np.ndarray) -> np.ndarray:
        shares = shares.clip(0, 1)
        if self.source.is_ink:
            shares = 1 - shares
        if shares.shape[2] == len(_CMYK):
            shares = shares[..., :3] * shares[..., 3:]
        if self.tone.gamma != 1:
            shares **= np.float32(1 / self.tone.gamma)
        return cv2.convertScaleAbs(shares, alpha=255).reshape(shares.shape)

    @property
    def _nodata_is_a_colour(self) -> bool:
        black, white, nodata = self.tone.black, self.tone.white, self.source.nodata
        half_level = (white - black) / 510
        return nodata is not None and black - half_level <= nodata <= white + half_level

    @property
    def nodata_colour(self) -> Colour | None:
        """Nodata that real pavement could also be, so that only its shape tells the two apart."""
        if self.source.nodata is None or not self._nodata_is_a_colour:
            return None
        if self.source.palette is not None:
            return tuple(self.source.palette[int(self.source.nodata), :3].tolist())
        nodata = np.full((1, 1, len(self.indexes)), self.source.nodata)
        return (int(self._shown(self.tone.shares(nodata))[0, 0, 0]),) * 3


@dataclass(frozen=True)
class MaskRule:
    """How a mask's values, after any scale that the file declares, become probabilities."""

    threshold: float = 0.5  # the least value that is crack
    span: tuple[float, float] | None = None  # probabilities 0 and 1; None for labels
    invert: bool = False
    floor: float = -999  # this and below are unobserved...
    ceiling: float = math.inf  # ...and so are this and above
    trusts_nodata: bool = True
    has_gaps: bool = True  # False where nodata and transparency are only the background
    is_stencil: bool = False  # whatever is not background is crack


@dataclass(frozen=True, eq=False)
class MaskBands(Bands):
    rule: MaskRule

    def levels(self, values: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """One value a pixel, and which were observed. In a painted mask, any colour counts."""
        source, rule = self.source, self.rule
        levels = reduce(np.minimum if rule.invert else np.maximum, values.transpose(2, 0, 1))
        if levels.dtype.kind == "f" or (source.scale, source.offset) != (1, 0):
            levels = _tamed(levels) * np.float32(source.scale) + np.float32(source.offset)
        observed = np.ones(levels.shape, bool) if valid is None else valid.copy()
        if source.nodata and rule.trusts_nodata:  # nodata 0 only hides the background on a map
            observed &= self.declared_valid(values)
        elif values.dtype.kind == "f":
            observed &= _finite(values)
        if levels.dtype.kind != "u":
            observed &= levels > np.float32(rule.floor)
        if rule.ceiling < math.inf:
            observed &= levels < rule.ceiling
        return levels, observed

    def to_bytes(self, values: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Probability x 255, and which pixels were observed."""
        rule = self.rule
        levels, observed = self.levels(values, valid)
        threshold = np.float32(rule.threshold)
        if rule.is_stencil:
            return observed * np.uint8(255), np.ones_like(observed)
        if rule.span:
            low, high = rule.span
            sides = np.array([threshold - low, high - threshold], np.float32).clip(1e-6)
            beyond = levels.clip(np.float32(low), np.float32(high)) - threshold
            shares = beyond / np.where(beyond < 0, sides[0], sides[1])
            probability = (shares.clip(-1, 1) * 127.5 + 128).astype(np.uint8)
        else:
            probability = (levels >= threshold) * np.uint8(255)
        if rule.invert:
            probability = 255 - probability
        return (probability, observed) if rule.has_gaps else (probability * observed, np.ones_like(observed))


def valid_in_both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The pixels valid in two masks, where None means all."""
    valid = second if first is None else first if second is None else first & second
    return None if valid is None or valid.all() else valid


def _tamed(values: np.ndarray) -> np.ndarray:
    """As single floats that are safe to do sums with."""
    if values.dtype.kind == "f":
        values = np.where(np.abs(values) < _HUGE, values, 0)
    return values.astype(np.float32, copy=False)


def _in_any_band(flags: np.ndarray) -> np.ndarray:
    return reduce(np.logical_or, flags.transpose(2, 0, 1))  # many times quicker than any(axis=2)


def _finite(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.ones(values.shape[:2], bool)
    return ~_in_any_band(~(np.abs(values) < _HUGE))


def choose_bands(source: Source, bidx: Sequence[int] | None) -> Bands:
    """Red, green and blue by their tags or names, or else the first three; failing that, one grey band."""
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
    elif all(colour.name in source.names for colour in _RGB):
        indexes = [source.names.index(colour.name) + 1 for colour in _RGB]
    elif source.colours[:4] == _CMYK:
        indexes = [1, 2, 3, 4]
    else:
        indexes = others[:3] if len(others) >= 3 and source.palette is None else others[:1]
    return Bands(source, tuple(indexes), None if alpha in indexes else alpha)
