"""Endless batches of augmented crops, drawn from several sets."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crackgis.training.augment import augmented
from crackgis.training.augment.pen import Pen
from crackgis.training.crops import Crop, CropSource
from crackgis.training.regimes import Regime
from crackgis.training.samples import Dataset
from crackgis.training.settings import TrainingSettings


class Batch(NamedTuple):
    images: Tensor
    """N, H, W, 3 in 8 bits."""
    targets: Tensor
    """N, outputs, 2, H, W: each output's true map, and where that is labelled."""
    frozen_features: Tensor | None = None


def sampling_shares(sizes: Sequence[float], temperature: float) -> np.ndarray:
    """CrackGeoFM's equation 25: a temperature above 1 favours the smaller sets."""
    flattened = np.asarray(sizes, float) ** (1 / temperature)
    return flattened / flattened.sum()


class Crops(torch.utils.data.IterableDataset[Batch]):
    def __init__(
        self, datasets: Sequence[Dataset], regime: Regime, settings: TrainingSettings, seed: int
    ) -> None:
        self._sources = [[CropSource(sample) for sample in dataset.samples] for dataset in datasets]
        shares = sampling_shares([len(dataset.samples) for dataset in datasets], settings.temperature)
        shares *= [dataset.weight for dataset in datasets]
        self._shares = shares / shares.sum()
        self._regime, self._drawing, self._seed = regime, settings.drawing, seed
        self._count = settings.batch_size or regime.batch_size

    def prepare(self) -> None:
        """Work out every target now, so that worker processes do not each make their own."""
        for source in chain.from_iterable(self._sources):
            source.prepare()

    def __iter__(self) -> Iterator[Batch]:
        worker = torch.utils.data.get_worker_info()
        random = np.random.default_rng([self._seed, worker.id if worker else 0])
        pen = Pen(self._regime.crop_px, random)

        def cut() -> Crop:
            sources = self._sources[random.choice(len(self._sources), p=self._shares)]
            return sources[random.integers(len(sources))].cut(pen.size, random, self._regime.keeps_scale)

        while True:
            crops = [augmented(cut, pen, self._drawing) for _ in range(self._count)]
            images = np.stack([crop.image for crop in crops])
            targets = np.array(
                [[crop.target(name) for name in self._regime.objective.outputs] for crop in crops], np.float32
            )
            yield Batch(torch.from_numpy(images), torch.from_numpy(targets))


def replayed(
    batches: Iterator[Batch], features_of: Callable[[Tensor], Tensor], reuse: int, capacity: int, seed: int
) -> Iterator[Batch]:
    """Batches drawn from a rolling cache, so that each pass of a frozen backbone serves `reuse` steps."""
    random = np.random.default_rng(seed)
    cache: list[tuple[Tensor, ...]] = []
    for batch in batches:
        cache.extend(zip(batch.images, batch.targets.half(), features_of(batch.images), strict=True))
        del cache[:-capacity]
        # While the cache is small, reuse would be spent on the same few crops.
        for _ in range(min(reuse, 1 + len(cache) // 64)):
            chosen = [cache[index] for index in random.choice(len(cache), len(batch.images), replace=False)]
            images, targets, features = map(torch.stack, zip(*chosen, strict=True))
            yield Batch(images, targets.float(), features)
