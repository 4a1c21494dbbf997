"""Measure `trend`: false change, real change, registration, and time and memory at scale.

    python benchmarks/trend.py [--surveys FOLDER] [--model M] [--branches 100000]

Each folder in FOLDER holds `flight_3mm.tif` with `labels_3mm.tif`, and repeat flights of unchanged pavement.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import shapely
from cracked_roads import BRANCHES_A_CRACK, ORIGIN, ROAD_WIDTH_M, cracks, georeferencing_error, write_road
from known_change import (
    REPEAT_ERRORS,
    SAMPLE_YEARS,
    SAMPLES,
    lengths_by_status,
    painted_out,
    repeat_pair,
    sample_figures,
)
from timing import hardware, timed_command

import crackgis
from crackgis.store.trend_schema import CHANGED

SHIFT_M, DEGREES, DRIFT_M = 3 * np.exp(0.7j), 2.0, 0.1
NEW_SHARE = 0.05


def repeat_flights(surveys: Path, scratch: Path, model: str) -> None:
    repeats = sorted(path for name in REPEAT_ERRORS for path in surveys.glob(f"*/{name}"))
    for repeat_first in (False, True):
        rows = {
            f"{path.parent.name}/{path.stem}": repeat_pair(path, scratch, model, repeat_first=repeat_first)
            for path in repeats
        }
        table = pd.DataFrame(rows).T.drop(columns="not_observed")
        errors = [table.pop(name) for name in ("shift_error_mm", "turn_error_deg")]
        table.loc["all"] = table.sum()
        overlap = table.sum(axis=1)
        shares = {
            "overlap_m": overlap,
            "changed_%": 100 * table[list(CHANGED)].sum(axis=1) / overlap,
            "unchanged_%": 100 * table["unchanged"] / overlap,
        }
        print(f"\nReal repeat flights, the 3 mm flight dated {'last' if repeat_first else 'first'}")
        print(pd.DataFrame(shares).join(errors).round(2).to_string(na_rep=""))


def painted_flights(surveys: Path, scratch: Path, model: str) -> None:
    print("\nReal cracks painted out of the earlier survey")
    for fill, textured in (("smooth", False), ("textured", True)):
        folders = sorted(path.parent for path in surveys.glob("*/labels_3mm.tif"))
        table = pd.DataFrame([painted_out(folder, scratch, model, textured=textured) for folder in folders])
        each = ", ".join(f"{share:.0%}" for share in table["found_m"] / table["removed_m"])
        removed, found = table.sum()
        print(f"  {fill} fill: {found / removed:.1%} of {removed:.1f} m comes back as new or grown ({each})")


def samples(scratch: Path, model: str) -> None:
    surveys = [
        crackgis.process(SAMPLES / f"road_{year}.tif", scratch / f"{year}.gpkg", model=model)
        for year in SAMPLE_YEARS
    ]
    figures = sample_figures(surveys, crackgis.trend(surveys, scratch / "samples.gpkg"))
    print(
        "\nSynthetic sample surveys\n"
        "  growth {growth_m:.1f} m of a true {true_growth_m:.1f} m ({error:+.1%})\n"
        "  gone {gone_m:.1f} m, where {repaired_m:.1f} m was repaired\n"
        "  {kept_identity} of {followed} cracks keep their track".format(
            error=figures["growth_m"] / figures["true_growth_m"] - 1, **figures
        )
    )


def long_road(scratch: Path, branches: int) -> dict[str, float]:
    """A synthetic road with a crack to the square metre. The earlier survey lacks one in twenty."""
    count = branches // BRANCHES_A_CRACK
    length_m, old = count / ROAD_WIDTH_M, int(count * (1 - NEW_SHARE))
    drawn = cracks(0, length_m, count)
    error = georeferencing_error(length_m, SHIFT_M, DEGREES, DRIFT_M)
    earlier = write_road(scratch / f"earlier_{branches}.gpkg", drawn[:old], length_m, 2024)
    later = write_road(scratch / f"later_{branches}.gpkg", drawn, length_m, 2025, error)
    timing = timed_command("trend", earlier, later, "--out", scratch / "road.gpkg", "--overwrite")

    changes = crackgis.open_trend(scratch / "road.gpkg").changes
    by_status = lengths_by_status(changes)
    true = drawn.reshape(-1, drawn.shape[-1]) + ORIGIN
    starts = shapely.get_point(changes.geometry[changes["seen"] != "earlier"].to_numpy(), 0)
    tree = shapely.STRtree(shapely.linestrings(true.real, true.imag))
    return {
        "branches": branches,
        "road_m": length_m,
        "seconds": timing.seconds,
        "peak_mb": timing.peak_mb,
        "worst_offset_mm": 1000 * tree.query_nearest(starts, return_distance=True)[1].max(),
        "new_found_%": 100 * (by_status["new"] + by_status["grown"]) / np.abs(np.diff(drawn[old:])).sum(),
        "false_gone_m": by_status["gone"],
    }


@click.command(help=__doc__)
@click.option("--surveys", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="fast")
@click.option("--branches", default=100_000, help="The size of the largest road. 0 leaves the roads out.")
def main(surveys: Path | None, model: str, branches: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if surveys:
            repeat_flights(surveys, scratch, model)
            painted_flights(surveys, scratch, model)
        samples(scratch, model)
        if branches:
            print(f"\nSynthetic roads off by 3 m and 2°, drifting 10 cm in 100 m ({hardware()})")
            rows = [long_road(scratch, size) for size in (branches // 20, branches // 4, branches)]
            print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
