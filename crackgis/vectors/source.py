"""A vector option's value: a file, and perhaps a layer of it, as QGIS writes them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crackgis.errors import CrackgisError
from crackgis.files.paths import URI_OPTION

EVERY_LAYER = "*"


@dataclass(frozen=True)
class Source:
    path: Path
    layer: str | None = None

    @classmethod
    def parse(cls, value: str | os.PathLike[str]) -> Self:
        """From `FILE` or `FILE|layername=NAME`."""
        file, *parts = URI_OPTION.split(os.fspath(value))
        options = dict(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))
        # QGIS adds the geometry type to a layer that mixes them. The option's own kind says as much.
        if unknown := options.keys() - {"layername", "geometrytype"}:
            raise CrackgisError(
                f"{file} cannot be given with |{min(unknown)}=. Name a layer with |layername=NAME, "
                "or save the features that you want as a file of their own."
            )
        return cls(Path(file), options.get("layername"))

    def __str__(self) -> str:
        return str(self.path) if self.layer is None else f"{self.path}|layername={self.layer}"
