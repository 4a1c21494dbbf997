"""From centreline pixels to a crack graph."""

from crackgis.graph.tables import GraphTables, graph_tables

__all__ = ["GraphTables", "graph_tables"]
