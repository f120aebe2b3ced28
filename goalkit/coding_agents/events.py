"""What a line of a coding agent's output can tell, besides the observations that become evidence."""

from typing import TypeAlias

from attrs import frozen

from goalkit.core.observations import Observation
from goalkit.core.usage import Usage


@frozen
class SessionStarted:
    """The program has opened or resumed the conversation with this id."""

    id: str


@frozen
class SubagentStarted:
    """A sub-agent has started, and saves its own conversation under this id."""

    id: str


@frozen
class Injected:
    """Text that has the user's role, but that the program wrote."""

    text: str


@frozen
class Spent:
    """Tokens that no earlier `Spent` has reported."""

    usage: Usage


@frozen
class TotalSpent:
    """All the tokens so far, of this run or of the whole session. They include those that `Spent` reported.

    `covers_session` is None if that differs between the program's versions.
    """

    usage: Usage
    covers_session: bool | None = False


@frozen
class TotalCost:
    """The program's own figure for the cost so far, in US dollars. `covers_session` is as in `TotalSpent`."""

    usd: float
    covers_session: bool | None = False


@frozen
class Billing:
    """How the agent's use is paid for: by the API key that `key_source` names, or else by a subscription."""

    key_source: str | None = None


@frozen
class RunEnded:
    """The program has given its result. It should exit now, or once its background tasks have ended."""

    answer: str = ""
    has_background_tasks: bool = False


@frozen
class Failed:
    """The program gave up. `status` is the provider's HTTP status, if the program tells it."""

    message: str
    status: int | None = None


@frozen
class Retrying:
    """A request has failed, and the program may try again."""

    message: str
    status: int | None = None


@frozen
class LimitReached:
    """The provider refuses requests until `resets_at`, in seconds since the epoch."""

    resets_at: float


@frozen
class Denied:
    """The program did not let the agent make this call."""

    call_id: str
    tool: str


@frozen
class Skipped:
    """Something that holds no evidence; or, if it is not `known`, something that the reader cannot read."""

    kind: str
    known: bool = True


StreamEvent: TypeAlias = (
    Observation
    | SessionStarted
    | SubagentStarted
    | Injected
    | Spent
    | TotalSpent
    | TotalCost
    | Billing
    | RunEnded
    | Failed
    | Retrying
    | LimitReached
    | Denied
    | Skipped
)
