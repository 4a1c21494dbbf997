"""The work on one tile: a pure function of the raster and the settings, returning little."""

import threading
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from crackgis.errors import CrackgisError
from crackgis.extract.areas import FootprintExtractor, area_extractors
from crackgis.extract.branches import MaskExtractor, SkeletonExtractor
from crackgis.extract.extractor import Arrays, Extractor, TileMaps
from crackgis.extract.masks import crack_band, mask_depth
from crackgis.extract.uncertainty import ReviewExtractor
from crackgis.models import Model, Predictor, start_predictor
from crackgis.pipeline.maps import pack_maps
from crackgis.raster import Grid, Mosaic, Tile
from crackgis.store.evidence import FAINT_CELL_PX, encode_appearance, encode_faint

MASK_TILE_PX = 1024
WIDEST_MASK_PX, WIDEST_MASK_MM = 400, 1200

_MASK_HALO_PX = 48
_COLLAR_WIDTH_MM, _COLLAR_LENGTH_MM = 150, 1000

TileResult = dict[str, Arrays]
"""Each extractor's arrays by its name, then `evidence` and perhaps `maps`. Empty if nothing was observed."""


@dataclass
class ImageJob:
    """Segments imagery with a model. Threads share one job; a copy sent elsewhere loads its own network."""

    mosaic: Mosaic
    model: Model
    device: str
    keep_maps: bool = False
    _predictor: Predictor | None = field(default=None, init=False)

    _loading = threading.Lock()

    def __post_init__(self) -> None:
        spec = self.model.spec
        self.grid = self.mosaic.grid(spec.gsd_range_mm)
        self.tile_px = self.grid.tile_side(spec.tile)
        self.extractors: list[Extractor] = [
            FootprintExtractor(),
            SkeletonExtractor(spec.skeleton_low, spec.skeleton_high, self.grid.gsd_mm),
            ReviewExtractor(),
            *area_extractors(spec.outputs),
        ]

    def predictor(self) -> Predictor:
        with self._loading:
            self._predictor = self._predictor or start_predictor(self.model, self.device)
        return self._predictor

    def close(self) -> None:
        if self._predictor:
            self._predictor.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": None}

    def __call__(self, tile: Tile) -> TileResult:
        spec = self.model.spec
        if (image := self.mosaic.read(self.grid, tile, spec.halo)) is None:
            return {}
        maps = TileMaps(tile, spec.halo, image, self.predictor()(image.pixels))
        result = _extracted(self, maps, encode_appearance(maps.core(image.pixels)))
        if self.keep_maps:
            result["maps"] = pack_maps([maps.observed(name) for name in spec.outputs], maps.valid)
        return result


@dataclass(frozen=True)
class MaskJob:
    """Traces anyone's crack mask or probability raster."""

    mosaic: Mosaic
    grid: Grid
    tile_px: int = MASK_TILE_PX
    extractors: tuple[Extractor, ...] = (FootprintExtractor(), MaskExtractor(), ReviewExtractor())

    def __call__(self, tile: Tile, halo: int = _MASK_HALO_PX) -> TileResult:
        if (image := self.mosaic.read(self.grid, tile, halo)) is None:
            return {}
        depth = mask_depth(crack_band(image.pixels))
        half_width = float(depth.max())
        widest_px = min(WIDEST_MASK_PX, WIDEST_MASK_MM / self.grid.gsd_mm)
        if 2 * half_width > widest_px:
            raise CrackgisError(
                f"{self.mosaic.paths[0]} marks an area over {widest_px * self.grid.gsd_mm:.0f} mm across as "
                "crack. Say what is crack with --bidx, --threshold or --invert, and declare any nodata."
            )
        if self._has_collar(depth, image.valid):
            raise CrackgisError(
                f"{self.mosaic.paths[0]} marks a broad strip along its edge as crack. If that is a collar, "
                "declare it as nodata, with a value of its own, or leave it out with --aoi."
            )
        # The halo must be so wide that the thickest stroke thins just as it would in the whole mask.
        if (needed := int(4 * half_width) + 16) > halo:
            return self(tile, max(needed, 2 * halo))
        return _extracted(self, TileMaps(tile, halo, image, {"skeleton": image.pixels, "depth": depth}), b"")

    def _has_collar(self, depth: np.ndarray, valid: np.ndarray) -> bool:
        """Whether something too broad for a crack follows the edge of the observed ground."""
        radius_px = max(_COLLAR_WIDTH_MM / 2 / self.grid.gsd_mm, 4)
        if depth.max() < radius_px:
            return False
        from_edge = cv2.distanceTransform(valid.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        along = np.count_nonzero((depth >= radius_px) & (from_edge < radius_px + 1))
        return bool(along * self.grid.gsd_mm > _COLLAR_LENGTH_MM)


Job = ImageJob | MaskJob


def _extracted(job: Job, maps: TileMaps, appearance: bytes) -> TileResult:
    pngs = {"faint": encode_faint(maps.pooled("skeleton", FAINT_CELL_PX)), "appearance": appearance}
    evidence = {name: np.frombuffer(png, np.uint8) for name, png in pngs.items()}
    return {extractor.name: extractor.from_tile(maps) for extractor in job.extractors} | {
        "evidence": evidence
    }
