"""`crackgis train`: one trainer for every architecture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.models import Model, ModelSpec, load_model
from crackgis.models.runtimes.devices import require_torch
from crackgis.progress import Progress, silent
from crackgis.summaries import Result, TextTable
from crackgis.training.datasets import Paths, as_paths, open_for_training, require_areas, without_teacher
from crackgis.training.model_output import replacing_model
from crackgis.training.settings import TrainingSettings

_TILES_PX = {"geofm": 384, "pctc": 192}
"""With the halo, these are the papers' 448 and 256 px."""


@dataclass(frozen=True)
class Training(Result):
    kind = "training"

    out: Path
    spec: ModelSpec

    def text_tables(self) -> list[TextTable]:
        run = self.spec.history[-1]
        lines = [f"Wrote {self.out}: {self.spec.arch}, {run['steps']} steps in {run['minutes']} minutes."]
        if run["stopped_early"]:
            lines.append("Stopped early, because the validation score no longer rose.")
        if run["validation_scores"]:
            lines.append(
                f"Validation score (mean of Dice and centreline F1): {max(run['validation_scores'])}"
            )
        return [TextTable(lines[0], notes=lines[1:])]


def train(
    datasets: Paths,
    out: StrPath,
    *,
    arch: str | None = None,
    options: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    start: StrPath | None = None,
    teacher: StrPath | None = None,
    untaught: Sequence[str] = (),
    labels: Paths = (),
    validation: Paths = (),
    weights: Mapping[str, float] | None = None,
    settings: TrainingSettings | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Training:
    """Train a new model of `arch` (by default `fast`), or go on training the model `start`.

    A new `geofm` may start from a `fast` model, which becomes its detail path. `options` are the
    architecture's own, `outputs` are further classes to map, `weights` multiply named sets' shares of the
    crops, and `untaught` names sets that the teacher is not run over. Until it ends, the run keeps a
    checkpoint beside `out`, for `resume`.
    """
    require_torch("Training")
    first, mentor = (load_model(name) if name else None for name in (start, teacher))
    spec = _spec(arch, dict(options or {}), outputs, first)
    checkpoint = Path(f"{out}.checkpoint")
    if checkpoint.exists() and not (resume or overwrite):
        raise CrackgisError(f"A stopped run left {checkpoint}. Pass --resume, or --overwrite to start again.")
    inputs = [*as_paths(datasets), *as_paths(labels), *(model.path for model in (first, mentor) if model)]
    with replacing_model(out, overwrite=overwrite, inputs=inputs) as draft:
        training, held_out = open_for_training(datasets, labels, validation, weights or {}, spec.gsd_range_mm)
        training = without_teacher(training, untaught)
        require_areas(training, outputs)

        from crackgis.training.checkpoint import RunState
        from crackgis.training.runs import run_training

        subject = {
            "architecture": [spec.arch, spec.options, *spec.area_outputs],
            "starting model": first and first.sha256,
            "teacher": mentor and mentor.sha256,
            "data": [[dataset.name, len(dataset.samples)] for dataset in (*training, *held_out)],
        }
        spec = run_training(
            spec,
            first,
            training,
            held_out,
            settings or TrainingSettings(),
            out=draft,
            state=RunState.load(checkpoint, subject) if resume else RunState(subject),
            checkpoint=checkpoint,
            teacher=mentor,
            progress=progress,
        )
    checkpoint.unlink(missing_ok=True)
    return Training(Path(out), spec)


def _spec(
    arch: str | None, options: dict[str, Any], outputs: Sequence[str], start: Model | None
) -> ModelSpec:
    as_detail_path = start and (start.spec.arch, arch) == ("fast", "geofm") and options.get("detail", True)
    if start and not as_detail_path and (options or arch not in (None, start.spec.arch)):
        raise CrackgisError(f"{start.name} sets the architecture. Leave out --arch and its options.")
    arch = arch or "fast"
    try:
        spec = ModelSpec(arch, tile=_TILES_PX.get(arch, ModelSpec.tile), options=options)
        if start and as_detail_path:
            inherited = ("outputs", "training_sets", "history")
            spec = replace(spec, **{name: getattr(start.spec, name) for name in inherited})
        elif start:
            spec = start.spec
        return replace(spec, outputs=tuple(dict.fromkeys([*spec.outputs, *outputs])))
    except ValueError as error:
        raise CrackgisError(f"Cannot train: {error}. See crackgis train --help.") from error
