"""Short runs to set beside the papers. Some train on research-only data, so none of their weights is kept.

python recipes/comparisons.py DATA few-shot
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import crackgis
from crackgis import TrainingSettings
from crackgis.training.evaluation import Evaluation
from crackgis.training.folders import read_folder
from crackgis.training.metrics import overlap_scores
from crackgis.training.settings import ADAPTATION

PARTS = ("cfam", "fcem", "skeleton", "uncertainty", "consistency", "detail")
"""In the order that the paper's ablation adds them, then this project's detail path."""


def ablation(data: Path, scratch: Path, steps: int = 150) -> None:
    """The same crops and steps for each row. One image of another set stands in for validation."""
    sets = [data / "crack500_whole", data / "sut_crack"]
    stand_in = subset(data / "crackmap" / "val", scratch / "one", [0])
    for count, row in enumerate([*"ABCDEF", "F + detail"]):
        model = scratch / f"{count}.safetensors"
        options = {part: index < count for index, part in enumerate(PARTS)}
        settings = TrainingSettings(steps=steps, checks=1, drawing=0, learning_rate=0.01)
        crackgis.train(sets, model, arch="geofm", options=options, validation=stand_in, settings=settings)
        report(row, crackgis.evaluate([each / "val" for each in sets], model))


def few_shot(data: Path, scratch: Path, model: str = "geofm", shots: int = 5, steps: int = 800) -> None:
    """Adapt on five of the first 25 images by name, and score on the other 57. The 25 chose the settings."""
    source = data / "rissbilder" / "test"
    scored = subset(source, scratch / "scored", range(25, 82))
    report("before", crackgis.evaluate(scored, model))
    for seed in range(3):
        chosen = np.random.default_rng(seed).choice(25, shots, replace=False)
        started = time.process_time()
        adapted = crackgis.adapt(
            subset(source, scratch / f"shots{seed}", chosen),
            scratch / f"{seed}.safetensors",
            model,
            settings=replace(ADAPTATION, seed=seed, steps=steps, drawing=0, learning_rate=1e-3),
        )
        label = f"seed {seed}, {adapted.steps} steps, {time.process_time() - started:.0f} s of CPU"
        report(label, crackgis.evaluate(scored, adapted.out))


def pctc(data: Path, scratch: Path, steps: int = 1500) -> None:
    """With and without Pre-Conv. The trainer holds out the last tenth of deepcrack/train to choose on."""
    for pre_conv in (True, False):
        model = scratch / f"{pre_conv}.safetensors"
        settings = TrainingSettings(steps=steps, checks=3, drawing=0)
        options = {"pre_conv": pre_conv}
        crackgis.train(data / "deepcrack", model, arch="pctc", options=options, settings=settings)
        test, masks = data / "deepcrack" / "test", scratch / f"masks_{pre_conv}"
        report(f"Pre-Conv {pre_conv}", crackgis.evaluate(test, model, save=masks))
        print(f"F1 over all pixels: {pooled_f1(test, masks):.3f}", flush=True)


def pooled_f1(dataset: Path, masks: Path) -> float:
    samples = read_folder(dataset)
    predicted = np.concatenate([cv2.imread(masks / f"{one.name}.png")[..., 0].ravel() for one in samples])
    return overlap_scores(predicted > 0, np.concatenate([one.crack.ravel() for one in samples]))["dice"]


def backbones(data: Path, scratch: Path, steps: int = 3) -> None:
    """Only to show that the larger backbones train and predict."""
    few = subset(data / "crackmap" / "train", scratch / "few", range(2))
    for backbone in ("base", "large"):
        model = scratch / f"{backbone}.safetensors"
        settings = TrainingSettings(steps=steps, batch_size=2)
        crackgis.train(
            few, model, arch="geofm", options={"backbone": backbone}, start="fast", settings=settings
        )
        report(backbone, crackgis.evaluate(few, model))


def subset(source: Path, folder: Path, indices: Iterable[int]) -> Path:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        paths = sorted((source / part).iterdir(), key=lambda path: path.stem)
        for index in indices:
            shutil.copy(paths[index], folder / part)
    return folder


def report(label: str, evaluation: Evaluation) -> None:
    print(f"\n{label}\n{evaluation.as_text()}", flush=True)


if __name__ == "__main__":
    runs = {"ablation": ablation, "few-shot": few_shot, "pctc": pctc, "backbones": backbones}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("run", choices=runs)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs[arguments.run](arguments.data, Path(scratch))
