"""What a stored survey and a stored trend have in common: layers that are read when first used."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import geopandas as gpd

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.store.geopackage import Layer, read_layer, table_names


class LayerFile:
    LAYERS: ClassVar[Mapping[str, Layer]]
    CRS_LAYER: ClassVar[str]
    """A layer that is always there, and whose CRS the others share."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise CrackgisError(f"{path} does not exist. Check the path.")
        self._frames: dict[str, gpd.GeoDataFrame] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def __getitem__(self, name: str) -> gpd.GeoDataFrame:
        """A layer by name, read once. A layer without geometry is a plain DataFrame."""
        if name not in self._frames:
            self._frames[name] = self.read(name)
        return self._frames[name]

    def read(self, name: str, **options: Any) -> gpd.GeoDataFrame:
        """A layer, read afresh with pyogrio's options. An optional layer that is absent has no rows."""
        layer = self.LAYERS.get(name)
        if layer and layer.is_optional and name not in map(str.lower, table_names(self.path)):
            return layer.conform(gpd.GeoDataFrame(geometry=[], crs=self[self.CRS_LAYER].crs))
        return read_layer(self.path, name, **options)


class LayerProperty:
    """Makes `survey.cracks` stand for `survey["cracks"]`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, file: LayerFile | None, owner: type) -> gpd.GeoDataFrame:
        return self if file is None else file[self.name]
