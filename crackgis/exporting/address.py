"""A database's address, and the part of it that is safe to show."""

import re
from dataclasses import dataclass, field
from typing import Any

from crackgis.errors import CrackgisError

_ADDRESS = re.compile(r"PG:|[a-z][\w+.:-]+:/|.*\b(password|dbname)\s*=", re.IGNORECASE)
_POSTGRES_URL = re.compile(r"(?:postgres(?:ql)?|postgis)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_ADVICE = (
    "Write it as postgresql://USER@HOST:PORT/DATABASE, and put the password in PGPASSWORD or ~/.pgpass, "
    "or percent-encode it."
)


@dataclass(frozen=True)
class Address:
    parameters: dict[str, Any] = field(repr=False)
    """libpq's, with any password."""

    def __str__(self) -> str:
        user, host, port, name = (self.parameters.get(key, "") for key in ("user", "host", "port", "dbname"))
        return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"


def is_address(text: str) -> bool:
    """Whether this may hold a password, and so must never be quoted as a file's name is."""
    return bool(_ADDRESS.match(text))


def parse_address(text: str) -> Address:
    """From a URL, or from GDAL's `PG:dbname=...`."""
    import psycopg

    unreadable = CrackgisError(f"The destination is not a PostgreSQL address. {_ADVICE}")
    if url := _POSTGRES_URL.fullmatch(text):
        # libpq would take part of such a password for the host or the port, and quote it in its errors.
        if re.search(r"[@/?].*@", url[1], re.DOTALL):
            raise unreadable
        text = f"postgresql://{url[1]}"
    try:
        parameters = psycopg.conninfo.conninfo_to_dict(re.sub("^PG:", "", text, flags=re.IGNORECASE))
    except (psycopg.Error, UnicodeError):
        raise unreadable from None  # libpq's own message quotes the address.
    # A wrong separator leaves the password inside another part.
    shown = [str(value) for key, value in parameters.items() if "password" not in key]
    if any("password=" in value.lower() for value in shown) or not re.fullmatch(
        r"[\d,]*", str(parameters.get("port", ""))
    ):
        raise unreadable
    return Address(parameters)
