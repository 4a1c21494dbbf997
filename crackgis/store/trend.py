"""A trend's GeoPackage, opened."""

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.store import trend_schema as schema
from crackgis.store.geopackage import connect, table_names
from crackgis.store.layer_file import LayerFile, LayerProperty
from crackgis.store.trend_summary import TrendSummary, summarise


def is_trend(path: StrPath) -> bool:
    return {"changes", "surveys"} <= table_names(path)


class Trend(LayerFile):
    """A trend's GeoPackage. Each layer is read when first used."""

    LAYERS, CRS_LAYER = {layer.name: layer for layer in schema.LAYERS}, "intervals"

    changes = LayerProperty()
    tracks = LayerProperty()
    history = LayerProperty()
    members = LayerProperty()
    """The track of each survey's `crack_id`."""
    intervals = LayerProperty()
    """The totals between consecutive surveys, with the ground that was compared."""
    sections = LayerProperty()
    surveys = LayerProperty()

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        if not is_trend(path):
            raise CrackgisError(f"{path} is not a trend. Give a file made by `crackgis trend`.")
        with connect(self.path) as database:
            if database.execute(
                "SELECT 1 FROM surveys WHERE format_version > ?", [schema.FORMAT_VERSION]
            ).fetchone():
                raise CrackgisError(f"{path} was made by a newer crackgis. Upgrade crackgis to open it.")

    def summary(self) -> TrendSummary:
        return summarise(self.path)


def open_trend(path: StrPath) -> Trend:
    """Open a GeoPackage made by `trend`."""
    return Trend(path)
