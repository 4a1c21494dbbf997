"""Trained models and the runtimes that run them. Importing this package does not import torch."""

from crackgis.models.model import Model, load_model
from crackgis.models.prediction import Maps, Predictor
from crackgis.models.runtimes import start_predictor
from crackgis.models.spec import ModelSpec

__all__ = ["Maps", "Model", "ModelSpec", "Predictor", "load_model", "start_predictor"]
