"""Comparing the graphs of two centrelines. sknw traces both, so that no score rests on our own tracer."""

from importlib.util import find_spec
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

JUNCTION_TOLERANCE_PX = 8.0
"""Twice a centreline's: where two lines meet at a slant, a small shift of either moves the junction far."""


class GraphMatch(NamedTuple):
    matched_junctions: int = 0
    junctions: int = 0
    true_junctions: int = 0
    branches: int = 0
    true_branches: int = 0
    loops: int = 0
    true_loops: int = 0


def match_graphs(predicted: np.ndarray, true: np.ndarray, labelled: np.ndarray) -> GraphMatch:
    """Junctions are paired one to one. Without sknw, nothing is counted."""
    if not find_spec("sknw"):
        return GraphMatch()
    graphs = [_graph(line & labelled) for line in (predicted, true)]
    ours, theirs = map(_junctions, graphs)
    pairs = maximum_bipartite_matching(csr_array(cdist(ours, theirs) <= JUNCTION_TOLERANCE_PX))
    counts = [count(graph) for count in (nx.number_of_edges, _loop_count) for graph in graphs]
    return GraphMatch(int(np.sum(pairs >= 0)), len(ours), len(theirs), *counts)


def _graph(line: np.ndarray) -> nx.MultiGraph:
    import sknw

    return sknw.build_sknw(line, multi=True) if line.any() else nx.MultiGraph()


def _junctions(graph: nx.MultiGraph) -> np.ndarray:
    return np.reshape([graph.nodes[node]["o"] for node, degree in graph.degree if degree > 2], (-1, 2))


def _loop_count(graph: nx.MultiGraph) -> int:
    return graph.number_of_edges() - len(graph) + nx.number_connected_components(graph)
