"""Everything that needs no widget."""
