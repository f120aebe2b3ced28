"""The old home of `moment`."""

from goalkit.supervise.status import moment

__all__ = ["moment"]
