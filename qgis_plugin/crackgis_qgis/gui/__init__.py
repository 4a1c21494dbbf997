"""The panel, one module a tab."""
