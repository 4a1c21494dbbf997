"""Cutting randomly placed, turned and scaled training crops out of labelled images."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from crackgis.training.samples import BACKGROUND, UNLABELLED, Sample
from crackgis.training.targets import broad_ridge, closed, distance_to, pruned, ridge, thinned

_DISTANCE_STEPS_PER_PX = 8
_BACKGROUND_STEP_PX = 4
_SHARE_NEAR_AN_AREA = 0.6
_SHARE_NEAR_A_CRACK = 0.6
_SHARE_NEAR_A_LOOKALIKE = 0.6
"""Of the crops that are not aimed at a crack."""
_SHARE_NOT_RESAMPLED = 0.35
_SMALLEST_SCALE, _LARGEST_SCALE = 0.25, 1.5
_SHARE_SOFT = 0.12
_SOFT_SCALES = (1.5, 3.5)
"""An orthomosaic is often exported at a finer pixel than its camera resolved."""
_NARROWEST_LABEL_PX = 4.0


@dataclass
class Crop:
    """Float32 arrays: RGB from 0 to 255, and maps from 0 to 1."""

    image: np.ndarray
    mask: np.ndarray
    skeleton: np.ndarray
    labelled: np.ndarray
    areas: dict[str, np.ndarray] = field(default_factory=dict)
    """For each further class, two maps: where it lies, and where it is labelled."""

    def target(self, output: str) -> np.ndarray:
        """An output's true map, and where that is labelled. The uncertainty is judged against the mask's."""
        cracks = {"mask": self.mask, "skeleton": self.skeleton, "uncertainty": self.mask}
        return np.stack([cracks[output], self.labelled]) if output in cracks else self.area(output)

    def area(self, name: str) -> np.ndarray:
        """Where a set does not label the class, its cracks are still known to be something else."""
        return self.areas.get(name, np.stack([np.zeros_like(self.mask), self.mask * self.labelled]))

    def label_area(self, name: str, alpha: np.ndarray) -> None:
        """Add a drawn area. The labelled ground around it is taken to hold no more of its class."""
        self.areas[name] = np.maximum(self.area(name), [alpha, np.maximum(alpha, self.labelled)])

    @property
    def size(self) -> int:
        return len(self.image)

    def tint(self, alpha: np.ndarray, colour: np.ndarray) -> None:
        """Blend in a colour or an image, through which the cracks still show."""
        self.image += alpha[..., None] * (colour - self.image)

    def cover(self, alpha: np.ndarray, colour: np.ndarray) -> None:
        """Blend in something that hides the cracks beneath it."""
        self.tint(alpha, colour)
        self.mask *= 1 - alpha
        self.skeleton *= 1 - alpha
        for area in self.areas.values():
            area[0] *= 1 - alpha

    def widen_skeleton(self, factor: float) -> None:
        """A soft crack's middle cannot be placed to a pixel, and that doubt should not lower its ridge."""
        self.skeleton = cv2.pow(np.maximum(self.skeleton, 0), factor**-2)


