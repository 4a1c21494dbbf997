"""Score the branches and the review queue of `process` against labelled surveys.

    python benchmarks/accuracy.py SURVEYS [--model geofm] [--overlays DIR]

Each folder in SURVEYS holds `flight_3mm.tif` and, on its grid, `labels_3mm.tif` (1 crack, 255 unlabelled).
"""

import tempfile
from collections import Counter
from pathlib import Path

import click
import cv2
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize

import crackgis
from crackgis.extract.branches import draw_lines
from crackgis.training.metrics import TOLERANCE_PX, CentrelineMatch, match_centrelines
from crackgis.training.targets import distance_to, thinned

REVIEWED_SHARE = 0.2


def score(folder: Path, scratch: Path, model: str, overlays: Path | None) -> tuple[CentrelineMatch, Counter]:
    survey = crackgis.process(folder / "flight_3mm.tif", scratch / "found.gpkg", model=model, overwrite=True)
    truth = crackgis.vectorize(folder / "labels_3mm.tif", scratch / "truth.gpkg", overwrite=True)
    with rasterio.open(folder / "labels_3mm.tif") as raster:
        labels, transform = raster.read(1), raster.transform
    labelled, true = labels != 255, thinned(labels == 1)
    lines = shapely.transform(
        survey.branches.geometry.to_numpy(), lambda xy: np.array(~transform @ xy.T).T - 0.5
    )
    found = draw_lines(lines, labels.shape) & labelled

    false = found & (distance_to(true) > TOLERANCE_PX)
    missed = true & (distance_to(found) > TOLERANCE_PX)
    queue = survey.review.sort_values("priority")
    ranks = rasterize(zip(queue.geometry, queue["priority"], strict=True), labels.shape, transform=transform)
    area_so_far = np.bincount(ranks[labelled & (ranks > 0)].astype(int)).cumsum()
    reviewed = (ranks > 0) & (ranks < np.searchsorted(area_so_far, REVIEWED_SHARE * labelled.sum(), "right"))
    counts = Counter(
        found_m=survey.branches.clip(truth.footprint.geometry[0]).length.sum(),
        labelled_m=truth.branches.length.sum(),
        errors=(false | missed).sum(),
        errors_reviewed=((false | missed) & reviewed).sum(),
        correct=(found & ~false).sum(),
        correct_reviewed=(found & ~false & reviewed).sum(),
        area=labelled.sum(),
        area_reviewed=(labelled & reviewed).sum(),
        places=len(queue),
    )
    if overlays:
        save_overlay(folder, overlays, {(0, 220, 0): found, (0, 0, 255): false, (255, 160, 0): missed}, ranks)
    return match_centrelines(found, true, labelled), counts


def save_overlay(folder: Path, overlays: Path, colours: dict, ranks: np.ndarray) -> None:
    """Green is correct, red false, blue missed and magenta for review."""
    with rasterio.open(folder / "flight_3mm.tif") as raster:
        image = np.dstack(raster.read([3, 2, 1]))
    outlines = (ranks != np.roll(ranks, 1, 0)) | (ranks != np.roll(ranks, 1, 1))
    for colour, pixels in ({(255, 0, 255): outlines} | colours).items():
        image[cv2.dilate(pixels.view(np.uint8), np.ones((2, 2), np.uint8)) > 0] = colour
    overlays.mkdir(exist_ok=True)
    cv2.imwrite(str(overlays / f"{folder.name}.png"), image)


def figures(surveys: Path, model: str = "fast", overlays: Path | None = None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = sorted(path.parent for path in surveys.glob("*/labels_3mm.tif"))
        matches, tallies = zip(
            *(score(folder, Path(scratch), model, overlays) for folder in folders), strict=True
        )
    match, counts = sum(matches, CentrelineMatch()), sum(tallies, Counter())
    return {
        "precision": match.precision,
        "recall": match.recall,
        "f1": match.f1,
        "length_ratio": counts["found_m"] / counts["labelled_m"],
        "most_places": max(tally["places"] for tally in tallies),
        **{
            f"{part}_reviewed": counts[f"{part}_reviewed"] / counts[part]
            for part in ("area", "errors", "correct")
        },
    }


@click.command()
@click.argument("surveys", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="fast")
@click.option("--overlays", type=click.Path(path_type=Path), help="A folder for a picture of each survey.")
def main(surveys: Path, model: str, overlays: Path | None) -> None:
    for name, value in figures(surveys, model, overlays).items():
        click.echo(f"{name:<18}{value:.3f}")


if __name__ == "__main__":
    main()
