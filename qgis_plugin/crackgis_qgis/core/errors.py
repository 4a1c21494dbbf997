"""The engine's messages, and how the plugin's work ends early."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Message:
    """An error, a warning or a note. The engine's docs/json.md defines the fields."""

    text: str
    cause: str = ""
    code: str = "other"
    option: str | None = None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Message:
        return cls(fields["message"], fields["cause"], fields["code"], fields["option"])

    def reworded(self, advice: Mapping[str, str], labels: Mapping[str, str]) -> str:
        """With the `advice` for its code, or the label of its option, in place of command-line advice."""
        if self.code in advice:
            return f"{self.cause} {advice[self.code]}".rstrip()
        if self.option and self.option in labels:
            verb = "Set" if self.code == "missing" else "Check"
            return f"{self.cause.rstrip('.')}. {verb} “{labels[self.option]}”."
        return self.text


class PluginError(Exception):
    """A plain message for the user, with the output that led to it for the log."""

    def __init__(self, message: str | Message, details: str = "") -> None:
        self.message = message if isinstance(message, Message) else Message(message, message)
        self.details = details
        super().__init__(self.message.text)


class Cancelled(Exception):
    """The user stopped the work."""
