"""What is kept with the goal, so that the agent has its history after a restart."""

import msgspec
from attrs import frozen

from goalkit.core.usage import Usage
from goalkit.runtime.internal import InternalRuntime
from goalkit.runtime.sync import Runtime

_ATTACHMENT = "session"


@frozen
class AgentSession:
    """A conversation that `program` has saved. `counted` is what the goal has been charged for it so far."""

    program: str
    id: str
    counted: Usage = Usage()


def load_session(runtime: Runtime, program: str) -> AgentSession | None:
    """The goal's session, unless another program made it."""
    try:
        session = msgspec.json.decode(InternalRuntime(runtime).attachment(_ATTACHMENT) or "", type=AgentSession)
    except msgspec.DecodeError:
        return None
    return session if session.program == program else None


def save_session(runtime: Runtime, session: AgentSession) -> None:
    InternalRuntime(runtime).attach(_ATTACHMENT, msgspec.json.encode(session).decode())
