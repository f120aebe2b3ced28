"""Importing what an extra provides."""

from collections.abc import Iterator
from contextlib import contextmanager

from goalkit.errors import GoalkitError


class MissingExtraError(GoalkitError, ImportError):
    """Hosts catch it as either of its bases."""

    code = "missing_extra"


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a failed import, of a package that is missing or too old, into a message that says what to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{error}. This needs goalkit's {extra} extra: in goalkit's source folder, run pip install \".[{extra}]\""
        ) from error
