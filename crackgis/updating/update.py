"""`update`: bring everything in a survey's file into line with an inspector's edits and decisions."""

import datetime
from dataclasses import replace
from typing import Unpack

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.condition.assessment import assess
from crackgis.files import StrPath
from crackgis.files.seal import break_seal, objection, seal
from crackgis.geometry import AffineApproximation
from crackgis.graph import graph_tables
from crackgis.progress import Progress, silent
from crackgis.standards.thresholds import D6433, Standard
from crackgis.store import Survey, SurveyLayers
from crackgis.store import survey_schema as schema
from crackgis.store.geopackage import Layer
from crackgis.store.locations import without_paths
from crackgis.store.pending import mark_applied
from crackgis.store.run import as_date
from crackgis.updating.inheriting import with_given_names, with_own_columns
from crackgis.updating.intake import carried_as, read_stretches
from crackgis.updating.rebuilding import rebuild
from crackgis.updating.restoring import restore_layers
from crackgis.updating.transaction import Transaction, transaction
from crackgis.zones.layout import Layout, LayoutOptions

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
    run = replace(survey.run, settings=without_paths(survey.run.settings, survey.path))
    footprint, crs, approximation = (
        shapely.force_2d(survey.footprint.union_all()),
        survey.footprint.crs,
        AffineApproximation(survey.projection),
    )
    with transaction(survey.path) as file:
        edited = objection(file.database)
        restore_layers(file, survey.footprint, _required_layers(survey, options))
        layout = _stored_layout(file, survey).with_options(options, crs, footprint)
        progress(_STAGE, 0, 3)
        own = {carried_as(name): kind for name, kind in file.own_columns(schema.BRANCHES).items()}
        stretches = read_stretches(file, list(own), approximation)
        lines, edits = rebuild(file, stretches, list(own), approximation, run.settings["working_gsd_mm"])
        progress(_STAGE, 1, 3)

        graph = graph_tables(
            gpd.GeoDataFrame(lines, crs=crs),
            footprint,
            approximation.projection,
            run.settings["working_gsd_mm"],
        )
        graph.branches["branch_id"] = lines["branch_id"]
        observed = gpd.GeoDataFrame(geometry=[footprint], crs=crs)
        defects = gpd.GeoDataFrame(file.read(schema.DEFECTS), crs=crs) if file.has(schema.DEFECTS) else None
        layers = SurveyLayers(run, graph._asdict()).with_frames(footprint=observed, defects=defects)
        layers = assess(layers, layout)
        progress(_STAGE, 2, 3)

        if layout.sections is None and survey.run.settings.get("sections") != "file":
            layers = layers.with_frames(sections=with_given_names(file, layers["sections"], approximation))
        _write(file, layers, edits, own, approximation)
        mark_applied(file.database)
        if edited:
            break_seal(file.database, edited)
        else:
            seal(file.database)
    progress(_STAGE, 3, 3)
    return Survey(path)


def _required_layers(survey: Survey, options: LayoutOptions) -> list[Layer]:
    layers = [schema.BRANCHES, schema.CRACKS, schema.REVIEW]
    source = survey.run.settings.get("sections")
    if source == "file" and not options.get("sections"):
        layers.append(schema.SECTIONS)
    if source == "roads" and not options.get("roads"):
        layers.append(schema.ROADS)
    return layers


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


def _write(
    file: Transaction,
    layers: SurveyLayers,
    edits: pd.DataFrame,
    own: dict[str, str],
    approximation: AffineApproximation,
) -> None:
    crs_id = file.crs_id(schema.FOOTPRINT)
    branches = layers["branches"].rename(
        columns={carried_as(name): name for name in file.own_columns(schema.BRANCHES)}
    )
    file.replace(schema.BRANCHES, branches.set_index("branch_id", drop=False), crs_id)
    for layer, table in layers.tables().items():
        if layer is schema.DEFECTS:
            file.replace(layer, _from_one(table), crs_id)
        elif layer not in (schema.BRANCHES, schema.FOOTPRINT, schema.SURVEY):
            file.replace(layer, _from_one(with_own_columns(file, layer, table, approximation)), crs_id)
    if len(edits) or file.has(schema.EDITS):
        file.replace(schema.EDITS, _from_one(edits), crs_id, own)
    file.database.execute("PRAGMA secure_delete = ON")  # or format 1's paths would stay in free pages
    file.database.execute(
        "UPDATE survey SET date = coalesce(:date, date), settings = :settings", layers.run.as_row()
    )


def _from_one(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(np.arange(len(table)) + 1)
