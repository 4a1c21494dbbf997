"""`update`: bring everything in a survey's file into line with an inspector's edits and decisions."""

import datetime
from dataclasses import replace
from typing import Unpack

import geopandas as gpd
import shapely

from crackgis.files import StrPath
from crackgis.files.seal import edited_tables
from crackgis.geometry import AffineApproximation
from crackgis.progress import Progress, silent
from crackgis.standards.thresholds import D6433, Standard
from crackgis.store import Survey, SurveyLayers
from crackgis.store import survey_schema as schema
from crackgis.store.geopackage import Layer
from crackgis.store.run import as_date
from crackgis.store.survey import rewrite_survey
from crackgis.store.transaction import FID, Transaction, transaction
from crackgis.store.versions import migrate_survey
from crackgis.updating.deriving import derive_layers
from crackgis.updating.edits import name_in_edits, read_segments
from crackgis.updating.own_fields import with_given_names, with_own_columns
from crackgis.updating.rebuilding import rebuild
from crackgis.updating.restoring import restore_layers
from crackgis.vectors.shapes import repaired
from crackgis.zones.layout import Layout, LayoutOptions

_STAGE = "Updating"
# Rows of these keep their own values all the way. The other layers are built afresh.
_CARRIED = ("branches", "edits", "defects", "footprint")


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
    with transaction(survey.path, schema.FOOTPRINT) as file:
        edited = edited_tables(file.database)
        run = replace(survey.run, settings=migrate_survey(file.database, survey.path))
        restore_layers(file, survey.footprint, _required_layers(file, survey, options))
        footprint, crs = shapely.force_2d(survey.footprint.union_all()), survey.footprint.crs
        approximation, gsd_mm = AffineApproximation(survey.projection), run.settings["working_gsd_mm"]
        layout = _stored_layout(file, survey).with_options(options, crs, footprint)
        progress(_STAGE, 0, 3)

        lines, edits = rebuild(file, read_segments(file, approximation), approximation, gsd_mm)
        progress(_STAGE, 1, 3)

        frames = {
            "branches": gpd.GeoDataFrame(lines, crs=crs),
            "footprint": gpd.GeoDataFrame(geometry=[footprint], crs=crs),
        }
        if file.has(schema.DEFECTS):
            frames["defects"] = gpd.GeoDataFrame(file.read(schema.DEFECTS), crs=crs)
        if len(edits) or file.has(schema.EDITS):
            frames["edits"] = edits
        layers = derive_layers(SurveyLayers(run, frames), layout)
        progress(_STAGE, 2, 3)

        if layout.sections is None and run.settings.get("sections") != "file":
            layers = layers.with_frames(sections=with_given_names(file, layers["sections"], approximation))
        own = {name_in_edits(name): kind for name, kind in file.own_columns(schema.BRANCHES).items()}
        rewrite_survey(file, _with_own_values(file, layers, approximation), edited, {"edits": own})
    progress(_STAGE, 3, 3)
    return Survey(path)


def _required_layers(file: Transaction, survey: Survey, options: LayoutOptions) -> list[Layer]:
    layers = [schema.BRANCHES, schema.CRACKS, schema.REVIEW]
    layers += [layer for layer in (schema.DEFECTS, schema.EDITS) if layer.is_in(file.database)]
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
    sections = sections[sections["section_id"] != schema.OUTSIDE].dropna(subset="geometry", ignore_index=True)
    sections = sections.set_geometry(repaired(sections.geometry.to_numpy()), crs=crs)
    return Layout(
        Standard(**settings["standard"]) if "standard" in settings else D6433,
        roads if len(roads) else None,
        sections if len(sections) and settings.get("sections") == "file" else None,
    )


def _with_own_values(
    file: Transaction, layers: SurveyLayers, approximation: AffineApproximation
) -> SurveyLayers:
    """The layers to write, with the user's columns. A branch's feature id is its `branch_id`."""
    own = {name_in_edits(name): name for name in file.own_columns(schema.BRANCHES)}
    branches = layers["branches"].rename(columns=own).set_index("branch_id", drop=False).rename_axis(FID)
    rebuilt = {
        name: with_own_columns(file, schema.LAYERS[name], table, approximation)
        for name, table in layers.frames.items()
        if name not in _CARRIED
    }
    return layers.with_frames(**rebuilt, branches=branches, footprint=None)
