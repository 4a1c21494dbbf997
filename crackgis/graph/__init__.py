"""From probability maps to a measured crack graph and a review queue."""

from crackgis.graph.building import centreline_pixels
from crackgis.graph.tables import GraphTables, graph_tables

__all__ = ["GraphTables", "centreline_pixels", "graph_tables"]
