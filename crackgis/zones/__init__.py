"""Routes, sections and sample units."""