class CropSource:
    """A sample with its targets, worked out on first use."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    def prepare(self) -> None:
        _ = self._targets, self._area_targets, self._background

    @cached_property
    def _centreline(self) -> np.ndarray:
        """Rows and columns."""
        return np.argwhere(pruned(thinned(self.sample.crack)))

    @cached_property
    def _targets(self) -> np.ndarray:
        """Four 8-bit layers: the mask, the distance to the centreline, the broad ridge and `labelled`."""
        sample = self.sample
        centreline = np.zeros(sample.labels.shape, bool)
        centreline[tuple(self._centreline.T)] = True
        # Unlike a thin line, the distance to one survives any turn or change of scale.
        distance = np.minimum(distance_to(centreline), 255)
        mask = (
            sample.crack * 255
            if sample.teacher_maps is None
            else (sample.crack * 255 + sample.teacher_maps["mask"]) / 2
        )
        broad = broad_ridge(distance, distance_to(~closed(sample.crack)))
        layers = [mask, distance * _DISTANCE_STEPS_PER_PX, broad * 255, sample.labelled * 255]
        return np.dstack([np.minimum(layer + 0.5, 255).astype(np.uint8) for layer in layers])

    @cached_property
    def _area_targets(self) -> dict[str, np.ndarray]:
        return {
            name: np.dstack([labels == 1, labels != UNLABELLED]) * np.uint8(255)
            for name, labels in self.sample.areas.items()
        }

    @cached_property
    def _area_places(self) -> np.ndarray:
        """Places inside any further class, on a coarse grid."""
        step = _BACKGROUND_STEP_PX
        places = [np.argwhere(labels[::step, ::step] == 1) * step for labels in self.sample.areas.values()]
        return np.vstack([np.empty((0, 2), int), *places])

    @cached_property
    def _smallest_scale(self) -> float:
        """Close-ups, known by their broad labels, can shrink furthest before their cracks vanish."""
        if not len(self._centreline):
            return 0.5
        label_width = self.sample.crack.sum() / len(self._centreline)
        return float(np.clip(_NARROWEST_LABEL_PX / label_width, _SMALLEST_SCALE, 0.7))

    @cached_property
    def _background(self) -> np.ndarray:
        """Places labelled as background, on a coarse grid. The dark, narrow ones come first."""
        step = _BACKGROUND_STEP_PX
        grey = cv2.blur(self.sample.image[..., 1], (step, step))[::step, ::step]
        darkness = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((3, 3))), (3, 3))
        darkness[distance_to(self.sample.crack)[::step, ::step] < 4 * step] = 0
        counted = self.sample.labels[::step, ::step] == BACKGROUND
        order = np.argsort(darkness[counted], kind="stable")[::-1]
        return np.argwhere(counted)[order].astype(np.int32) * step

    def cut(self, size: int, random: np.random.Generator, keeps_scale: bool = False) -> Crop:
        if random.random() < _SHARE_NOT_RESAMPLED:
            scale, angle = 1.0, int(random.integers(4)) * math.pi / 2
        else:
            smallest, largest = (1, 1) if keeps_scale else self._scales(random)
            scale = math.exp(random.uniform(math.log(smallest), math.log(largest)))
            angle = random.uniform(0, 2 * math.pi)
        cos, sin = math.cos(angle), math.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * [1 if random.random() < 0.5 else -1, 1] / scale
        origin = self._centre(size / scale, random) - turn @ [size // 2, size // 2]

        if scale < 0.65:  # Sampled twice as densely and averaged, as a coarser camera would.
            dense = _warped(self.sample.image, turn / 2, origin - turn @ [0.25, 0.25], 2 * size)
            image = cv2.resize(dense, (size, size), interpolation=cv2.INTER_AREA)
        else:
            image = _warped(self.sample.image, turn, origin, size, cv2.INTER_CUBIC)
        targets = _warped(self._targets, turn, origin, size).astype(np.float32)
        mask, distance, broad, labelled = cv2.split(targets)
        skeleton = np.maximum(ridge(distance * (scale / _DISTANCE_STEPS_PER_PX)), broad / 255)
        if self.sample.teacher_maps is not None:
            skeleton = (
                skeleton + _warped(self.sample.teacher_maps["skeleton"], turn, origin, size) / 255
            ) / 2
        areas = {
            name: np.moveaxis(_warped(layers, turn, origin, size), -1, 0) / np.float32(255)
            for name, layers in self._area_targets.items()
        }
        return Crop(image.astype(np.float32), mask / 255, skeleton, labelled / 255, areas)

    def _scales(self, random: np.random.Generator) -> tuple[float, float]:
        is_close_up = self._smallest_scale <= _SMALLEST_SCALE
        if random.random() < _SHARE_SOFT and not is_close_up:
            return _SOFT_SCALES
        return self._smallest_scale, _LARGEST_SCALE

    def _centre(self, span: float, random: np.random.Generator) -> np.ndarray:
        """A whole pixel, as (x, y), around which a crop `span` wide lies mostly inside the image."""
        shape = np.array(self.sample.labels.shape)
        if len(self._area_places) and random.random() < _SHARE_NEAR_AN_AREA:
            places = self._area_places
        elif len(self._centreline) and random.random() < _SHARE_NEAR_A_CRACK:
            places = self._centreline
        elif random.random() < _SHARE_NEAR_A_LOOKALIKE:
            places = self._background[: 1 + len(self._background) // 100]
        else:
            places = self._background
        aim = places[random.integers(len(places))] if len(places) else shape / 2
        centre = aim + random.uniform(-0.4, 0.4, 2) * span
        margin = np.minimum(0.45 * span, shape / 2)
        return np.clip(centre, margin, shape - margin).round()[::-1]


def _warped(
    image: np.ndarray, turn: np.ndarray, origin: np.ndarray, size: int, method: int = cv2.INTER_LINEAR
) -> np.ndarray:
    matrix = np.column_stack([turn, origin])
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
