"""What a host can catch. A model's mistake is never one of these: it gets a refusal."""


class GoalkitError(Exception):
    """Any error of goalkit's own. `code` is stable; the message is for people."""

    code: str = "error"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class TransitionError(GoalkitError):
    """The command is not allowed in the goal's present state."""

    code = "not_allowed"


class ConflictError(GoalkitError):
    """Someone else got there first: a turn is open, or the goal is not the version expected."""

    code = "conflict"


class StaleTurnError(GoalkitError):
    """The turn was finished, taken over, or voided by a command."""

    code = "stale_turn"


class StoreError(GoalkitError):
    """The store could not be opened, read or written."""

    code = "store_failed"


class InputError(GoalkitError, ValueError):
    """A host passed something malformed. Hosts catch it as either of its bases."""

    code = "invalid_input"


def shown(value: object) -> str:
    """A bad value, as a message can quote it. Python refuses to print a very large whole number."""
    return "a huge number" if isinstance(value, int) and value.bit_length() > 64 else repr(value)[:100]
