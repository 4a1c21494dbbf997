"""From an exception to the one line that the user sees."""

import click

from crackgis.errors import CrackgisError, Message


def message_for(error: Exception) -> Message | None:
    """None for a fault of the program's own, which deserves its traceback."""
    if _lacks_a_dll(error):
        return Message(
            "Windows could not load a library that crackgis needs. Install the Microsoft Visual C++ "
            "Redistributable from https://aka.ms/vs/17/release/vc_redist.x64.exe and try again.",
            code="needs_runtime",
        )
    if isinstance(error, CrackgisError):
        return error.message
    if isinstance(error, click.UsageError):
        parameter = getattr(error, "param", None)
        name = max(parameter.opts, key=len) if parameter else getattr(error, "option_name", "")
        option = name.lstrip("-") if name.startswith("-") else None
        message = Message(error.format_message(), "See --help.", code="usage", option=option)
        message.cause = error.message or message.cause  # without "Invalid value for '--option':"
        return message
    return None


def _lacks_a_dll(error: BaseException | None) -> bool:
    """CPython gives this error no number, and these words are its own, in any language of Windows."""
    while error and not (isinstance(error, ImportError) and "DLL load failed" in str(error)):
        error = error.__cause__
    return error is not None
