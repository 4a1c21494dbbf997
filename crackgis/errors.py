"""The one exception that callers need to catch."""


class CrackgisError(Exception):
    """Something the user can put right. The message is one line that names the cause and the fix."""
