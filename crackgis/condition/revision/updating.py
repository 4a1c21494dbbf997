"""`update`: bring everything in a survey's file into line with an inspector's edits and decisions."""

import datetime
from typing import Unpack

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.condition.assessment import assess
from crackgis.condition.layout import Layout, LayoutOptions
from crackgis.condition.plane import Plane
from crackgis.condition.revision.intake import carried_as, read_stretches
from crackgis.condition.revision.rebuilding import rebuild
from crackgis.condition.revision.stretches import shapes_of
from crackgis.condition.revision.transaction import Transaction, transaction
from crackgis.condition.standards import D6433, Standard
from crackgis.errors import CrackgisError
from crackgis.graph import graph_tables
from crackgis.outputs import StrPath
from crackgis.progress import Progress, silent
from crackgis.seal import break_seal, objection, seal
from crackgis.survey import Survey, SurveyLayers, schema
from crackgis.survey.geopackage import Layer
from crackgis.survey.pending import mark_applied
from crackgis.survey.run import as_date

_STAGE = "Updating"


def update(
    path: StrPath,
    *,
    date: datetime.date | str | None = None,
    progress: Progress = silent,
    **options: Unpack[LayoutOptions],
) -> Survey:
    """Rebuild topology, measures, patterns and sections in place. Options not given stay as they were."""
    if unknown := options.keys() - LayoutOptions.__annotations__.keys():
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
    survey = Survey(path, date=as_date(date))
    run = survey.run
    footprint, crs, plane = survey.footprint.union_all(), survey.footprint.crs, Plane(survey.ground)
    with transaction(survey.path) as file:
        edited = objection(file.database)
        _check_layers(file, survey, footprint)
        layout = _stored_layout(file, survey).with_options(options, crs, footprint)
        progress(_STAGE, 0, 3)
        own = {carried_as(name): kind for name, kind in file.own_columns(schema.BRANCHES).items()}
        stretches = read_stretches(file, list(own), plane)
        lines, edits = rebuild(file, stretches, list(own), plane, run.settings["working_gsd_mm"])
        progress(_STAGE, 1, 3)

        graph = graph_tables(
            gpd.GeoDataFrame(lines, crs=crs), footprint, plane.ground, run.settings["working_gsd_mm"]
        )
        graph.branches["branch_id"] = lines["branch_id"]
        nothing = gpd.GeoDataFrame(geometry=[], crs=crs)
        observed = gpd.GeoDataFrame(geometry=[footprint], crs=crs)
        layers = assess(SurveyLayers(run, *graph, nothing, nothing, nothing, observed), layout)
        progress(_STAGE, 2, 3)

        _write(file, layers, edits, own)
        mark_applied(file.database)
        if edited:
            break_seal(file.database, edited)
        else:
            seal(file.database)
    progress(_STAGE, 3, 3)
    return Survey(path)


def _check_layers(file: Transaction, survey: Survey, footprint: shapely.Geometry) -> None:
    if footprint.is_empty:
        raise CrackgisError(f"The footprint of {survey.path} was deleted. Restore it from a copy.")
    for layer in (schema.BRANCHES, schema.CRACKS, schema.REVIEW):
        if file.crs_id(layer) != file.crs_id(schema.FOOTPRINT):
            raise CrackgisError(
                f"The {layer.name} layer of {survey.path} is missing, or is not in the footprint's CRS. "
                "Put it back as it was."
            )


def _stored_layout(file: Transaction, survey: Survey) -> Layout:
    settings, crs = survey.run.settings, survey.footprint.crs
    roads = gpd.GeoDataFrame(file.read(schema.ROADS), crs=crs).explode(ignore_index=True)
    roads = roads.fillna({"from_m": 0, "route": "road"})
    sections = gpd.GeoDataFrame(file.read(schema.SECTIONS), crs=crs)
    sections = sections[(sections["section_id"] != schema.OUTSIDE) & sections.geometry.notna()].reset_index(
        drop=True
    )
    sections.geometry = sections.make_valid(method="structure", keep_collapsed=False)
    return Layout(
        Standard(**settings["standard"]) if "standard" in settings else D6433,
        roads if len(roads) else None,
        sections if len(sections) and settings.get("sections") == "file" else None,
    )


def _write(file: Transaction, layers: SurveyLayers, edits: pd.DataFrame, own: dict[str, str]) -> None:
    crs_id = file.crs_id(schema.FOOTPRINT)
    branches = layers.branches.rename(
        columns={carried_as(name): name for name in file.own_columns(schema.BRANCHES)}
    )
    file.replace(schema.BRANCHES, branches.set_index("branch_id", drop=False), crs_id)
    derived = {
        schema.CRACKS: layers.cracks,
        schema.NODES: layers.nodes,
        schema.PATTERNS: layers.patterns,
        schema.SECTIONS: layers.sections,
    }
    for layer, table in derived.items():
        file.replace(layer, _from_one(_with_own_columns(file, layer, table)), crs_id)
    if layers.roads is not None:
        file.replace(schema.ROADS, _from_one(layers.roads), crs_id)
    if layers.portions is not None:
        file.replace(schema.PORTIONS, _from_one(layers.portions), crs_id)
    if len(edits) or file.has(schema.EDITS):
        file.replace(schema.EDITS, _from_one(edits), crs_id, own)
    file.database.execute(
        "UPDATE survey SET date = coalesce(:date, date), settings = :settings", layers.run.as_row()
    )


def _from_one(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(np.arange(len(table)) + 1)


def _with_own_columns(file: Transaction, layer: Layer, table: gpd.GeoDataFrame) -> pd.DataFrame:
    """A user's columns pass to each new row from the old row of its id, or the one that it overlaps most."""
    if not (own := list(file.own_columns(layer))):
        return table
    old = file.read(layer).dropna(subset=own, how="all")
    if layer is schema.SECTIONS:
        return table.join(old.drop_duplicates("section_id").set_index("section_id")[own], on="section_id")
    shapes, old_shapes = table.geometry.to_numpy(), shapely.make_valid(shapes_of(old))
    row, source = shapely.STRtree(old_shapes).query(shapes, predicate="intersects")
    shared = shapely.intersection(shapes[row], old_shapes[source])
    order = np.argsort(
        -(shapely.area(shared) if layer is schema.PATTERNS else shapely.length(shared)), kind="stable"
    )
    inherited = old[own].iloc[source[order]].set_axis(table.index[row[order]])
    return table.join(inherited[~inherited.index.duplicated()])
