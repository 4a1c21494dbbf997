"""`trend`: surveys of one pavement in, a trend's GeoPackage out."""

import datetime
import itertools
import os
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import pandas as pd

from crackgis.change.detection.statuses import compare
from crackgis.change.detection.tables import change_rows, interval_row
from crackgis.change.epochs import Epoch, align
from crackgis.change.sections import section_rows
from crackgis.change.tracking.tables import branch_rows, history_rows, member_rows, survey_row, track_rows
from crackgis.change.tracking.tracker import Tracker
from crackgis.errors import CrackgisError
from crackgis.files import StrPath, replacing
from crackgis.files.seal import seal
from crackgis.geometry import LocalProjection
from crackgis.progress import Progress, silent
from crackgis.store import Survey
from crackgis.store import trend_schema as schema
from crackgis.store.geopackage import Layer, connect, write_layers
from crackgis.store.swatches import write_trend_swatches
from crackgis.store.trend import Trend

_STAGE = "Comparing surveys"


def trend(
    surveys: Sequence[StrPath | Survey], out: StrPath, *, overwrite: bool = False, progress: Progress = silent
) -> Trend:
    """Align two or more surveys of one pavement, given in any order, and record what changed between them."""
    dated = _in_order([surveys] if isinstance(surveys, str | os.PathLike) else surveys)
    with replacing(out, overwrite=overwrite, inputs=[path for _, path in dated]) as draft:
        frame = Survey(dated[0][1]).projection
        tables = _tables(dated, frame, progress)
        write_layers(draft, {layer: _georeferenced(layer, table, frame) for layer, table in tables.items()})
        with connect(draft, write=True) as database:
            write_trend_swatches(database, (Survey(path) for _, path in dated))
            seal(database, edited=[])
    progress(_STAGE, 1, 1)
    return Trend(out)


def _in_order(given: Sequence[StrPath | Survey]) -> list[tuple[datetime.date, StrPath]]:
    if len(given) < 2:
        raise CrackgisError("A trend needs two surveys or more. Give one file for each flight.")
    dated: list[tuple[datetime.date, StrPath]] = []
    for item in given:
        survey = Survey(item.path if isinstance(item, Survey) else item)
        if survey.date_fault:
            raise CrackgisError(survey.date_fault)
        if survey.run.date is None:
            raise CrackgisError(
                f"{survey.path} has no date.",
                f"Give it with `crackgis update {survey.path} --date YYYY-MM-DD`, "
                "or pass --date to `process`.",
                code="no_date",
            )
        survey.check_updated()
        dated.append((survey.run.date, survey.path))
    dated.sort()
    for (date, first), (next_date, second) in itertools.pairwise(dated):
        if date == next_date:
            raise CrackgisError(
                f"{first} and {second} are both dated {date}. Give one survey for each date.",
                "Correct a wrong one with `crackgis update --date`.",
                code="no_date",
            )
    return dated


def _tables(
    dated: list[tuple[datetime.date, StrPath]], frame: LocalProjection, progress: Progress
) -> dict[Layer, pd.DataFrame]:
    """Only two surveys are open at a time."""
    epochs = (Epoch.of_survey(Survey(path), date, frame) for date, path in dated)
    steps = 2 * len(dated) - 1
    progress(_STAGE, 0, 1)
    tracker, earlier = Tracker(), next(epochs)
    earlier_track = tracker.add(earlier)
    branches, surveys = [branch_rows(earlier, earlier_track)], [survey_row(earlier, None)]
    changes, sections = [], []
    intervals: list[dict[str, Any]] = []
    for number, epoch in enumerate(epochs):
        pair = align(earlier, epoch, tracker.known, earlier_is_aligned=surveys[-1]["aligned"])
        progress(_STAGE, (2 * number + 1) / steps, 1)
        statuses = compare(pair, tracker.older)
        first_new_track = len(tracker.survivor)
        track = tracker.add(pair.later)
        changes.append(change_rows(pair, statuses, (tracker.survivor[earlier_track], track), first_new_track))
        intervals.append(interval_row(pair, changes[-1]))
        sections.append(section_rows(pair, changes[-1], intervals[-1]["geometry"]))
        branches.append(branch_rows(pair.later, track))
        surveys.append(survey_row(pair.later, pair))
        earlier, earlier_track = pair.later, track
        progress(_STAGE, (2 * number + 2) / steps, 1)

    all_branches, all_changes = (pd.concat(parts, ignore_index=True) for parts in (branches, changes))
    history, totals = history_rows(all_branches), pd.DataFrame(intervals)
    return {
        schema.CHANGES: all_changes,
        schema.TRACKS: track_rows(all_branches, history, all_changes, totals, tracker.merged_into),
        schema.HISTORY: history,
        schema.MEMBERS: member_rows(all_branches),
        schema.INTERVALS: totals,
        schema.SECTIONS: pd.concat(sections, ignore_index=True),
        schema.SURVEYS: pd.DataFrame(surveys),
    }


def _georeferenced(layer: Layer, table: pd.DataFrame, frame: LocalProjection) -> pd.DataFrame:
    if layer.geometry_type is None:
        return table
    return gpd.GeoDataFrame(
        table, geometry=frame.unproject(table["geometry"].to_numpy(object)), crs=frame.crs
    )
