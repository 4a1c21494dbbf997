"""Text from bytes that do not say how they are encoded."""

import locale
import sys

from crackgis.errors import CrackgisError

# Excel and Notepad save in Windows' own code page. A few names are too little text to tell code pages apart.
_CODE_PAGE = locale.getencoding() if sys.platform == "win32" else "cp1252"


def decoded(data: bytes, name: object) -> str:
    """`name` is the file's, for the message."""
    import chardet  # slow to load, and most runs read no text

    encodings = ["utf-8", "utf-8-sig", "utf-16", _CODE_PAGE]
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=encodings, no_match_encoding=_CODE_PAGE
    )
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise CrackgisError(f"The text in {name} is not in a known encoding. Save it as UTF-8.") from error
