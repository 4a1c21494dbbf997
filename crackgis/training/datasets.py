"""Opening the data sets that a user names."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.training.folders import read_folder
from crackgis.training.labelled_rasters import read_labelled_raster
from crackgis.training.samples import Dataset, Sample

logger = logging.getLogger(__name__)

Paths = StrPath | Sequence[StrPath]

_SPLITS = ("train", "val", "test")
_HOLD_OUT_ONE_IN = 10


def as_paths(paths: Paths) -> list[Path]:
    return [
        Path(path)
        for path in (paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths])
    ]


def open_datasets(paths: Paths, labels: Paths, gsd_range_mm: tuple[float, float]) -> list[Dataset]:
    """Folders of `images/` and `masks/`, and rasters, each of which takes the next of `labels`."""
    paths, labels = as_paths(paths), as_paths(labels)
    if not paths:
        raise CrackgisError("No data set was given. Name a folder of images/ and masks/.")
    for path in paths:
        if not path.exists():
            raise CrackgisError(f"There is no data set {path}. Name a folder of images/ and masks/.")
    rasters = [path for path in paths if not path.is_dir()]
    if len(rasters) != len(labels):
        raise CrackgisError(
            f"{len(rasters)} rasters were given with {len(labels)} label rasters. Pass one --labels for each."
        )
    unused_labels = iter(labels)
    return [
        Dataset(
            name,
            read_folder(path)
            if path.is_dir()
            else read_labelled_raster(path, next(unused_labels), gsd_range_mm),
        )
        for name, path in zip(_names(paths), paths, strict=True)
    ]


def open_for_training(
    paths: Paths,
    labels: Paths,
    validation: Paths,
    weights: Mapping[str, float],
    gsd_range_mm: tuple[float, float],
) -> tuple[list[Dataset], list[Dataset]]:
    """The sets to train on and to validate on. A folder that holds `train/` and `val/` gives both."""
    paths = [path / "train" if (path / "train").is_dir() else path for path in as_paths(paths)]
    training = open_datasets(paths, labels, gsd_range_mm)
    require_cracks(training)
    _require_names(weights, training)
    if not all(0 < weight < math.inf for weight in weights.values()):
        raise CrackgisError("A set's weight is not a number above 0. To drop a set, leave it out.")

    folders, held_out = as_paths(validation), []
    for index, path in enumerate([] if folders else paths):
        if path.name == "train" and (path.parent / "val").is_dir():
            folders.append(path.parent / "val")
        else:
            training[index], last = _holding_out(training[index])
            held_out += [last] if last.samples else []
    held_out += open_validation(folders, paths)
    if not _has_cracks(held_out):
        if as_paths(validation):
            require_cracks(held_out, "validation")
        logger.warning("No cracked image is held out, so the model is not scored or tuned. Pass --val.")
        held_out = []

    def weighted(datasets: list[Dataset]) -> list[Dataset]:
        return [replace(dataset, weight=weights.get(_without_split(dataset.name), 1)) for dataset in datasets]

    return weighted(training), weighted(held_out)


def open_validation(folders: Paths, training: Paths) -> list[Dataset]:
    folders, trained_on = as_paths(folders), {path.resolve() for path in as_paths(training)}
    for folder in folders:
        if not folder.is_dir():
            raise CrackgisError(f"--val takes a folder of images/ and masks/, and {folder} is not one.")
        if folder.resolve() in trained_on:
            raise CrackgisError(f"{folder} would be both trained and validated on. Use it for one of them.")
    return [Dataset(name, read_folder(path)) for name, path in zip(_names(folders), folders, strict=True)]


def without_teacher(datasets: list[Dataset], names: Sequence[str]) -> list[Dataset]:
    _require_names(names, datasets)
    return [replace(dataset, is_taught=_without_split(dataset.name) not in names) for dataset in datasets]


def _require_names(names: Iterable[str], datasets: list[Dataset]) -> None:
    known = [_without_split(dataset.name) for dataset in datasets]
    for name in names:
        if name not in known:
            raise CrackgisError(f"No training set is named {name}. Name one of {', '.join(known)}.")


def require_cracks(datasets: Sequence[Dataset], role: str = "training") -> None:
    if not _has_cracks(datasets):
        raise CrackgisError(f"No crack is labelled in the {role} images. Draw cracks white on black.")


def require_areas(datasets: Sequence[Dataset], names: Sequence[str]) -> None:
    samples = [sample for dataset in datasets for sample in dataset.samples]
    for name in names:
        if not any(name in sample.areas and (sample.areas[name] == 1).any() for sample in samples):
            raise CrackgisError(f"No training image has {name} labelled. List its values in a classes.json.")


def _has_cracks(datasets: Sequence[Dataset]) -> bool:
    return any(sample.crack.any() for dataset in datasets for sample in dataset.samples)


def _holding_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Split off the last tenth of the cracked images, and of the sound ones.

    Neighbours by name often overlap, so a random tenth would leak.
    """
    last: list[Sample] = []
    for is_cracked in (True, False):
        alike = [sample for sample in dataset.samples if sample.crack.any() == is_cracked]
        last += alike[len(alike) - len(alike) // _HOLD_OUT_ONE_IN :]
    kept = [sample for sample in dataset.samples if sample not in last]
    return replace(dataset, samples=kept), replace(dataset, samples=last)


def _names(paths: list[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart. Whole paths would leak into model files."""
    home = Path.home().resolve()  # Its name is the user's.
    parts = [
        ("~", *path.relative_to(home).parts) if path.is_relative_to(home) else path.parts[1:]
        for path in map(Path.resolve, paths)
    ]
    if len(set(parts)) < len(parts):
        raise CrackgisError("The same data set was given twice. Name each once.")
    depths = [2 if path.resolve().name in _SPLITS else 1 for path in paths]
    while True:
        names = ["/".join(path[-depth:]) for path, depth in zip(parts, depths, strict=True)]
        uses = Counter(names)
        if len(uses) == len(names):
            return names
        depths = [depth + (uses[name] > 1) for name, depth in zip(names, depths, strict=True)]


def _without_split(name: str) -> str:
    parent, _, last = name.rpartition("/")
    return parent if last in _SPLITS else name
