"""An inspector's decisions and edits, as labels of where there is a crack and where there is none."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackgis.errors import CrackgisError
from crackgis.geometry import Shapes
from crackgis.store import Survey
from crackgis.updating.segments import shapes_of
from crackgis.vectors.shapes import repaired


class InspectorLabels(NamedTuple):
    """Polygons and lines, in the survey's CRS."""

    confirmed: Shapes
    """Accepted review areas, and drawn lines."""
    dismissed: Shapes
    """Rejected review areas, and deleted lines."""


def inspector_labels(survey: Survey) -> InspectorLabels:
    """Lines count once `update` has seen them."""
    accepted, rejected = map(shapes_of, decided_areas(survey.review))
    edits = survey["edits"]
    drawn = edits[(edits["origin"] == "drawn") & (edits["state"] == "kept")]
    deleted = edits[edits["state"] == "deleted"]
    return InspectorLabels(np.append(accepted, shapes_of(drawn)), np.append(rejected, shapes_of(deleted)))


def decided_areas(review: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The accepted rows and the rejected rows, however the status was capitalised, with valid polygons."""
    status = review["status"].astype("string").str.strip().str.lower().fillna("")
    for place in review[~status.isin(["", "open", "accepted", "rejected"])].itertuples():
        number = place.review_id
        name = "A review place that you added" if pd.isna(number) else f"Review place {number:.0f}"
        raise CrackgisError(f"{name} has the status {place.status!r}. Set it to open, accepted or rejected.")
    has_area = shapely.area(shapely.envelope(shapes_of(review))) > 0
    review = review.assign(geometry=repaired(shapes_of(review)))
    return review[has_area & (status == "accepted")], review[has_area & (status == "rejected")]
