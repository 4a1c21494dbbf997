"""`crackgis adapt`: teaching a trained model a new surface from a few labelled images."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files import StrPath, check_output
from crackgis.models import Model, load_model, start_predictor
from crackgis.models.runtimes.devices import require_torch
from crackgis.progress import Progress, silent
from crackgis.store.geopackage import table_names
from crackgis.summaries import Result, TextTable
from crackgis.training.datasets import Paths, as_paths, open_datasets, open_validation, require_cracks
from crackgis.training.evaluation import score_samples, score_table
from crackgis.training.metrics import Scores
from crackgis.training.model_output import replacing_model
from crackgis.training.samples import Dataset
from crackgis.training.settings import ADAPTATION, TrainingSettings


@dataclass(frozen=True)
class Adaptation(Result):
    kind = "adaptation"

    out: Path
    base: str
    images: int
    steps: int
    before: Scores | None
    """On what was held out, if any. Held-out images also chose the step that was kept; places did not."""
    after: Scores | None
    training_places: int | None = None
    """For a reviewed survey, whose images are tiles around its places."""
    held_out_places: int | None = None
    kept_base: bool = False
    """No step beat the base model on the held-out images, so `out` is a copy of it."""

    def text_tables(self) -> list[TextTable]:
        taught = (
            f"{self.training_places} reviewed places" if self.training_places else f"{self.images} images"
        )
        held_out = f"{self.held_out_places} other places" if self.held_out_places else "the held-out images"
        summary = f"Wrote {self.out}: {self.base} adapted on {taught} for {self.steps} steps."
        if self.kept_base:
            summary = f"Wrote {self.out}: a copy of {self.base}, as {self.steps} steps did not improve on it."
        if not (self.before and self.after):
            return [TextTable(summary, notes=["No image was held out, so check it with crackgis evaluate."])]
        scores = score_table({"before": self.before, "after": self.after})
        return [TextTable(summary, notes=[f"On {held_out}:\n{scores}"])]


def adapt(
    dataset: StrPath,
    out: StrPath,
    model: StrPath = "fast",
    *,
    labels: Paths = (),
    validation: Paths = (),
    ortho: Paths = (),
    settings: TrainingSettings = ADAPTATION,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Adaptation:
    """Adapt a model to a few labelled images, or to a reviewed survey.

    With `validation`, it is kept only if it scores better. `ortho` is a survey's raster, if it has moved.
    """
    base = load_model(model)
    if "survey" in table_names(dataset):
        if labels or validation:
            raise CrackgisError(
                "A survey brings its own labels and held-out places. Drop --labels and --val."
            )
        return _adapt_to_review(base, dataset, as_paths(ortho), out, settings, overwrite, progress)
    training = open_datasets(dataset, labels, base.spec.gsd_range_mm)
    require_cracks(training)
    if held_out := open_validation(validation, dataset):
        require_cracks(held_out, "validation")
    inputs = [dataset, *as_paths(labels)]
    return adapt_to(
        base, training, held_out, out, settings, inputs=inputs, overwrite=overwrite, progress=progress
    )


def _adapt_to_review(
    base: Model,
    survey: StrPath,
    ortho: list[Path],
    out: StrPath,
    settings: TrainingSettings,
    overwrite: bool,
    progress: Progress,
) -> Adaptation:
    from crackgis.training.reviewed import read_review

    require_torch("Adaptation")
    check_output(out, overwrite=overwrite, inputs=[survey])
    progress("Reading the review", 0, 1)
    review = read_review(survey, base.spec.gsd_range_mm, ortho)
    adaptation = adapt_to(
        base,
        [review.training],
        [review.held_out],
        out,
        settings,
        inputs=[survey, *review.files],
        choose_step=False,
        overwrite=overwrite,
        progress=progress,
    )
    return replace(adaptation, training_places=review.training_places, held_out_places=review.held_out_places)


def adapt_to(
    base: Model,
    training: Sequence[Dataset],
    held_out: Sequence[Dataset],
    out: StrPath,
    settings: TrainingSettings = ADAPTATION,
    *,
    inputs: Sequence[StrPath] = (),
    choose_step: bool = True,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Adaptation:
    """Adapt a model to samples in memory, most of whose pixels may be unlabelled.

    Without `choose_step`, the held-out samples play no part in training, so that their scores are fair.
    """
    require_torch("Adaptation")

    def held_out_scores(model: Model) -> Scores | None:
        if not held_out:
            return None
        with closing(start_predictor(model, settings.device)) as predictor:
            return score_samples(predictor, model.spec, [one for each in held_out for one in each.samples])

    with replacing_model(out, overwrite=overwrite, inputs=[*inputs, base.path]) as draft:
        from crackgis.training.checkpoint import RunState
        from crackgis.training.runs import run_training

        state = RunState()
        run_training(
            base.spec,
            base,
            training,
            held_out if choose_step else [],
            settings,
            out=draft,
            state=state,
            few_shot=True,
            progress=progress,
        )
        if kept_base := bool(state.scores) and state.scores[0] == max(state.scores):
            shutil.copyfile(base.path, draft)  # Quantising it again would change it.
        before, after = held_out_scores(base), held_out_scores(load_model(draft))
    images = sum(len(dataset.samples) for dataset in training)
    return Adaptation(Path(out), base.name, images, state.steps, before, after, kept_base=kept_base)
