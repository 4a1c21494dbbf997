"""Settling which band and which values of a mask are crack, and refusing a reading that cannot be cracks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from rasterio.enums import ColorInterp

from crackgis.errors import CrackgisError
from crackgis.raster.bands import Bands, MaskBands, MaskRule, choose_bands
from crackgis.raster.sampling import Sample, sample_rounds
from crackgis.raster.source import Source

_SIDE, _WINDOWS, _THINNING = 256, 16, 8
_MOST_CRACK, _MOST_NET = 0.4, 0.8  # shares of the ground; only a net of thick strokes passes the first
_MOST_BACKGROUND = 0.15  # the median probability
_AREA = np.ones((33, 33), np.uint8)  # what holds this square is an area, not a line
_FEWEST_LINE_PIXELS = 50
_FILLS = (127, 255, 9999, 32_767, 65_535)
_FULL_SCALES = (255, 1000, 10_000, 65_535)


def mask_bands(
    sources: Sequence[Source],
    stored: Sequence[np.ndarray],
    bidx: int | None,
    threshold: float | None,
    invert: bool,
) -> list[MaskBands]:
    if threshold is not None and not math.isfinite(threshold):
        raise CrackgisError(f"--threshold {threshold} is not a number; give the least value that is crack")
    files = [_candidates(source, bidx) for source in sources]
    # Files that store their values alike share one rule.
    alike: dict[tuple, list[int]] = {}
    for index, (source, file) in enumerate(zip(sources, files, strict=True)):
        kind = source.dtype, source.scale, source.offset, repr(source.nodata), source.is_jpeg, file.indexes
        alike.setdefault(kind, []).append(index)
    settled: dict[int, MaskBands] = {}
    for indexes in alike.values():
        sample = _MaskSample([files[index] for index in indexes], [stored[index] for index in indexes])
        mask = _settle(files[indexes[0]], sample, threshold, invert)
        settled |= {
            index: replace(mask, source=sources[index], alpha=files[index].alpha) for index in indexes
        }
    return [settled[index] for index in range(len(files))]


def _candidates(source: Source, bidx: int | None) -> Bands:
    """The band that the user or the file's own names pick out, or else all of them."""
    if bidx is not None and not 1 <= bidx <= len(source.colours):
        raise CrackgisError(f"{source.path} has {len(source.colours)} band(s); --bidx counts them from 1")
    named = [index for index, name in enumerate(source.names, 1) if name in ("crack", "cracks", "mask")]
    if chosen := [bidx] if bidx else named[:1]:
        return choose_bands(source, chosen)
    alpha = choose_bands(source, None).alpha
    return Bands(source, tuple(band for band in range(1, len(source.colours) + 1) if band != alpha), alpha)


class _MaskSample:
    def __init__(self, files: Sequence[Bands], stored: Sequence[np.ndarray]) -> None:
        self.varied: list[Sample] = []  # whole windows that hold more than one value
        self.thinned: list[Sample] = []  # a few pixels of every window, for shares of the ground
        if not any(len(boxes) for boxes in stored):
            return
        for samples in sample_rounds(files, stored, _SIDE):
            for sample in samples:
                values, opaque, file = sample
                few = np.s_[::_THINNING, ::_THINNING]
                self.thinned.append(Sample(values[few].copy(), opaque[few].copy(), file))
                is_flat = np.array_equal(values[1:], values[:-1], equal_nan=True) and np.array_equal(
                    values[0, 1:], values[0, :-1], equal_nan=True
                )
                if (not is_flat or opaque.min() < opaque.max()) and len(self.varied) < 4 * _WINDOWS:
                    self.varied.append(sample)
            if len(self.varied) >= _WINDOWS:
                break


def _settle(file: Bands, sample: _MaskSample, threshold: float | None, invert: bool) -> MaskBands:
    mask = MaskBands(file.source, file.indexes, file.alpha, MaskRule(invert=invert))
    is_painted = ColorInterp.red in file.source.colours and file.source.dtype.kind != "f"
    if len(file.indexes) > 1 and sample.thinned:
        bands = np.concatenate(
            [each.values.reshape(-1, len(file.indexes)) for each in sample.varied or sample.thinned]
        )
        if (band := _class_band(file, bands, is_painted, invert)) is not None:
            mask = replace(mask, indexes=(file.indexes[band],))
            for windows in (sample.varied, sample.thinned):
                windows[:] = [each._replace(values=each.values[..., band : band + 1]) for each in windows]
    mask = _with_nodata_settled(mask, sample)
    if not mask.rule.is_stencil:
        mask = _with_levels(mask, sample, threshold)
    _check_could_be_cracks(mask, sample, threshold)
    return mask


