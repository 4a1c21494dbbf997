"""A trend's GeoPackage, opened."""

from crackgis.files import StrPath
from crackgis.store import trend_schema as schema
from crackgis.store.geopackage import table_names
from crackgis.store.layer_file import LayerFile
from crackgis.store.trend_summary import TrendSummary, summarise


def is_trend(path: StrPath) -> bool:
    return {"changes", "surveys"} <= table_names(path)


class Trend(LayerFile):
    """A trend's GeoPackage. Each layer of the schema is an attribute, read when first used."""

    KIND, MADE_BY = "trend", "`crackgis trend`"
    LAYERS, CRS_LAYER = {layer.name: layer for layer in schema.LAYERS}, "intervals"

    def summary(self) -> TrendSummary:
        return summarise(self.path)


def open_trend(path: StrPath) -> Trend:
    """Open a GeoPackage made by `trend`."""
    return Trend(path)
