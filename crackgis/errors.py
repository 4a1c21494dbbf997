"""The one exception that callers need to catch, and the messages that errors, warnings and notes share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Message(str):
    """Text for a person, with the parts that a program needs to reword it (docs/json.md).

    `fix` is advice in the command line's terms, which the plugin replaces with its own. `option` is the
    option at fault, without its leading dashes.
    """

    cause: str
    code: str
    option: str | None

    def __new__(cls, cause: str, fix: str = "", *, code: str = "other", option: str | None = None) -> Self:
        message = super().__new__(cls, f"{cause} {fix}" if fix else cause)
        message.cause, message.code, message.option = cause, code, option
        return message

    @classmethod
    def of(cls, text: str) -> "Message":
        return text if isinstance(text, Message) else cls(text)

    def as_dict(self) -> dict[str, Any]:
        return {"code": self.code, "option": self.option, "message": str(self), "cause": self.cause}


class CrackgisError(Exception):
    """Something the user can put right. The message is one line that names the cause and the fix."""

    def __init__(self, cause: str, fix: str = "", *, code: str = "other", option: str | None = None) -> None:
        self.message = cause if isinstance(cause, Message) else Message(cause, fix, code=code, option=option)
        self.code, self.option = self.message.code, self.message.option
        super().__init__(str(self.message))


@contextmanager
def at_fault(option: str) -> Iterator[None]:
    """Blame this option for any error inside that does not name one itself."""
    try:
        yield
    except CrackgisError as error:
        error.option = error.message.option = error.option or option
        raise
