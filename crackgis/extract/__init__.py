"""From a tile's maps to something small, and from all tiles to a layer."""
