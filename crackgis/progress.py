"""How long work tells its caller how far it has got."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with a stage's name, the work done and the work in all."""


def silent(stage: str, done: float, total: float) -> None:
    """The `Progress` that reports nothing."""
