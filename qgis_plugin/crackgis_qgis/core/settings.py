"""What the plugin remembers between runs of QGIS."""

from typing import TypeVar

from qgis.core import QgsSettings

Value = TypeVar("Value", str, float, bool, list)


def recall(key: str, default: Value) -> Value:
    return QgsSettings().value(f"crackgis/{key}", default, type=type(default))


def remember(key: str, value: object) -> None:
    QgsSettings().setValue(f"crackgis/{key}", value)
