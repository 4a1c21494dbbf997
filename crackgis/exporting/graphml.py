"""GraphML: a survey's crack graph, or the lineage of a trend's cracks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import jinja2
import pandas as pd

from crackgis.exporting.tables import Tables, as_wkt, for_xml

_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}

# Streamed, because networkx's writer needs 2 GB for 100,000 branches.
_DOCUMENT = """\
<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="crs" for="graph" attr.name="crs" attr.type="string"/>
{% for kind, fields in keys.items() %}{% for name, type in fields.items() %}
<key id="{{ kind[0] }}{{ loop.index0 }}" for="{{ kind }}" attr.name="{{ name }}" attr.type="{{ type }}"/>
{% endfor %}{% endfor %}
<graph edgedefault="{{ direction }}">
<data key="crs">{{ crs }}</data>
{% for id, values in nodes %}
<node id="{{ id }}">{% for key, value in values %}<data key="n{{ key }}">{{ value }}</data>{% endfor %}</node>
{% endfor %}
{% for (id, source, target), values in edges %}
<edge id="{{ id }}" source="{{ source }}" target="{{ target }}">
{%- for key, value in values %}<data key="e{{ key }}">{{ value }}</data>{% endfor %}</edge>
{% endfor %}
</graph>
</graphml>
"""


# Nodes indexed by id, and edges indexed by id, source and target.
_Graph = tuple[pd.DataFrame, pd.DataFrame]


def write_graphml(path: Path, tables: Tables) -> None:
    placed, other = tables.frames.values()
    is_survey = "branches" in tables.frames
    nodes, edges = _crack_graph(placed, other) if is_survey else _lineage(placed, other)
    jinja2.Template(_DOCUMENT, autoescape=True, trim_blocks=True).stream(
        keys={"node": _types(nodes), "edge": _types(edges)},
        direction="undirected" if is_survey else "directed",
        crs=placed.crs.to_string(),
        nodes=_items(nodes),
        edges=_items(edges),
    ).dump(str(path), "utf-8")


def _crack_graph(nodes: gpd.GeoDataFrame, branches: gpd.GeoDataFrame) -> _Graph:
    nodes = nodes.assign(x=nodes.geometry.x, y=nodes.geometry.y).drop(columns="geometry")
    edges = branches.assign(wkt=as_wkt(branches)).drop(columns="geometry")
    ids = ["branch_id", "from_node", "to_node"]
    return nodes.set_index("node_id", drop=False), edges.set_index(ids, drop=False)


def _lineage(tracks: pd.DataFrame, history: pd.DataFrame) -> _Graph:
    """A node for each track at each date, joined to what it was at the next."""
    states = history.sort_values("date", kind="stable")
    states = states.set_index(states["track_id"].astype(str) + "@" + states["date"])
    ids = states.assign(id=states.index).groupby("track_id")["id"]
    steps = ids.shift(-1).dropna()
    edges = [(source, target, "continues") for source, target in steps.items()]
    dates = states.groupby("track_id")["date"].agg(list)
    for track, into in tracks.dropna(subset="merged_into")[["track_id", "merged_into"]].to_numpy().tolist():
        last = dates[track][-1]
        following = next((date for date in dates[into] if date > last), dates[into][-1])
        edges.append((f"{track}@{last}", f"{into}@{following}", "merges"))
    table = pd.DataFrame(edges, columns=["source", "target", "relation"])
    return states, table.set_index(["source", "target"], append=True)


def _types(table: pd.DataFrame) -> dict[str, str]:
    return {name: _TYPES.get(dtype.kind, "string") for name, dtype in table.dtypes.items()}


def _items(table: pd.DataFrame) -> Iterator[tuple[Any, list[tuple[int, Any]]]]:
    """Each row's index, and its values by column number. GraphML has no null, so one is left out."""
    flags = {name: table[name].map({True: "true", False: "false"}) for name in table.select_dtypes("bool")}
    rows = for_xml(table.assign(**flags)).to_numpy(object, na_value=None)
    for index, row in zip(table.index, rows, strict=True):
        yield index, [(key, value) for key, value in enumerate(row) if value is not None]
