"""Geometry as a GeoPackage stores it: a short header, then WKB."""

import io
import struct
import warnings
from collections.abc import Iterable

import numpy as np
import pyogrio.raw
import shapely

from crackgis.geometry import Shapes

# Magic, version, flags, the CRS's id, then least and greatest x and y.
HEADER = struct.Struct("<2sBBi4d")
_WITH_BOUNDS = 0b011
_BOUNDS_BYTES = (0, 32, 48, 48, 64)
_LAST_STRAIGHT_TYPE = 6


def encode(shapes: Shapes, srs_id: int | None) -> list[bytes | None]:
    bounds = shapely.bounds(shapes)[:, [0, 2, 1, 3]].tolist()
    return [
        None if np.isnan(box[0]) else HEADER.pack(b"GP", 0, _WITH_BOUNDS, srs_id, *box) + wkb
        for box, wkb in zip(bounds, shapely.to_wkb(shapes, byte_order=1), strict=True)
    ]


def decode(blobs: Iterable[bytes | None]) -> Shapes:
    """Flat shapes, in which an arc is a run of short chords."""
    wkb = np.array([blob and blob[8 + _BOUNDS_BYTES[blob[3] >> 1 & 7] :] for blob in blobs], object)
    if curved := [row for row, shape in enumerate(wkb) if shape and _type_of(shape) > _LAST_STRAIGHT_TYPE]:
        wkb[curved] = _linearised(wkb[curved])
    return shapely.force_2d(shapely.from_wkb(wkb, on_invalid="ignore"))


def _type_of(wkb: bytes) -> int:
    return (int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") & 0xFFFF) % 1000


def _linearised(wkb: Shapes) -> Shapes:
    """Shapely has no curves. GDAL turns them into lines whenever pyogrio reads them."""
    memory = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of the file's name and CRS, and of M values
        pyogrio.raw.write(memory, wkb, [], [], driver="GPKG", layer="curves", geometry_type="Unknown")
        return pyogrio.raw.read(memory.getvalue())[2]
