"""How the plugin's work ends early."""


class PluginError(Exception):
    """A plain message for the user, with the output that led to it for the log."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class Cancelled(Exception):
    """The user stopped the work."""
