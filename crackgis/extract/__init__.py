"""Extractors, which turn a model's maps into a survey's layers. `extractor.py` has their interface."""