def _class_band(file: Bands, bands: np.ndarray, is_painted: bool, invert: bool) -> int | None:
    """Which column of the sampled values is the mask. None for a painted one, where any colour counts."""
    if is_painted:
        return None
    observed = file.declared_valid(bands[None])[0]
    bands = bands[observed & bands.any(axis=1)].astype(float)
    if not len(bands):
        return 0
    # With a band for the background, nearly every pixel has a class, and its bands add up to the same.
    totals, varying = bands.sum(axis=1), np.count_nonzero(np.ptp(bands, axis=0))
    are_classes = len(bands) > observed.sum() / 2 and np.ptp(totals) <= 0.02 * totals.max() and varying > 1
    means = bands.mean(axis=0)
    if are_classes and len(means) == 2 and means.min() < _MOST_CRACK * means.sum():
        return int(means.argmax() if invert else means.argmin())
    first_says_nothing = bands[:, 0].max() * file.source.scale < 0.5 and (bands != bands[:, :1]).any()
    if are_classes or first_says_nothing:
        raise CrackgisError(
            f"{file.source.path} has {len(means)} bands, and nothing says which is the cracks; name it with "
            "--bidx, or use `crackgis process` for imagery"
        )
    return 0


def _with_nodata_settled(mask: MaskBands, sample: _MaskSample) -> MaskBands:
    """Unobserved ground comes in areas, and cracks in lines, whichever of them the file calls nodata."""
    source, rule = mask.source, mask.rule
    read = [mask.levels(each.values, each.opaque) for each in sample.varied]
    if all(observed.all() for _, observed in read):
        return _with_ignore_label(mask, read)
    seen = np.concatenate([levels[observed] for levels, observed in read])
    lines, areas = _lines_and_areas([observed for _, observed in read])
    if lines and not areas and (seen.all() or not seen.any()):  # drawn on a transparent background
        is_soft = len(np.unique(seen)) > 8
        return replace(mask, rule=replace(rule, has_gaps=False, is_stencil=not is_soft))
    top = (source.nodata or 0) * source.scale + source.offset
    if source.nodata and top > 0 and (not seen.any() or 0.9 * top <= seen.max() < top):
        lines, areas = _lines_and_areas(
            [each.opaque & ~mask.declared_valid(each.values) for each in sample.varied]
        )
        if lines and areas:
            raise CrackgisError(
                f"{source.path} uses {source.nodata:g} both for cracks and for nodata; give the unobserved "
                "ground another value, or clear the tag with gdal_edit -unsetnodata and pass --aoi"
            )
        if lines:
            return replace(mask, rule=replace(rule, trusts_nodata=False))
    return mask


def _with_ignore_label(mask: MaskBands, read: list[tuple[np.ndarray, np.ndarray]]) -> MaskBands:
    """Beside much smaller values, areas of 255 or the like are ground that nobody looked at."""
    labels = np.unique(np.concatenate([np.empty(0), *(np.unique(levels) for levels, _ in read)]))
    if len(labels) > 2 and labels[-1] in _FILLS and labels[0] >= 0 and labels[-2] < 0.4 * labels[-1]:
        lines, areas = _lines_and_areas([levels == labels[-1] for levels, _ in read])
        if areas and (labels[-2] < 32 or not lines):
            return replace(mask, rule=replace(mask.rule, ceiling=labels[-1]))
    return mask


def _lines_and_areas(windows: Sequence[np.ndarray]) -> tuple[bool, bool]:
    """Whether the set pixels include lines, and whether they include areas."""
    in_lines = in_areas = 0
    side = len(_AREA)
    for flags in windows:
        # An area may lie mostly beyond the window.
        padded = np.pad(flags, side, constant_values=True).view(np.uint8)
        wide = cv2.morphologyEx(padded, cv2.MORPH_OPEN, _AREA)[side:-side, side:-side]
        in_lines += int(np.count_nonzero(flags & (cv2.dilate(wide, _AREA) == 0)))
        in_areas += int(np.count_nonzero(wide))
    return in_lines >= _FEWEST_LINE_PIXELS, in_areas > in_lines / 2


