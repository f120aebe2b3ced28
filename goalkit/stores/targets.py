"""Telling the names of stores apart. Any name but a path may hold a password, so none is quoted whole."""

import re

from goalkit.errors import StoreError
from goalkit.secrets import hide_passwords

MEMORY = ":memory:"

# Taken for a path, each of these would become a file with a password in its name.
_MEANT_FOR_A_SERVER = r"""(?ix)
      ://
    | ^\s* postgres(ql)? (\+\w+)? (:|//)                 # mistyped, or squeezed by pathlib
    | ^[^/\\]{2,} : .* @                                 # user:password@host
    | (^|[\s;]) (host|hostaddr|dbname|password) \s* =    # a connection string of keywords
"""
# libpq splits a URL at the first @ or /. If that one is in the password, the rest of the password becomes a
# host, a port or a database, which errors and logs do name.
_UNAMBIGUOUS_URL = r"\w+://([^@/?]*@)?[^@/]*(/[^@?]*(\?.*)?)?"
_STRAY_TEXT = r"\s|&[^=&]+(&|$)"  # what may be the rest of a password


def is_path(name: str) -> bool:
    return name not in ("", MEMORY) and not re.search(_MEANT_FOR_A_SERVER, name)


def names_postgres(name: str) -> bool:
    return name.startswith(("postgresql://", "postgres://"))


def is_unambiguous(url: str) -> bool:
    return bool(re.fullmatch(_UNAMBIGUOUS_URL, url))


def shown(name: str) -> str:
    """A store's name with stars for its password. A name in which that could be anywhere is not shown at all."""
    if name == MEMORY or is_path(name):
        return name
    is_readable = names_postgres(name) and is_unambiguous(name) and not re.search(_STRAY_TEXT, name)
    return hide_passwords(name) if is_readable else "***"


def malformed(advice: str) -> StoreError:
    message = f"The store's name is malformed, and is not shown because it may hold a password. {advice}"
    return StoreError(message, code="invalid_store")
