"""Telling the names of stores apart. Any name but a path may hold a password, so none is quoted whole."""

import re

from goalkit.errors import StoreError

MEMORY = ":memory:"

# Taken for a path, each of these would become a file with a password in its name.
_MEANT_FOR_A_SERVER = r"""(?ix)
      ://
    | ^\s* postgres(ql)? (\+\w+)? (:|//)                 # mistyped, or squeezed by pathlib
    | ^[^/\\]{2,} : .* @                                 # user:password@host
    | (^|[\s;]) (host|hostaddr|dbname|password) \s* =    # a connection string of keywords
"""


def is_path(name: str) -> bool:
    return name not in ("", MEMORY) and not re.search(_MEANT_FOR_A_SERVER, name)


def names_postgres(name: str) -> bool:
    return name.startswith(("postgresql://", "postgres://"))


def shown(name: str) -> str:
    """A store's name with stars for whatever could be a password, even in a URL that is malformed."""
    if not names_postgres(name):
        return name if name == MEMORY or is_path(name) else "***"
    name = re.sub(r"(?is)(password=).*", r"\1***", name)
    return re.sub(r"(?s)^(\w+://[^:]*:).*@", r"\1***@", name)


def malformed(advice: str) -> StoreError:
    message = f"The store's name is malformed, and is not shown because it may hold a password. {advice}"
    return StoreError(message, code="invalid_store")
