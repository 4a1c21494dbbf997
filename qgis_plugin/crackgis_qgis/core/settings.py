"""What the plugin remembers between runs of QGIS. As JSON, because QSettings loses a value's type."""

import json
from typing import Any

from qgis.core import QgsSettings


def recall(key: str, default: object) -> Any:
    return json.loads(QgsSettings().value(f"crackgis/{key}", json.dumps(default)))


def remember(key: str, value: object) -> None:
    QgsSettings().setValue(f"crackgis/{key}", json.dumps(value))
