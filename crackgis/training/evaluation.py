"""`crackgis evaluate`: scoring a model against labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackgis.errors import CrackgisError
from crackgis.files import StrPath, check_output, replacing
from crackgis.models import Maps, ModelSpec, load_model, start_predictor
from crackgis.progress import Progress, silent
from crackgis.summaries import Result, TextTable
from crackgis.training.datasets import Paths, as_paths, open_datasets
from crackgis.training.figures import overlay, reliability_plot
from crackgis.training.metrics import HALF, ImageScores, Scores, score_image
from crackgis.training.samples import Dataset, Sample
from crackgis.training.whole_images import centreline_of, predict_whole


@dataclass(frozen=True)
class Evaluation(Result):
    kind = "evaluation"

    model: str
    model_sha256: str
    sets: dict[str, Scores]

    def text_tables(self) -> list[TextTable]:
        return [TextTable(f"Model {self.model}", notes=[score_table(self.sets)])]


def score_table(columns: dict[str, Scores]) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"

    def cells(scores: Scores) -> dict[str, str]:
        figures = asdict(scores)
        class_dice = {f"{name}_dice": dice for name, dice in figures.pop("class_dice").items()}
        return {row: cell(value) for row, value in (figures | class_dice).items()}

    return pd.DataFrame({name: cells(scores) for name, scores in columns.items()}).fillna("-").to_string()


def evaluate(
    datasets: Paths,
    model: StrPath = "fast",
    *,
    labels: Paths = (),
    device: str = "auto",
    save: StrPath | None = None,
    overlays: StrPath | None = None,
    reliability: StrPath | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score a model on each data set.

    `save` and `overlays` are folders for each predicted mask and each picture of the errors, as NAME.png.
    `reliability` is an SVG file for the reliability plot.
    """
    loaded = load_model(model)
    opened = open_datasets(datasets, labels, loaded.spec.gsd_range_mm)
    inputs = [*as_paths(datasets), *as_paths(labels), loaded.path]
    _prepare_folders([Path(folder) for folder in (save, overlays) if folder], opened, inputs, overwrite)
    if reliability:
        if Path(reliability).suffix.lower() != ".svg":
            raise CrackgisError(
                f"The reliability plot is an SVG. Give a name ending in .svg, not {reliability}."
            )
        check_output(reliability, overwrite=overwrite, inputs=inputs)

    def write(folder: StrPath, sample: Sample, picture: np.ndarray) -> None:
        with replacing(Path(folder) / f"{sample.name}.png", overwrite=overwrite) as draft:
            draft.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    scores: dict[str, list[ImageScores]] = {dataset.name: [] for dataset in opened}
    with closing(start_predictor(loaded, device)) as predictor:
        for dataset in opened:
            for sample, maps, centreline in _predictions(predictor, loaded.spec, dataset.samples):
                scores[dataset.name].append(score_image(sample, maps, centreline))
                if save:
                    write(save, sample, (maps["mask"] >= HALF).astype(np.uint8) * 255)
                if overlays:
                    write(overlays, sample, overlay(sample, centreline))
                progress(f"Scoring {dataset.name}", len(scores[dataset.name]), len(dataset.samples))
    if reliability:
        bins = {name: np.sum([each.reliability for each in images], 0) for name, images in scores.items()}
        with replacing(reliability, overwrite=overwrite, inputs=inputs) as draft:
            draft.write_text(reliability_plot(bins), encoding="utf-8")
    return Evaluation(
        loaded.name, loaded.sha256, {name: Scores.of(images) for name, images in scores.items()}
    )


def score_samples(
    predict: Callable[[np.ndarray], Maps], spec: ModelSpec, samples: Sequence[Sample]
) -> Scores:
    return Scores.of([score_image(*prediction) for prediction in _predictions(predict, spec, samples)])


def _predictions(
    predict: Callable[[np.ndarray], Maps], spec: ModelSpec, samples: Sequence[Sample]
) -> Iterator[tuple[Sample, Maps, np.ndarray]]:
    for sample in samples:
        maps = predict_whole(predict, spec, sample.image)
        yield sample, maps, centreline_of(sample, maps, spec)


def _prepare_folders(
    folders: list[Path], datasets: list[Dataset], inputs: list[Path], overwrite: bool
) -> None:
    """Refuse, before any work, whatever would write one picture over another, or over the labels."""
    names = Counter(sample.name for dataset in datasets for sample in dataset.samples)
    repeated, count = names.most_common(1)[0]
    if folders and count > 1:
        raise CrackgisError(f"{count} data sets hold an image named {repeated}. Save one set at a time.")
    taken = {(path / part).resolve() for path in inputs for part in ("images", "masks")}
    for folder in folders:
        if folder.resolve() in taken:
            raise CrackgisError(f"{folder} holds other pictures of this run. Choose another folder.")
        taken.add(folder.resolve())
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CrackgisError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        for name in names:
            check_output(folder / f"{name}.png", overwrite=overwrite, inputs=inputs)
