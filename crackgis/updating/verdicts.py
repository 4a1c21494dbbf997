"""What an inspector has said about the ground."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackgis.errors import CrackgisError
from crackgis.geometry import Shapes
from crackgis.store import Survey
from crackgis.store import survey_schema as schema
from crackgis.store.geopackage import read_layer, table_names


class Verdicts(NamedTuple):
    """Polygons and lines, in the survey's CRS."""

    confirmed: Shapes
    """There is a crack here: accepted places, and drawn lines."""
    dismissed: Shapes
    """There is none: rejected places, and deleted lines."""


def verdicts(survey: Survey) -> Verdicts:
    """Lines count once `update` has seen them."""
    confirmed, dismissed = (
        decided(survey.review, status).geometry.to_numpy() for status in ("accepted", "rejected")
    )
    if schema.EDITS.name not in table_names(survey.path):
        return Verdicts(confirmed, dismissed)
    edits = read_layer(survey.path, schema.EDITS.name)
    drawn = edits.geometry[(edits["origin"] == "drawn") & (edits["state"] == "kept")]
    deleted = edits.geometry[edits["state"] == "deleted"]
    return Verdicts(np.append(confirmed, drawn.to_numpy()), np.append(dismissed, deleted.to_numpy()))


def decided(review: pd.DataFrame, status: str) -> pd.DataFrame:
    """The review's rows with this status, however it was capitalised, and with valid polygons."""
    typed = review["status"].astype("string").str.strip().str.lower().fillna("")
    if len(mistyped := review[~typed.isin(["", "open", "accepted", "rejected"])]):
        place = mistyped.iloc[0]
        name = (
            "A review place that you added"
            if pd.isna(place.review_id)
            else f"Review place {place.review_id:.0f}"
        )
        raise CrackgisError(f"{name} has the status {place.status!r}. Set it to open, accepted or rejected.")
    rows = review[
        (typed == status) & (shapely.area(shapely.envelope(review["geometry"].to_numpy())) > 0)
    ].copy()
    rows["geometry"] = shapely.make_valid(
        rows["geometry"].to_numpy(), method="structure", keep_collapsed=False
    )
    return rows
