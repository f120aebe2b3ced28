"""The name under which the hooks read a goal's warnings."""

from goalkit.supervise.status import warnings_of as kept_warnings

__all__ = ["kept_warnings"]
