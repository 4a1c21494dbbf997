"""What a stored survey and a stored trend have in common: layers that are read when first used."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import geopandas as gpd

from crackgis.errors import CrackgisError
from crackgis.files import StrPath, is_database
from crackgis.store.geopackage import Layer, connect, read_layer
from crackgis.store.versions import FORMATS, stored_format


class LayerFile:
    KIND: ClassVar[str]
    MADE_BY: ClassVar[str]
    LAYERS: ClassVar[Mapping[str, Layer]]
    CRS_LAYER: ClassVar[str]
    """A layer that is always there, and whose CRS the others share."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise CrackgisError(f"{path} does not exist. Check the path.")
        self.format_version = 0
        if is_database(path):
            with connect(self.path) as database:
                self.format_version = stored_format(database, self.path, self.KIND)
        if not self.format_version:
            raise CrackgisError(f"{path} is not a {self.KIND}. Give a file made by {self.MADE_BY}.")
        self._frames: dict[str, gpd.GeoDataFrame] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def __getitem__(self, name: str) -> gpd.GeoDataFrame:
        """A layer by name, read once. A layer without geometry is a plain DataFrame."""
        if name not in self._frames:
            self._frames[name] = self.read(name)
        return self._frames[name]

    def __getattr__(self, name: str) -> gpd.GeoDataFrame:
        """`survey.cracks` is `survey["cracks"]`."""
        if name not in self.LAYERS:
            raise AttributeError(f"{type(self).__name__} has no attribute or layer {name!r}")
        return self[name]

    def has(self, name: str) -> bool:
        with connect(self.path) as database:
            return self.LAYERS[name].is_in(database)

    def read(self, name: str, **options: Any) -> gpd.GeoDataFrame:
        """A layer, read afresh with pyogrio's options. An optional layer that is absent has no rows."""
        layer = self.LAYERS[name]
        if layer.is_optional and not self.has(name):
            return layer.empty(self[self.CRS_LAYER].crs)
        frame = read_layer(self.path, name, **options)
        if self.format_version < FORMATS[self.KIND]:
            added = [field for field in options.get("columns") or layer.fields if field not in frame]
            frame[added] = layer.conform(frame[[]])[added]
        return frame
