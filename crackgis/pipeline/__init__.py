"""Tiles of a raster through the model to a survey, in parallel and resumably."""
