"""Where the plugin's own files are."""

import configparser
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Windows cannot delete what is still open, and that must not hide how the work ended."""
    folder = tempfile.mkdtemp(prefix="crackgis-")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_writable(folder: Path) -> bool:
    """Found by trying, because `os.access` ignores Windows's ACLs."""
    probe = folder / f".crackgis-{uuid.uuid4().hex[:8]}"
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True


def write_whole(path: Path, text: str) -> None:
    """A reader never sees part of the text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def unused(path: Path) -> Path:
    """`path`, with a number added if that name is taken."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.stem}_{number}{path.suffix}")
    return candidate
