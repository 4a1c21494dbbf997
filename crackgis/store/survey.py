"""A survey's GeoPackage, written and opened."""

import datetime
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import geopandas as gpd
import pandas as pd

from crackgis.errors import CrackgisError, Message
from crackgis.files import StrPath
from crackgis.geometry import LocalProjection
from crackgis.store import survey_schema as schema
from crackgis.store.evidence import EvidenceTile, read_evidence, write_evidence
from crackgis.store.geopackage import Layer, connect, write_layers
from crackgis.store.layer_file import LayerFile
from crackgis.store.run import Run, as_date
from crackgis.store.staleness import is_stale, seal_survey
from crackgis.store.survey_summary import Summary, summarise
from crackgis.store.transaction import Transaction

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class SurveyLayers:
    """A survey in memory, on its way to a file."""

    run: Run
    frames: Mapping[str, gpd.GeoDataFrame]
    """By the names in `schema.LAYERS`. Only these are written."""

    def __getitem__(self, name: str) -> gpd.GeoDataFrame:
        """A layer by name. One that is absent has no rows."""
        if name in self.frames:
            return self.frames[name]
        return schema.LAYERS[name].empty(self.frames["footprint"].crs)

    def with_frames(self, **frames: gpd.GeoDataFrame | None) -> Self:
        """A copy with these layers added or replaced. None leaves a layer out."""
        merged = {**self.frames, **frames}
        return replace(self, frames={name: frame for name, frame in merged.items() if frame is not None})

    def tables(self) -> dict[Layer, pd.DataFrame]:
        """What a file holds of this survey, in the schema's order. An unknown layer is a KeyError."""
        given = {schema.LAYERS[name]: frame for name, frame in self.frames.items()}
        given[schema.SURVEY] = pd.DataFrame([self.run.as_row()])
        return {layer: given[layer] for layer in schema.LAYERS.values() if layer in given}


def write_survey(path: Path, layers: SurveyLayers, evidence: Iterable[EvidenceTile] = ()) -> None:
    required = {name: layers[name] for name, layer in schema.LAYERS.items() if not layer.is_optional}
    write_layers(path, layers.with_frames(**required).tables())
    with connect(path, write=True) as database:
        write_evidence(database, evidence)
        seal_survey(database, edited=[])


def rewrite_survey(
    file: Transaction, layers: SurveyLayers, edited: list[str] | None, own: Mapping[str, Mapping[str, str]]
) -> None:
    """`write_survey`, for a file that may be open in QGIS. Layers that are not given stay as they are.

    `edited` names the tables that hold someone's work, and `own` any columns to add, by layer.
    """
    for layer, table in layers.tables().items():
        if layer is schema.SURVEY:
            file.run(
                "UPDATE survey SET date = coalesce(:date, date), settings = :settings", layers.run.as_row()
            )
        else:
            file.replace(layer, table, own.get(layer.name))
    seal_survey(file.database, edited)


class Survey(LayerFile):
    """A survey's GeoPackage. Each layer of the schema is an attribute, read when first used."""

    KIND, MADE_BY = "survey", "`crackgis process` or `vectorize`"
    LAYERS, CRS_LAYER = schema.LAYERS, "footprint"

    def __init__(self, path: StrPath, *, date: datetime.date | None = None) -> None:
        """`date` stands in for the file's own."""
        super().__init__(path)
        with connect(self.path) as database:
            row = dict(database.execute("SELECT * FROM survey").fetchone())
        self.date_fault: str | None = None
        """What is wrong with the stored date, if anything. The survey then counts as undated."""
        try:
            date = date or as_date(row["date"])
        except CrackgisError:
            self.date_fault = Message(
                f"The date in {path}, {row['date']!r}, is not a date on which it can have been flown.",
                "Correct it with `crackgis update --date YYYY-MM-DD`.",
                code="no_date",
            )
        self.run = Run.from_row(row | {"date": date})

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
            return is_stale(database)

    def check_updated(self) -> None:
        """Refuse to hand on figures that the latest edits have made stale."""
        if self.needs_update():
            raise CrackgisError(
                f"{self.path} was edited, so its figures are stale.",
                "Run `crackgis update` on it.",
                code="needs_update",
            )

    def summary(self, *, just_written: bool = False) -> Summary:
        """`just_written` skips the search for later edits, which reads every branch."""
        summary = summarise(self.path, self.run, may_be_stale=not just_written)
        return replace(summary, notes=[*summary.notes, self.date_fault]) if self.date_fault else summary


def open_survey(path: StrPath) -> Survey:
    """Open a GeoPackage made by `process` or `vectorize`."""
    return Survey(path)
