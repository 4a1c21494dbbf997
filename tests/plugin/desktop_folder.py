"""The folder that desktop/launch.py starts QGIS in."""

import sys
from pathlib import Path

from qgis_plugin.build import build

DESKTOP = Path(__file__).parent / "desktop"


def prepare(folder):
    """Add the plugin's zip and this environment's engine. Returns the folder for a script's input files."""
    build(folder)
    (folder / "bin").mkdir()
    (folder / "bin" / "crackgis").symlink_to(Path(sys.executable).with_name("crackgis"))
    (folder / "data").mkdir()
    return folder / "data"