def _with_levels(mask: MaskBands, sample: _MaskSample, threshold: float | None) -> MaskBands:
    source, rule = mask.source, mask.rule
    read = [mask.levels(each.values, each.opaque) for each in sample.varied or sample.thinned]
    values = np.unique(np.concatenate([np.zeros(1), *(np.unique(levels[seen]) for levels, seen in read)]))
    is_signed = np.count_nonzero(values < -0.5) > 2 or (threshold is not None and threshold <= 0)
    if is_signed and threshold is None:
        raise CrackgisError(
            f"{source.path} has negative values, like an elevation model or a network's logits; "
            "for logits, give --threshold 0"
        )
    if not is_signed:
        rule = replace(rule, floor=-0.5)
    values = values[values > rule.floor]
    peak, is_whole = float(values[-1]), bool((values == np.rint(values)).all())
    is_fraction = peak <= 1.5 and (source.dtype.kind == "f" or source.scale < 1)
    is_soft = is_fraction or not is_whole or (len(values) > 8 and _varies_along_lines(read))

    if source.is_jpeg and threshold is None:  # JPEG leaves faint ripples round each line
        if 0 < peak < 128:
            raise CrackgisError(
                f"{source.path} holds values up to {peak:.0f}, and JPEG has blurred them; save the mask "
                "without JPEG compression, or give the least value that is crack with --threshold"
            )
        return replace(mask, rule=replace(rule, threshold=128))
    if not is_soft:
        if threshold is None:
            threshold = max(peak, 1) if rule.invert else 0
        return replace(mask, rule=replace(rule, threshold=threshold or 1e-6))
    full = (
        1
        if is_fraction
        else 100
        if 90 <= peak <= 100
        else next((top for top in _FULL_SCALES if peak <= top), peak)
    )
    if threshold is None and 50 < peak < 90:
        raise CrackgisError(
            f"{source.path} holds values up to {peak:.0f}, which could be out of 100 or of 255; "
            "give the least that is crack with --threshold"
        )
    if threshold is None:
        threshold = full / 2
    elif is_whole and 0 < threshold < 1:
        threshold *= full
    span = (threshold - 4, threshold + 4) if is_signed and values[0] < 0 else (0, max(full, threshold))
    return replace(mask, rule=replace(rule, threshold=threshold or 1e-6, span=span))


def _varies_along_lines(read: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Neighbouring pixels have the same class or instance number, but seldom the same probability."""
    pairs = unequal = 0
    for levels, _ in read:
        for one, other in ((levels[1:], levels[:-1]), (levels[:, 1:], levels[:, :-1])):
            lesser = np.minimum(one, other)
            inside = (lesser > max(levels.min(), 0)) & (lesser < levels.max())
            pairs += int(np.count_nonzero(inside))
            unequal += int(np.count_nonzero(inside & (one != other)))
    return unequal > pairs / 4


def _check_could_be_cracks(mask: MaskBands, sample: _MaskSample, threshold: float | None) -> None:
    read = [mask.to_bytes(each.values, each.opaque) for each in sample.thinned]
    probability = np.concatenate([np.empty(0, np.uint8), *(pixels[seen] for pixels, seen in read)]) / 255
    if not probability.size:
        return
    path, share = mask.source.path, np.mean(probability > 0.5)
    options = "--bidx, --threshold" if len(mask.source.colours) > 1 else "--threshold"
    if (
        mask.rule.span
        and threshold is None
        and _MOST_BACKGROUND < np.median(probability) < 1 - _MOST_BACKGROUND
    ):
        raise CrackgisError(
            f"{path} has no clear background, so it is imagery or an elevation model, not a crack mask; use "
            f"`crackgis process` for imagery, or say what is crack with {options}"
        )
    if share > _MOST_NET or (share > _MOST_CRACK and not _is_net(mask, sample)):
        fix = "leave out --invert" if mask.rule.invert else "if it is inverted, give --invert"
        raise CrackgisError(
            f"{path} marks {share:.0%} of the ground as crack, so it is not a crack mask; {fix}, "
            f"or say what is crack with {options}, and declare any nodata"
        )


def _is_net(mask: MaskBands, sample: _MaskSample) -> bool:
    """Whether the crack is lines: neither areas nor speckle."""
    cracks = [mask.to_bytes(each.values, each.opaque)[0] >= 128 for each in sample.varied]
    lines, areas = _lines_and_areas(cracks)
    edges = sum(np.count_nonzero(crack[:, 1:] != crack[:, :-1]) for crack in cracks)
    return lines and not areas and int(edges) < sum(crack.size for crack in cracks) / 4
