"""Time `report` and every `export` on a survey and a trend of about 100,000 branches.

    python benchmarks/delivering.py FOLDER [--postgis ADDRESS]

The input is synthetic: the sample road, processed, and laid end to end with its imagery along a winding
route. Each figure is for the whole command.
"""

import os
from pathlib import Path

import click
import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import rasterio.shutil
from affine import Affine
from timing import hardware, timed_command

import crackgis
from crackgis.store.geopackage import read_layer
from crackgis.store.survey_schema import OUTSIDE

SAMPLES = Path(__file__).parents[1] / "sample_surveys"
SUFFIXES = ("csv", "xlsx", "geojson", "shp", "gdb", "parquet", "graphml", "xml")
IDS = ("crack_id", "branch_id", "node_id", "from_node", "to_node", "review_id", "track_id", "merged_into")
ID_STEP = 10_000


def winding_route(road: gpd.GeoDataFrame, copies: int) -> list[Affine]:
    """The moves that put each copy of the road at the end of the last."""
    (start, *_, end) = road.get_coordinates().to_numpy() @ [1, 1j]
    turns = np.exp(1j * 0.9 * np.sin(np.arange(copies) / 45))
    shifts = start + np.cumsum([0, *((end - start) * turns[:-1])]) - start * turns
    return [
        Affine(turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag)
        for turn, shift in zip(turns, shifts, strict=True)
    ]


def lay_result(source: Path, out: Path, moves: list[Affine]) -> None:
    out.unlink(missing_ok=True)
    for layer, geometry_type in pyogrio.list_layers(source):
        table = read_layer(source, layer)
        if len(table) and layer not in ("survey", "surveys", "layer_styles"):
            table = pd.concat(_copy(table, number, move) for number, move in enumerate(moves))
        if layer == "intervals":
            sums = {name: "sum" if "_m" in name else "first" for name in table.columns.drop("geometry")}
            table = table.dissolve(table["to_date"].to_numpy(), sums)
        elif layer == "footprint":
            table = table.dissolve(aggfunc="sum")
        pyogrio.write_dataframe(table, out, layer, geometry_type=geometry_type)


def _copy(table: pd.DataFrame, number: int, move: Affine) -> pd.DataFrame:
    copy = table.assign(**{name: table[name] + number * ID_STEP for name in IDS if name in table})
    if "section_id" in copy:
        copy = copy[copy["section_id"] != OUTSIDE].assign(section_id=f"{number + 1:04}")
    if "to_m" in copy:
        copy[["from_m", "to_m"]] += number * copy["to_m"].max()
    if isinstance(copy, gpd.GeoDataFrame):
        copy.geometry = copy.affine_transform(move.to_shapely())
    return copy


def lay_imagery(source: Path, folder: Path, moves: list[Affine]) -> list[Path]:
    tiles = [folder / f"tile_{number}.vrt" for number in range(len(moves))]
    for tile, move in zip(tiles, moves, strict=True):
        rasterio.shutil.copy(source, tile, driver="VRT")
        with rasterio.open(tile, "r+") as raster:
            raster.transform = move @ raster.transform
    return tiles


def build(folder: Path, branches: int) -> list[Path]:
    """Writes survey.gpkg and trend.gpkg, and returns the survey's imagery."""
    roads = SAMPLES / "centreline.geojson"
    earlier, later = (
        crackgis.process(
            SAMPLES / f"road_{year}.tif", folder / f"{year}.gpkg", roads=roads, road_width=6, overwrite=True
        )
        for year in (2024, 2025)
    )
    trend = crackgis.trend([earlier.path, later.path], folder / "short.gpkg", overwrite=True)
    moves = winding_route(
        gpd.read_file(roads).to_crs(later.footprint.crs), -(-branches // len(later.branches))
    )
    lay_result(later.path, folder / "survey.gpkg", moves)
    lay_result(trend.path, folder / "trend.gpkg", moves)
    return lay_imagery(SAMPLES / "road_2025.tif", folder, moves)


def timed(*arguments: object) -> str:
    before = os.times()
    timing = timed_command(*arguments, "--overwrite")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return f"{timing.seconds:5.1f} s, {cpu:5.1f} s of CPU, {timing.peak_mb:5.0f} MB of memory"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--branches", default=100_000)
@click.option("--postgis", metavar="ADDRESS", help="A scratch database to load into as well.")
def main(folder: Path, branches: int, postgis: str | None) -> None:
    folder.mkdir(exist_ok=True)
    tiles = build(folder, branches)
    print(hardware())
    for kind, lines in (("survey", "branches"), ("trend", "changes")):
        source, page = folder / f"{kind}.gpkg", folder / f"{kind}.html"
        ortho = [f"--ortho={tile}" for tile in tiles if kind == "survey"]
        print(f"{kind}: {pyogrio.read_info(source, lines)['features']:,} {lines}")
        timing = timed("report", source, "-o", page, *ortho)
        print(f"  report   {timing}; {page.stat().st_size / 1e6:.1f} MB on disk")
        for suffix in SUFFIXES:
            layer = ["--layer", lines] if suffix == "csv" else []
            print(f"  {suffix:8} {timed('export', source, '-o', folder / f'{kind}.{suffix}', *layer)}")
        if postgis:
            print(f"  postgis  {timed('export', source, '-o', postgis)}")


if __name__ == "__main__":
    main()
