"""Reading a PostgreSQL URL, so that its password goes to the server and nowhere else."""

import os
import re
from contextlib import suppress
from typing import Any

import psycopg
from attrs import field, frozen
from psycopg.conninfo import conninfo_to_dict

from goalkit.errors import StoreError
from goalkit.stores.targets import is_unambiguous, malformed

_PORTS = re.compile(r"[0-9,]*")
# goalkit's own setting, which libpq would refuse.
_NO_PREPARE = re.compile(r"(?<=[?&])prepare=off(&|$)")

# Left to the system, a server that vanishes without closing its sockets is noticed after two hours.
_DEFAULTS = {
    "fallback_application_name": "goalkit",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_CONNECT_SECONDS = 10


@frozen
class Address:
    """`name` may be shown. `arguments`, which are for `psycopg.connect`, may not."""

    name: str
    arguments: dict[str, Any] = field(repr=False)

    def with_arguments(self, **arguments: object) -> "Address":
        return Address(self.name, self.arguments | arguments)

    def failure(self, cause: object, *, code: str | None = None) -> StoreError:
        """Raise it outside any `except`: psycopg's errors carry the connection's settings, password included."""
        return StoreError(f"The store {self.name} failed: {' '.join(str(cause).split())}", code=code)


def address_of(url: str) -> Address:
    url, unprepared = _NO_PREPARE.subn("", url)
    given = _parsed(url)
    if given is None:
        raise malformed(
            "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with names that libpq knows, and "
            "percent-encode any @ / ? & = % or space inside a part: @ is %40."
        )
    place = ":".join(given[part] for part in ("host", "port") if part in given)
    timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)}
    arguments = _DEFAULTS | timeout | given | {"client_encoding": "UTF8", "autocommit": True}
    if unprepared:
        arguments["prepare_threshold"] = None
    return Address(f"postgresql://{place}/{given.get('dbname', '')}", arguments)


def _parsed(url: str) -> dict[str, str] | None:
    with suppress(psycopg.Error, UnicodeError):  # these quote the URL
        given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        astray = any("password=" in value.lower() for name, value in given.items() if "password" not in name)
        if is_unambiguous(url) and _PORTS.fullmatch(given.get("port", "")) and not astray:
            return given
    return None
