"""Trends whose right answer is known: repeat flights, cracks painted out, and the sample surveys."""

from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

import crackgis
from crackgis.store.trend_schema import STATUSES

# The error that each repeat flight was given: a turn in degrees about the 3 mm frame's middle, then a shift.
REPEAT_ERRORS = {"flight_6mm.tif": (0.4, 0.21 - 0.13j), "flight_1.5mm.tif": (-0.3, -0.35 + 0.42j)}
SAMPLES = Path(__file__).parents[1] / "sample_surveys"
SAMPLE_YEARS = (2024, 2025, 2026)

_PAINTED_SHARE, _PAINTED_SQUARE_PX = 0.25, 300
_SAMPLE_ON_M = 0.015


def lengths_by_status(changes: pd.DataFrame) -> pd.Series:
    return changes.groupby("status")["length_m"].sum().reindex(STATUSES, fill_value=0.0)


def repeat_pair(repeat: Path, scratch: Path, model: str, *, repeat_first: bool) -> pd.Series:
    """Lengths by status, and how far the correction is from the known one at the middle of the overlap."""
    flights = [repeat.with_name("flight_3mm.tif"), repeat]
    dates = ["2024-05-01", "2025-05-01"][:: -1 if repeat_first else 1]
    surveys = [
        crackgis.process(flight, scratch / f"{date}.gpkg", model=model, date=date, overwrite=True)
        for flight, date in zip(flights, dates, strict=True)
    ]
    trend = crackgis.trend(surveys, scratch / "trend.gpkg", overwrite=True)
    with rasterio.open(flights[0]) as raster:
        pivot = complex(*raster.transform @ (raster.width / 2, raster.height / 2))
    degrees, shift = REPEAT_ERRORS[repeat.name]
    turn = np.exp(1j * np.radians(degrees))
    middle = complex(*trend.intervals.geometry[0].centroid.coords[0]) - pivot
    lay_at = (middle - shift) / turn if repeat_first else middle * turn + shift
    found = trend.surveys.iloc[1]
    errors = {
        "shift_error_mm": 1000
        * abs(complex(found["shift_east_m"], found["shift_north_m"]) - (middle - lay_at)),
        "turn_error_deg": abs(found["rotation_deg"] - (degrees if repeat_first else -degrees)),
    }
    return pd.concat([lengths_by_status(trend.changes), pd.Series(errors)])


def painted_out(folder: Path, scratch: Path, model: str, *, textured: bool) -> pd.Series:
    """Of the length that the model finds in the flight where cracks were painted out, how much comes back."""
    with (
        rasterio.open(folder / "flight_3mm.tif") as raster,
        rasterio.open(folder / "labels_3mm.tif") as labels,
    ):
        image, valid = np.moveaxis(raster.read(), 0, -1).copy(), raster.dataset_mask()
        crack, profile = (labels.read(1) == 1).view(np.uint8), raster.meta
    rng = np.random.default_rng(0)
    chosen = rng.random(np.array(crack.shape) // _PAINTED_SQUARE_PX + 1) < _PAINTED_SHARE
    squares = np.kron(chosen, np.ones((_PAINTED_SQUARE_PX,) * 2, np.uint8))[: len(crack), : crack.shape[1]]
    with rasterio.open(scratch / "painted.tif", "w", **profile) as raster:
        raster.write(np.moveaxis(_painted(image, crack, squares, rng if textured else None), -1, 0))
        raster.write_mask(valid)
    surveys = [
        crackgis.process(flight, scratch / f"{date}.gpkg", model=model, date=date, overwrite=True)
        for flight, date in (
            (scratch / "painted.tif", "2024-05-01"),
            (folder / "flight_3mm.tif", "2025-05-01"),
        )
    ]
    changes = crackgis.trend(surveys, scratch / "trend.gpkg", overwrite=True).changes
    removed = cv2.dilate(crack, np.ones((3, 3), np.uint8)) & squares

    def removed_m(lines: gpd.GeoSeries) -> float:
        places, lengths = _stations(lines)
        rows, columns = rasterio.transform.rowcol(profile["transform"], *places.T)
        return lengths @ removed[rows.clip(0, len(removed) - 1), columns.clip(0, removed.shape[1] - 1)]

    came_back = changes.geometry[changes["status"].isin(["new", "grown"])]
    return pd.Series({"removed_m": removed_m(surveys[1].branches.geometry), "found_m": removed_m(came_back)})


def _painted(
    image: np.ndarray, crack: np.ndarray, squares: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """Fill the labelled cracks smoothly. With `rng`, lay the grain of sound pavement over the fill."""
    brushed = cv2.dilate(crack, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    painted = cv2.inpaint(image, brushed & squares, 3, cv2.INPAINT_TELEA)
    if rng:
        grain = image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 6)
        tone, bare = cv2.GaussianBlur(painted.astype(np.float32), (0, 0), 4), (brushed & squares) > 0
        for offset in rng.integers(-40, 40, (20, 2)):
            sound = bare & (np.roll(brushed, offset, (0, 1)) == 0)
            painted[sound] = (tone[sound] + np.roll(grain, offset, (0, 1))[sound]).clip(0, 255)
            bare &= ~sound
    return painted


def _stations(lines: gpd.GeoSeries) -> tuple[np.ndarray, np.ndarray]:
    """Places every few millimetres along the lines, and the length that each stands for."""
    xy, line = shapely.get_coordinates(lines.segmentize(0.005).to_numpy(), return_index=True)
    same = np.diff(line) == 0
    return ((xy[1:] + xy[:-1]) / 2)[same], np.hypot(*np.diff(xy, axis=0).T)[same]


def sample_figures(surveys: list[crackgis.Survey], trend: crackgis.Trend) -> dict[str, float]:
    truths = [gpd.read_file(SAMPLES / f"true_cracks_{year}.geojson") for year in SAMPLE_YEARS]
    lengths = pd.concat([truth.groupby("crack_id")["length_m"].sum() for truth in truths], axis=1)
    repaired = lengths.index[lengths.iloc[:, -1].isna()]
    repair = truths[1][truths[1]["crack_id"].isin(repaired)]
    by_status = lengths_by_status(trend.changes)

    # A true crack's track in a survey is the one that most of it lies on.
    members, tracks = trend.members.set_index(["date", "crack_id"])["track_id"], []
    for survey, truth in zip(surveys, truths, strict=True):
        cracks = survey.cracks.assign(
            track_id=members[str(survey.run.date)][survey.cracks["crack_id"]].to_numpy()
        )
        vertices = truth.set_geometry(truth.segmentize(0.01).extract_unique_points()).explode()
        on = vertices.sjoin_nearest(cracks[["track_id", "geometry"]], max_distance=_SAMPLE_ON_M)
        tracks.append(on.groupby("crack_id")["track_id"].agg(lambda ids: ids.mode()[0]))
    followed = pd.concat(tracks, axis=1).reindex(lengths.index)[lengths.count(axis=1) > 1]
    kept = (followed.nunique(axis=1) == 1) & (followed.count(axis=1) == lengths.count(axis=1)[followed.index])
    return {
        "growth_m": by_status["new"] + by_status["grown"],
        "true_growth_m": lengths.fillna(0).diff(axis=1).clip(lower=0).sum().sum(),
        "gone_m": by_status["gone"],
        "repaired_m": repair["length_m"].sum(),
        "kept_identity": kept.sum(),
        "followed": len(kept),
    }
