"""Render the synthetic road at three dates, with its true cracks and its centreline."""

import argparse
import json
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from cracking import REPAIR_TIME, Line, lines_at, plan_cracks
from flight import HEIGHT, WIDTH, Flight, photograph
from pavement import PIXEL_M, build_road, repaired

SEED = 2024
EPSG = 32633
FLIGHTS = [
    Flight(date(2024, 5, 14), 0j, 0.0, 152, 0.95, light=(1.0, 1.0, 1.0), blur_px=0.5),
    Flight(date(2025, 5, 14), 0.32 - 0.21j, 0.35, 205, 0.85, light=(1.05, 1.05, 1.04), blur_px=0.58),
    Flight(date(2026, 5, 14), -0.24 + 0.38j, -0.45, 128, 1.1, light=(0.95, 0.96, 0.99), blur_px=0.54),
]


def generate(folder: Path) -> None:
    crack_rng, road_rng, flight_rng = np.random.default_rng(SEED).spawn(3)
    cracks, road = plan_cracks(crack_rng), build_road(road_rng)
    folder.mkdir(parents=True, exist_ok=True)
    for time, flight in enumerate(FLIGHTS):
        lines = list(lines_at(cracks, time))
        surface = repaired(road_rng, road) if time > REPAIR_TIME else road
        year = flight.day.year
        _write_raster(folder / f"road_{year}.tif", flight, photograph(flight_rng, flight, surface, lines))
        _write_geojson(
            folder / f"true_cracks_{year}.geojson",
            [_crack_feature(flight, line) for line in lines],
            date=flight.day.isoformat(),
            georeferencing_error={
                "east_m": flight.shift_m.real,
                "north_m": flight.shift_m.imag,
                "rotation_deg": flight.rotation_deg,
            },
        )
    centreline = _on_map(FLIGHTS[0], np.array([-0.5, 0.5]) * WIDTH * PIXEL_M)
    _write_geojson(folder / "centreline.geojson", [_feature(centreline, name="Sample road", width_m=6.0)])


def _write_raster(path: Path, flight: Flight, image: np.ndarray) -> None:
    grid = {"width": WIDTH, "height": HEIGHT, "crs": f"EPSG:{EPSG}", "transform": flight.transform}
    storage = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 80}
    with rasterio.open(path, "w", driver="GTiff", count=3, dtype="uint8", **grid, **storage) as raster:
        raster.write(image.transpose(2, 0, 1))
        raster.update_tags(ACQUISITION_DATE=flight.day.isoformat(), TIFFTAG_IMAGEDESCRIPTION="Synthetic road")


def _on_map(flight: Flight, road: np.ndarray) -> shapely.LineString:
    points = flight.to_map(road)
    return shapely.LineString(np.column_stack([points.real, points.imag]).round(4)).simplify(0.0005)


def _crack_feature(flight: Flight, line: Line) -> dict[str, Any]:
    geometry = _on_map(flight, line.points)
    return _feature(
        geometry,
        crack_id=line.crack_id,
        line_id=line.line_id,
        kind=line.kind,
        length_m=round(geometry.length, 3),
        width_mean_mm=round(line.widths_mm.mean(), 1),
        width_max_mm=round(line.widths_mm.max(), 1),
    )


def _feature(geometry: shapely.LineString, **properties: object) -> dict[str, Any]:
    return {"type": "Feature", "properties": properties, "geometry": geometry.__geo_interface__}


def _write_geojson(path: Path, features: list[dict[str, Any]], **members: object) -> None:
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{EPSG}"}}
    collection = {"type": "FeatureCollection", "crs": crs, **members, "features": features}
    path.write_text(json.dumps(collection, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write; files of the same names are replaced")
    generate(parser.parse_args().folder)
