"""How much of the road a model still finds in shade, blur and coarse pixels, and on other roads.

    python -m benchmarks.robustness DATA [--model geofm]

DATA holds `surveys/`, and `distress/van` and `distress/uav_roads` with their `boxes.json`.
"""

import json
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click
import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

import crackgis
from benchmarks.known_change import REPEAT_ERRORS
from crackgis.extract.branches import draw_lines
from crackgis.models import load_model, start_predictor
from crackgis.training.metrics import CentrelineMatch, match_centrelines
from crackgis.training.samples import Sample
from crackgis.training.targets import thinned
from crackgis.training.whole_images import centreline_of, predict_whole

SPOILINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as flown": lambda image: image,
    "blur of 3 px": lambda image: cv2.GaussianBlur(image, (0, 0), 3),
    "6 mm pixels": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "haze of a half": lambda image: 0.5 * image + 100,
    "noise of 12 levels": lambda image: image + np.random.default_rng(0).normal(0, 12, image.shape),
}
SHADED = ("road_69", "flight_1.5mm.tif")
BOXED_SETS = {"van": (4.0, slice(1, None, 2)), "uav_roads": (6.0, slice(None))}
"""Each set's pixel size in mm, and which of its frames are kept out of training."""
CRACK_BOXES = {"alligator", "block", "longitudinal", "oblique", "transverse"}


class Stretch:
    """One labelled stretch of road. All comparisons are on the grid of its labels."""

    def __init__(self, folder: Path) -> None:
        self.flight = folder / "flight_3mm.tif"
        with rasterio.open(folder / "labels_3mm.tif") as raster:
            labels, self.transform = raster.read(1), raster.transform
        self.labelled, self.true = labels != 255, thinned(labels == 1)

    def in_pixels(self, shapes: np.ndarray, correction: Affine | None = None) -> np.ndarray:
        to_pixels = ~self.transform @ (correction or Affine.identity())
        return shapely.transform(shapes, lambda xy: np.column_stack(to_pixels @ tuple(xy.T)))

    def match(self, lines: np.ndarray, seen: np.ndarray | bool = True) -> CentrelineMatch:
        found = draw_lines(shapely.transform(lines, lambda xy: xy - 0.5), self.true.shape)
        return match_centrelines(found, self.true, self.labelled & seen)


def spoilt_match(stretch: Stretch, spoil: Callable, model: str, scratch: Path) -> CentrelineMatch:
    with rasterio.open(stretch.flight) as raster:
        image = spoil(np.dstack(raster.read())).clip(0, 255).round().astype(np.uint8)
        height, width = image.shape[:2]
        transform = raster.transform @ Affine.scale(raster.width / width, raster.height / height)
        profile = raster.meta | {"width": width, "height": height, "transform": transform}
        valid = raster.dataset_mask(out_shape=(height, width))
    with rasterio.open(scratch / "spoilt.tif", "w", **profile) as raster:
        raster.write(np.moveaxis(image, -1, 0))
        raster.write_mask(valid)
    survey = crackgis.process(scratch / "spoilt.tif", scratch / "spoilt.gpkg", model=model, overwrite=True)
    return stretch.match(stretch.in_pixels(survey.branches.geometry.to_numpy()))


def shade_figures(surveys: Path, model: str, scratch: Path) -> dict[str, float]:
    """The shaded flight is laid on the sunlit one by its known error, which leaves up to 1 cm."""
    stretch = Stretch(surveys / SHADED[0])
    sunlit, shaded = (
        crackgis.process(flight, scratch / f"{flight.stem}.gpkg", model=model)
        for flight in (stretch.flight, stretch.flight.with_name(SHADED[1]))
    )
    degrees, shift = REPEAT_ERRORS[SHADED[1]]
    pivot = stretch.transform @ tuple(np.array(stretch.true.shape[::-1]) / 2)
    correction = ~(Affine.translation(shift.real, shift.imag) @ Affine.rotation(degrees, pivot))
    (in_sun, sun_ground), (in_shade, shade_ground) = (
        [stretch.in_pixels(layer.geometry.to_numpy(), move) for layer in (survey.branches, survey.footprint)]
        for survey, move in ((sunlit, None), (shaded, correction))
    )
    common = shapely.intersection(sun_ground[0], shade_ground[0])
    sun_length, shade_length = (
        shapely.length(shapely.intersection(lines, common)).sum() for lines in (in_sun, in_shade)
    )
    match = stretch.match(in_shade, rasterize([common], stretch.true.shape) > 0)
    return {"Shade: length over sunlit": shade_length / sun_length, "Shade: precision": match.precision}


def share_of_boxes_found(folder: Path, model: str) -> float:
    """A box is found when centreline runs inside it for half the length of its longer side."""
    gsd_mm, kept_out = BOXED_SETS[folder.name]
    loaded, found = load_model(model), []
    with closing(start_predictor(loaded)) as predict:
        for name, boxes in sorted(json.loads((folder / "boxes.json").read_bytes()).items())[kept_out]:
            image = cv2.imread(folder / "images" / f"{Path(name).stem}.jpg", cv2.IMREAD_COLOR_RGB)
            maps = predict_whole(predict, loaded.spec, image)
            line = centreline_of(Sample(name, image, image[..., 0], gsd_mm), maps, loaded.spec)
            found += [
                line[top:bottom, left:right].sum() >= max(right - left, bottom - top) / 2
                for kind, left, top, right, bottom in boxes
                if kind in CRACK_BOXES
            ]
    return float(np.mean(found))


def figures(data: Path, model: str = "fast") -> dict[str, float]:
    stretches = [Stretch(path.parent) for path in sorted(data.glob("surveys/*/labels_3mm.tif"))]
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, spoil in SPOILINGS.items():
            matches = (spoilt_match(stretch, spoil, model, Path(scratch)) for stretch in stretches)
            found[f"F1, {name}"] = sum(matches, CentrelineMatch()).f1
        found |= shade_figures(data / "surveys", model, Path(scratch))
    return found | {
        f"Boxes found, {name}": share_of_boxes_found(data / "distress" / name, model) for name in BOXED_SETS
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="fast")
def main(data: Path, model: str) -> None:
    for name, value in figures(data, model).items():
        click.echo(f"{name:<28}{value:.3f}")


if __name__ == "__main__":
    main()
