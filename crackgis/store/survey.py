"""A survey's GeoPackage, written and opened."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import pandas as pd

from crackgis.errors import CrackgisError
from crackgis.geometry import LocalProjection
from crackgis.outputs import StrPath
from crackgis.seal import seal
from crackgis.store import survey_schema as schema
from crackgis.store.evidence import EvidenceTile, read_evidence, write_evidence
from crackgis.store.geopackage import connect, read_layer, table_names, write_layers
from crackgis.store.pending import is_pending, mark_applied
from crackgis.store.run import Run, as_date
from crackgis.store.survey_summary import Summary, summarise

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class SurveyLayers:
    """A survey in memory, on its way to a file."""

    run: Run
    cracks: gpd.GeoDataFrame
    branches: gpd.GeoDataFrame
    nodes: gpd.GeoDataFrame
    review: gpd.GeoDataFrame
    patterns: gpd.GeoDataFrame
    sections: gpd.GeoDataFrame
    footprint: gpd.GeoDataFrame
    roads: gpd.GeoDataFrame | None = None
    portions: gpd.GeoDataFrame | None = None


def write_survey(path: Path, layers: SurveyLayers, evidence: Iterable[EvidenceTile] = ()) -> None:
    frames = {
        schema.CRACKS: layers.cracks,
        schema.BRANCHES: layers.branches,
        schema.NODES: layers.nodes,
        schema.REVIEW: layers.review,
        schema.PATTERNS: layers.patterns,
        schema.SECTIONS: layers.sections,
        schema.FOOTPRINT: layers.footprint,
        schema.SURVEY: pd.DataFrame([layers.run.as_row()]),
    }
    if layers.roads is not None:
        frames[schema.ROADS] = layers.roads
    if layers.portions is not None:
        frames[schema.PORTIONS] = layers.portions
    write_layers(path, frames)
    with connect(path, write=True) as database:
        write_evidence(database, evidence)
        seal(database)
        mark_applied(database)


class Survey:
    """A survey's GeoPackage. Each layer is read when first used."""

    def __init__(self, path: StrPath, *, date: datetime.date | None = None) -> None:
        """`date` stands in for the file's own."""
        self.path = Path(path)
        if not self.path.is_file():
            raise CrackgisError(f"{path} does not exist. Check the path.")
        row = {}
        if "survey" in table_names(path):
            with connect(self.path) as database:
                row = dict(database.execute("SELECT * FROM survey").fetchone() or {})
        if "format_version" not in row:
            raise CrackgisError(
                f"{path} is not a survey. Give a file made by `crackgis process` or `vectorize`."
            )
        if row["format_version"] > schema.FORMAT_VERSION:
            raise CrackgisError(f"{path} was made by a newer crackgis. Upgrade crackgis to open it.")
        self.date_fault: str | None = None
        """What is wrong with the stored date, if anything. The survey then counts as undated."""
        try:
            date = date or as_date(row["date"])
        except CrackgisError:
            self.date_fault = (
                f"The date in {path}, {row['date']!r}, is not a date on which it can have been flown. "
                "Correct it with `crackgis update --date YYYY-MM-DD`."
            )
        self.run = Run.from_row(row | {"date": date})

    def __repr__(self) -> str:
        return f"Survey({str(self.path)!r})"

    @cached_property
    def cracks(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "cracks")

    @cached_property
    def branches(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "branches")

    @cached_property
    def portions(self) -> gpd.GeoDataFrame:
        if "portions" in table_names(self.path):
            return read_layer(self.path, "portions")
        return self.branches[[*schema.PORTIONS.fields, "geometry"]].iloc[:0]

    @cached_property
    def nodes(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "nodes")

    @cached_property
    def review(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "review")

    @cached_property
    def patterns(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "patterns")

    @cached_property
    def sections(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "sections")

    @cached_property
    def footprint(self) -> gpd.GeoDataFrame:
        return read_layer(self.path, "footprint")

    @cached_property
    def projection(self) -> LocalProjection:
        """A frame in true metres around the survey."""
        return LocalProjection.around(self.footprint)

    def evidence(self, bounds: tuple[float, float, float, float] | None = None) -> Iterator[EvidenceTile]:
        """The tiles of faint evidence, or those that touch `bounds`."""
        with connect(self.path) as database:
            yield from read_evidence(database, bounds)

    def graph(self) -> "nx.MultiGraph":
        """Nodes by `node_id` and edges keyed by `branch_id`, each with its fields and geometry."""
        import networkx as nx

        graph = nx.MultiGraph(crs=self.branches.crs)
        graph.add_nodes_from((node["node_id"], node) for node in self.nodes.to_dict("records"))
        graph.add_edges_from(
            (branch["from_node"], branch["to_node"], branch["branch_id"], branch)
            for branch in self.branches.to_dict("records")
        )
        return graph

    def needs_update(self) -> bool:
        """Whether there are edits or decisions that the figures do not yet reflect."""
        with connect(self.path) as database:
            return is_pending(database)

    def check_updated(self) -> None:
        """Refuse to hand on figures that the latest edits have made stale."""
        if self.needs_update():
            raise CrackgisError(
                f"{self.path} was edited, so its figures are stale.",
                "Run `crackgis update` on it.",
                code="needs_update",
            )

    def summary(self) -> Summary:
        summary = summarise(self.path, self.run)
        return replace(summary, notes=[*summary.notes, self.date_fault]) if self.date_fault else summary


def open_survey(path: StrPath) -> Survey:
    """Open a GeoPackage made by `process` or `vectorize`."""
    return Survey(path)
