"""Text from bytes that do not say how they are encoded."""

import locale
import sys

import charset_normalizer

from crackgis.errors import CrackgisError

# Excel and Notepad save in Windows' own code page. A few names are too little text to tell code pages apart.
_CODE_PAGE = locale.getencoding() if sys.platform == "win32" else "cp1252"


def decoded(data: bytes, name: object) -> str:
    """`name` is the file's, for the message."""
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", _CODE_PAGE]).best()
    if match is None:
        raise CrackgisError(f"The text in {name} is not in a known encoding. Save it as UTF-8.")
    return str(match)
