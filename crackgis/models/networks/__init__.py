"""The architectures, in PyTorch."""

import torch

from crackgis.models.model import GRAPH_KEY, PROBE_KEY, QUANTISED_GRAPH_KEY, Model, unusable
from crackgis.models.networks.base import Network
from crackgis.models.networks.fast import Fast
from crackgis.models.networks.geofm import GeoFM
from crackgis.models.networks.pctc import Pctc
from crackgis.models.spec import ModelSpec

_NETWORKS = {"fast": Fast, "geofm": GeoFM, "pctc": Pctc}


def build_network(spec: ModelSpec, *, pretrained: bool) -> Network:
    """An untrained network. `pretrained` starts its convolutional encoder from ImageNet weights."""
    network = _NETWORKS[spec.arch](spec.outputs, pretrained=pretrained, **spec.options)
    return network.to(memory_format=torch.channels_last)


def load_network(model: Model) -> Network:
    others = (GRAPH_KEY, QUANTISED_GRAPH_KEY, PROBE_KEY)
    state = {name: torch.tensor(array) for name, array in model.tensors().items() if name not in others}
    network = build_network(model.spec, pretrained=False)
    try:
        network.load_trained_state(state)
    except RuntimeError as error:
        raise unusable(model.path, "its tensors do not fit its architecture") from error
    return network.eval()
