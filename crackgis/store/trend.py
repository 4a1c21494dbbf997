"""A trend's GeoPackage, opened."""

from functools import cached_property
from pathlib import Path

import geopandas as gpd
import pandas as pd

from crackgis.errors import CrackgisError
from crackgis.outputs import StrPath
from crackgis.store import trend_schema as schema
from crackgis.store.geopackage import connect, read_layer, table_names
from crackgis.store.trend_summary import TrendSummary, summarise


def is_trend(path: StrPath) -> bool:
    return {"changes", "surveys"} <= table_names(path)


class Trend:
    """A trend's GeoPackage. Each layer is read when first used."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise CrackgisError(f"{path} does not exist. Check the path.")
        if not is_trend(path):
            raise CrackgisError(f"{path} is not a trend. Give a file made by `crackgis trend`.")
        with connect(self.path) as database:
            if database.execute(
                "SELECT 1 FROM surveys WHERE format_version > ?", [schema.FORMAT_VERSION]
            ).fetchone():
                raise CrackgisError(f"{path} was made by a newer crackgis. Upgrade crackgis to open it.")

    def __repr__(self) -> str:
        return f"Trend({str(self.path)!r})"

    @cached_property
    def changes(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "changes")

    @cached_property
    def tracks(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "tracks")

    @cached_property
    def history(self) -> pd.DataFrame:
        return read_layer(self.path, "history")

    @cached_property
    def members(self) -> pd.DataFrame:
        """The track of each survey's `crack_id`."""
        return read_layer(self.path, "members")

    @cached_property
    def intervals(self) -> gpd.GeoDataFrame:
        """The totals between consecutive surveys, with the ground that was compared."""
        return read_layer(self.path, "intervals")

    @cached_property
    def sections(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "sections")

    @cached_property
    def surveys(self) -> pd.DataFrame:
        return read_layer(self.path, "surveys")

    def summary(self) -> TrendSummary:
        return summarise(self.path)


def open_trend(path: StrPath) -> Trend:
    """Open a GeoPackage made by `trend`."""
    return Trend(path)
