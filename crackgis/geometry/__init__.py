"""Local metric frames, line measures, overlays and ragged arrays."""

from crackgis.geometry.affine import AffineApproximation, transformed
from crackgis.geometry.lines import Chords, Lines, near_edges
from crackgis.geometry.overlays import Shapes, polygons_of, tidied, without
from crackgis.geometry.points import PointIndex, Points, as_points, as_xy
from crackgis.geometry.projection import LocalProjection
from crackgis.geometry.ragged import Ragged, runs

__all__ = [
    "AffineApproximation",
    "Chords",
    "Lines",
    "LocalProjection",
    "PointIndex",
    "Points",
    "Ragged",
    "Shapes",
    "as_points",
    "as_xy",
    "near_edges",
    "polygons_of",
    "runs",
    "tidied",
    "transformed",
    "without",
]
