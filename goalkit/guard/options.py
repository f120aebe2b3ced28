"""What the user asks of the guard."""

from collections.abc import Sequence
from enum import StrEnum

from attrs import frozen


class GuardMode(StrEnum):
    """What happens to a finish at which a guarded file differs. The modes are listed from the mildest."""

    WARN = "warn"
    REVIEW = "review"
    REJECT = "reject"


@frozen(kw_only=True)
class GuardOptions:
    """`mode` is None unless the user named one. `globs` are relative to the working folder."""

    mode: GuardMode | None = None
    default_mode: GuardMode = GuardMode.REVIEW
    globs: Sequence[str] = ()

    def mode_after(self, kept: GuardMode | None) -> GuardMode:
        """The mode for a goal that has had `kept` so far. A restart that names none never loosens it."""
        if self.mode is not None:
            return self.mode
        return max(kept or self.default_mode, self.default_mode, key=list(GuardMode).index)
