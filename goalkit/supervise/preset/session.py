"""Which of its saved conversations an agent resumes, so that it has its history across turns and restarts."""

from collections.abc import Callable

import msgspec
from attrs import evolve, frozen

from goalkit.core.usage import Usage
from goalkit.providers.errors import ErrorKind
from goalkit.runtime.attachments import attach, attachment
from goalkit.runtime.sync import Runtime
from goalkit.supervise.program import Assignment, Failure, ProgramExit

# A goal pauses at the third failure in a row, so that third try gets a new session.
_MOST_FAILURES = 2


@frozen
class AgentSession:
    """A conversation that `program` has saved. `counted` is what the goal has been charged for it so far.

    `failures` counts its latest turns that have failed in a row, for a cause other than the provider's.
    """

    program: str
    id: str = ""
    counted: Usage = Usage()
    failures: int = 0
    is_subscription: bool = False


def work_in_session(
    assignment: Assignment, program: str, run: Callable[[AgentSession], tuple[ProgramExit, bool]]
) -> ProgramExit:
    """Do the turn in the goal's session, or in a new one if that is of no use.

    `run` gives how the program ended, and whether it had opened the session.
    """
    session = _load(assignment.runtime)
    if not session or session.program != program or assignment.fresh_session:
        session = AgentSession(program)
    elif session.failures >= _MOST_FAILURES:
        assignment.display.note("session", "The agent's session keeps failing, so it starts anew.")
        session = AgentSession(program)
    ended, has_opened = run(session)
    is_lost = _error_of(ended) is ErrorKind.TOO_LONG or (_error_of(ended) is ErrorKind.OTHER and not has_opened)
    if session.id and is_lost and not assignment.should_stop():
        # If the session was not the cause, the new one does not open either, and the old one is kept.
        assignment.display.note("session", "The agent could not resume its session, so it starts anew.")
        ended, has_opened = run(AgentSession(program))
    if has_opened and (session := _load(assignment.runtime)):
        failures = session.failures + (_error_of(ended) is ErrorKind.OTHER) if _error_of(ended) else 0
        if failures != session.failures:
            save_session(assignment, evolve(session, failures=failures))
    return ended


def is_subscription(runtime: Runtime) -> bool:
    """Whether the goal's agent has said that it runs on a subscription. Its cost is then an API-equivalent price."""
    session = _load(runtime)
    return session is not None and session.is_subscription


def save_session(assignment: Assignment, session: AgentSession) -> None:
    if session.id and not assignment.turn.is_stale:  # a goal that has replaced this one must not get the session
        attach(assignment.runtime.store, assignment.runtime.key, "session", msgspec.json.encode(session).decode())


def _load(runtime: Runtime) -> AgentSession | None:
    try:
        return msgspec.json.decode(attachment(runtime.store, runtime.key, "session") or "", type=AgentSession)
    except msgspec.DecodeError:
        return None


def _error_of(ended: ProgramExit) -> ErrorKind | None:
    return ended.error.kind if isinstance(ended, Failure) else None
