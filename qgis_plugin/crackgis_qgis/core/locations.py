"""Where the plugin's own files are."""

import configparser
from pathlib import Path

from qgis.core import QgsApplication

PLUGIN = Path(__file__).resolve().parents[1]
ICON = str(PLUGIN / "icon.svg")
ENGINE_SOURCE = PLUGIN / "engine"


def plugin_version() -> str:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(PLUGIN / "metadata.txt", encoding="utf-8")
    return metadata["general"]["version"]


def in_profile(name: str) -> Path:
    """A place in the QGIS profile that outlives an upgrade of the plugin."""
    return Path(QgsApplication.qgisSettingsDirPath()).resolve() / "crackgis" / name


def unused(path: Path) -> Path:
    """`path`, with a number added if that name is taken."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.stem}_{number}{path.suffix}")
    return candidate
