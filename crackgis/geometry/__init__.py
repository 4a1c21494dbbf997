"""Local metric frames, line measures, overlays and ragged arrays."""

from crackgis.geometry.affine import AffineApproximation, transformed
from crackgis.geometry.lines import Chords, Lines
from crackgis.geometry.means import weighted_means
from crackgis.geometry.overlays import (
    Shapes,
    containing_polygon,
    polygons_of,
    shares_within,
    subtract,
    without_slivers,
)
from crackgis.geometry.points import Points, as_points, as_xy, contains, cross, dot, unit
from crackgis.geometry.projection import LocalProjection
from crackgis.geometry.ragged import Ragged, ranges

__all__ = [
    "AffineApproximation",
    "Chords",
    "Lines",
    "LocalProjection",
    "Points",
    "Ragged",
    "Shapes",
    "as_points",
    "as_xy",
    "containing_polygon",
    "contains",
    "cross",
    "dot",
    "polygons_of",
    "ranges",
    "shares_within",
    "subtract",
    "transformed",
    "unit",
    "weighted_means",
    "without_slivers",
]
