"""Safe writing: a file appears whole or not at all, and never replaces anyone's work."""

from crackgis.files.outputs import check_output, replacing
from crackgis.files.paths import StrPath, is_database, vector_path

__all__ = ["StrPath", "check_output", "is_database", "replacing", "vector_path"]
