"""Everything in a survey that follows from its branches and defects. `process` and `update` both end here."""

from crackgis.condition.assessment import assess
from crackgis.geometry import LocalProjection
from crackgis.graph import graph_tables
from crackgis.store import SurveyLayers
from crackgis.zones.layout import Layout


def derive_layers(layers: SurveyLayers, layout: Layout) -> SurveyLayers:
    """With cracks, nodes, patterns and sections. Branches that have ids keep them."""
    branches, footprint = layers["branches"], layers["footprint"]
    projection, gsd_mm = LocalProjection.around(footprint), layers.run.settings["working_gsd_mm"]
    graph = graph_tables(branches, footprint.geometry.iloc[0], projection, gsd_mm)
    if "branch_id" in branches:
        graph.branches["branch_id"] = branches["branch_id"].to_numpy()
    return assess(layers.with_frames(**graph._asdict()), layout)
