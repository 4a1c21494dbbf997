"""The work on one block: a pure function of the raster and the settings, returning little."""

import threading
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import safetensors.numpy
import shapely
from numpy.typing import NDArray

from crackgis.errors import CrackgisError
from crackgis.extract.branches import level, mask_widths
from crackgis.extract.centreline import Centreline, skeleton_centreline
from crackgis.extract.masks import crack_band, mask_centreline, mask_depth
from crackgis.extract.uncertainty import Doubt, block_doubt, max_pool
from crackgis.extract.widths import branch_widths
from crackgis.models import Model, Predictor, start_predictor
from crackgis.pipeline.maps import pack_maps
from crackgis.raster import Grid, Mosaic, Tile, TileImage, footprint_piece
from crackgis.store.evidence import FAINT_CELL_PX, encode_appearance, encode_faint

MASK_BLOCK_PX = 1024
WIDEST_MASK_PX, WIDEST_MASK_MM = 400, 1200

_MASK_HALO_PX = 48


@dataclass(frozen=True)
class BlockResult:
    centreline: Centreline
    doubt: Doubt
    footprint: bytes
    faint: bytes
    appearance: bytes = b""
    maps: bytes = b""
    maps_mask: bytes = b""

    def pack(self) -> bytes:
        """Plain arrays, so that reading a checkpoint back runs no code."""
        blobs = {
            name: np.frombuffer(value, np.uint8) for name, value in vars(self).items() if type(value) is bytes
        }
        arrays = vars(self.centreline) | vars(self.doubt) | blobs
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays = safetensors.numpy.load(packed)
        centreline = Centreline(*(arrays.pop(part.name) for part in fields(Centreline)))
        doubt = Doubt(*(arrays.pop(part.name) for part in fields(Doubt)))
        return cls(centreline, doubt, **{name: blob.tobytes() for name, blob in arrays.items()})


@dataclass
class ImageJob:
    """Segments imagery with a model. Threads share one job; a copy sent elsewhere loads its own network."""

    mosaic: Mosaic
    grid: Grid
    model: Model
    device: str
    keep_maps: bool
    _predictor: Predictor | None = field(default=None, init=False)

    width_rule = staticmethod(branch_widths)
    _loading = threading.Lock()

    @property
    def block_px(self) -> int:
        return self.grid.tile_side(self.model.spec.tile)

    @property
    def high(self) -> float:
        return self.model.spec.skeleton_high

    def predictor(self) -> Predictor:
        with self._loading:
            self._predictor = self._predictor or start_predictor(self.model, self.device)
        return self._predictor

    def close(self) -> None:
        if self._predictor:
            self._predictor.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": None}

    def __call__(self, block: Tile) -> bytes:
        """The packed result, or nothing where no ground was observed."""
        spec = self.model.spec
        patch = self.mosaic.read(self.grid, block, spec.halo)
        if patch is None:
            return b""
        maps = self.predictor()(patch.pixels)
        core = _core(block, spec.halo)
        valid = patch.valid[core]
        skeleton, uncertainty = (
            _pooled(image[core], valid) for image in (maps["skeleton"], maps["uncertainty"])
        )
        tiles = (
            pack_maps([image[core] for image in maps.values()], valid, self.block_px)
            if self.keep_maps
            else ()
        )
        low, high = level(spec.skeleton_low), level(spec.skeleton_high)
        return BlockResult(
            skeleton_centreline(maps["skeleton"], low, high, patch, block, self.grid.gsd_mm),
            block_doubt(skeleton, uncertainty, block),
            shapely.to_wkb(footprint_piece(valid, block)),
            encode_faint(skeleton),
            encode_appearance(patch.pixels[core]),
            *tiles,
        ).pack()


@dataclass(frozen=True)
class MaskJob:
    """Traces anyone's crack mask or probability raster."""

    mosaic: Mosaic
    grid: Grid
    block_px: int = MASK_BLOCK_PX

    width_rule = staticmethod(mask_widths)
    high = 0.5

    def __call__(self, block: Tile) -> bytes:
        found = self._read(block, _MASK_HALO_PX)
        if found is None:
            return b""
        patch, depth, halo = found
        core = _core(block, halo)
        valid = patch.valid[core]
        probability = _pooled(patch.pixels[core], valid)
        # A probability is at its most doubtful at one half.
        uncertainty = np.minimum(probability, 255 - probability)
        return BlockResult(
            mask_centreline(depth, patch, block),
            block_doubt(probability, uncertainty, block),
            shapely.to_wkb(footprint_piece(valid, block)),
            encode_faint(probability),
        ).pack()

    def _read(self, block: Tile, halo: int) -> tuple[TileImage, NDArray[np.float32], int] | None:
        """Read with a halo so wide that the thickest stroke thins just as it would in the whole mask."""
        patch = self.mosaic.read(self.grid, block, halo)
        if patch is None:
            return None
        depth = mask_depth(crack_band(patch.pixels))
        half_width = float(depth.max())
        widest_px = min(WIDEST_MASK_PX, WIDEST_MASK_MM / self.grid.gsd_mm)
        if 2 * half_width > widest_px:
            raise CrackgisError(
                f"{self.mosaic.paths[0]} marks an area over {widest_px * self.grid.gsd_mm:.0f} mm across as "
                "crack. Say what is crack with --bidx, --threshold or --invert, and declare any nodata."
            )
        needed = int(4 * half_width) + 16
        return (patch, depth, halo) if needed <= halo else self._read(block, max(needed, 2 * halo))


Job = ImageJob | MaskJob


def _core(block: Tile, halo: int) -> tuple[slice, slice]:
    return np.s_[halo : halo + block.height, halo : halo + block.width]


def _pooled(image: NDArray[np.uint8], valid: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return max_pool(image if valid.all() else image * valid.view(np.uint8), FAINT_CELL_PX)
