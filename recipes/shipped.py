"""Train the shipped models, in the stages that docs/models.md describes.

python recipes/shipped.py DATA OUT

DATA holds `data/` and `distress/`, with the sets that docs/models.md lists. Stages that OUT already holds are
skipped, and a stopped one resumes.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from training_sets import CRACK_SETS, lay_out_labelled, lay_out_model_labelled

import crackgis
from crackgis import TrainingSettings
from crackgis.cli.tuning import tune_process
from crackgis.models import load_model
from crackgis.models.networks import load_network
from crackgis.models.saving import save_model
from crackgis.training.folders import read_folder
from crackgis.training.runs import calibration_images
from crackgis.training.samples import Dataset

FAST_WEIGHTS = {
    "uav_crackx": 3.2,
    "crack500": 1.2,
    "crack500_whole": 0.9,
    "sut_crack": 0.9,
    "crackmap": 0.6,
    "hea12d": 2.2,
    "volker": 1.1,
    "crack_free_walls": 1.1,
    "crack_free_ground": 0.5,
}
GEOFM_WEIGHTS = FAST_WEIGHTS | {
    "uav_crackx": 2.3,
    "crack500": 1.6,
    "sut_crack": 1.0,
    "hea12d": 2.0,
    "crack_free_walls": 0.9,
}
LABELLER_WEIGHTS = FAST_WEIGHTS | {"crack500": 1.0, "crack500_whole": 0.8, "cracksc": 1.0, "volker": 1.0}
ALL_WEIGHTS = {name: weight for name, weight in LABELLER_WEIGHTS.items() if name != "uav_crackx"} | {
    "uav_sunlit": 3.0,
    "uav_shaded": 2.2,
    "hea12d": 3.2,
    "crack_free_walls": 1.4,
    "paveseg": 1.8,
    "van": 1.8,
}
TAUGHT = {"crack500_whole", "volker"}
"""Small sets on which the teacher's wider view has most to add."""

THRESHOLDS = {"fast": (0.4, 0.85), "geofm": (0.3, 0.8)}
"""Near the best F1 on the 3 mm validation surveys, and high enough that few joints pass for cracks."""


def train_all(data: Path, folder: Path) -> None:
    sets = folder / "sets"

    def stage(name: str, weights: dict[str, float], **arguments: Any) -> Path:
        out = folder / f"{name}.safetensors"
        if not out.exists():
            stopped = Path(f"{out}.checkpoint").exists()
            chosen = [sets / name for name in weights]
            print(crackgis.train(chosen, out, weights=weights, resume=stopped, **arguments).as_text())
        return out

    lay_out_labelled(data, sets)
    first = stage("first", FAST_WEIGHTS, settings=TrainingSettings(steps=35_500, checks=3))
    teacher = stage(
        "teacher",
        GEOFM_WEIGHTS,
        arch="geofm",
        start=first,
        settings=TrainingSettings(steps=4_500, seed=1, checks=1),
    )
    taught = stage(
        "taught",
        FAST_WEIGHTS,
        start=first,
        teacher=teacher,
        untaught=sorted(FAST_WEIGHTS.keys() - TAUGHT),
        settings=TrainingSettings(steps=13_000, seed=4, learning_rate=0.0015, checks=1),
    )
    labeller = stage(
        "labeller",
        LABELLER_WEIGHTS,
        start=taught,
        settings=TrainingSettings(steps=3_500, seed=5, learning_rate=0.002, checks=1),
    )
    lay_out_model_labelled(data, sets, load_model(labeller))
    validation = [sets / name / "val" for name in (*CRACK_SETS, "paveseg")]
    sealed = stage(
        "sealed",
        ALL_WEIGHTS,
        start=labeller,
        outputs=["sealed"],
        validation=validation,
        settings=TrainingSettings(steps=15_000, seed=6, learning_rate=0.002, checks=3),
    )
    longer = stage(
        "longer",
        ALL_WEIGHTS,
        start=sealed,
        validation=validation,
        settings=TrainingSettings(steps=30_000, seed=7, learning_rate=0.0015, checks=6),
    )
    for trained in (teacher, longer):
        finish(trained, sets, folder)


def finish(trained: Path, sets: Path, folder: Path) -> None:
    """Write a model under its shipped name, with its shipped thresholds."""
    model = load_model(trained)
    low, high = THRESHOLDS[model.spec.arch]
    spec = replace(model.spec, skeleton_low=low, skeleton_high=high)
    examples = calibration_images(
        [Dataset(name, read_folder(sets / name), share) for name, share in spec.history[-1]["sets"].items()]
    )
    save_model(load_network(model), spec, folder / f"{spec.arch}.safetensors", examples)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    tune_process()
    logging.basicConfig()
    logging.getLogger("crackgis").setLevel(logging.INFO)
    arguments.out.mkdir(parents=True, exist_ok=True)
    train_all(arguments.data, arguments.out)
