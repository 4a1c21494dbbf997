"""Train the shipped models: a first `fast`, then `geofm` from it, then `fast` again with `geofm` as teacher.

python recipes/shipped.py DATA OUT

DATA holds the sets that docs/models.md lists, each with train/ and val/. Stages that OUT already holds are
skipped, and a stopped one resumes.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import crackgis
from crackgis import TrainingSettings
from crackgis.models import Model, load_model
from crackgis.models.networks import load_network
from crackgis.models.saving import save_model
from crackgis.training.folders import read_folder
from crackgis.training.runs import calibration_images
from crackgis.training.samples import Dataset

FAST_WEIGHTS = {
    "uav_crackx": 3.0,
    "crack500": 1.0,
    "crack500_whole": 1.0,
    "sut_crack": 1.0,
    "crackmap": 0.7,
    "hea12d": 2.0,
    "volker": 0.6,
    "crack_free_walls": 0.7,
    "crack_free_ground": 0.6,
}
GEOFM_WEIGHTS = FAST_WEIGHTS | {"uav_crackx": 2.0, "crack500": 1.5, "volker": 1.0, "crack_free_ground": 0.5}
TAUGHT = {"crack500", "crack500_whole", "volker"}
"""Sets with broad cracks, where the teacher's wider view has most to add."""


def train_all(data: Path, folder: Path) -> None:
    def stage(name: str, weights: dict[str, float], **arguments: Any) -> Path:
        out = folder / f"{name}.safetensors"
        if not out.exists():
            stopped = Path(f"{out}.checkpoint").exists()
            sets = [data / name for name in weights]
            print(crackgis.train(sets, out, weights=weights, resume=stopped, **arguments).as_text())
        return out

    first = stage("first", FAST_WEIGHTS, settings=TrainingSettings(steps=17_513, checks=3))
    geofm = stage(
        "geofm",
        GEOFM_WEIGHTS,
        arch="geofm",
        start=first,
        settings=TrainingSettings(steps=3_072, seed=1, drawing=0.8, checks=1),
    )
    taught = stage(
        "taught",
        FAST_WEIGHTS | {"crack500": 1.2},
        start=first,
        teacher=geofm,
        untaught=sorted(FAST_WEIGHTS.keys() - TAUGHT),
        settings=TrainingSettings(steps=17_994, seed=2, learning_rate=0.0015, checks=1),
    )
    finish(load_model(taught), data, folder / "fast.safetensors")


def finish(model: Model, data: Path, out: Path) -> None:
    """Set the thresholds at which the 3 mm validation surveys come to their labelled length."""
    spec = replace(model.spec, skeleton_low=0.5, skeleton_high=0.75)
    sets = [
        Dataset(name, read_folder(data / name)[3::6], weight)
        for name, weight in spec.history[-1]["sets"].items()
    ]
    save_model(load_network(model), spec, out, calibration_images(sets))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig()
    logging.getLogger("crackgis").setLevel(logging.INFO)
    arguments.out.mkdir(parents=True, exist_ok=True)
    train_all(arguments.data, arguments.out)
