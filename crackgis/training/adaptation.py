"""`crackgis adapt`: teaching a trained model a new surface from a few labelled images."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crackgis.models import Model, load_model
from crackgis.models.devices import require_torch
from crackgis.outputs import StrPath, replacing
from crackgis.progress import Progress, silent
from crackgis.training.datasets import Paths, as_paths, open_datasets, require_cracks
from crackgis.training.evaluation import score_samples, score_table
from crackgis.training.metrics import Scores
from crackgis.training.samples import Dataset
from crackgis.training.settings import ADAPTATION, TrainingSettings


@dataclass(frozen=True)
class Adaptation:
    out: Path
    base: str
    images: int
    steps: int
    before: Scores | None
    """On the held-out images, if there were any. They also chose the step that was kept."""
    after: Scores | None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def as_text(self) -> str:
        summary = f"Wrote {self.out}: {self.base} adapted on {self.images} images for {self.steps} steps."
        if not (self.before and self.after):
            return f"{summary}\nNo image was held out, so check it with crackgis evaluate."
        return (
            f"{summary}\nOn the held-out images:\n{score_table({'before': self.before, 'after': self.after})}"
        )


def adapt(
    dataset: StrPath,
    out: StrPath,
    model: StrPath = "fast",
    *,
    labels: Paths = (),
    validation: Paths = (),
    settings: TrainingSettings = ADAPTATION,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Adaptation:
    """Adapt a model to a few labelled images. With `validation`, it is kept only if it scores better."""
    base = load_model(model)
    training = open_datasets(dataset, labels, base.spec.gsd_range_mm)
    require_cracks(training)
    held_out = open_datasets(validation, (), base.spec.gsd_range_mm) if validation else []
    inputs = [dataset, *as_paths(labels)]
    return adapt_to(
        base, training, held_out, out, settings, inputs=inputs, overwrite=overwrite, progress=progress
    )


def adapt_to(
    base: Model,
    training: Sequence[Dataset],
    held_out: Sequence[Dataset],
    out: StrPath,
    settings: TrainingSettings = ADAPTATION,
    *,
    inputs: Sequence[StrPath] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Adaptation:
    """Adapt a model to samples in memory, most of whose pixels may be unlabelled."""
    require_torch("Adaptation")

    def held_out_scores(model: Model) -> Scores | None:
        if not held_out:
            return None
        with closing(model.predictor(settings.device)) as predictor:
            return score_samples(predictor, model.spec, [one for each in held_out for one in each.samples])

    with replacing(out, overwrite=overwrite, inputs=[*inputs, base.path]) as draft:
        from crackgis.training.checkpoint import RunState
        from crackgis.training.runs import run_training

        state = RunState()
        run_training(
            base.spec,
            base,
            training,
            held_out,
            settings,
            out=draft,
            state=state,
            few_shot=True,
            progress=progress,
        )
        before, after = held_out_scores(base), held_out_scores(load_model(draft))
    images = sum(len(dataset.samples) for dataset in training)
    return Adaptation(Path(out), base.name, images, state.steps, before, after)
