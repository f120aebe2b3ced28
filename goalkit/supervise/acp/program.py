"""An ACP agent as a goal's program. Its process lasts from turn to turn, and each turn is one prompt."""

import shlex
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib.metadata import version

from goalkit.coding_agents.agent import SERVER_NAME, GapFiller
from goalkit.coding_agents.events import Denied, Failed, SessionStarted, StreamEvent
from goalkit.coding_agents.table import coding_agent
from goalkit.extras import needs
from goalkit.process.running import GRACE_SECONDS
from goalkit.supervise.acp.connection import AgentExitedError, Connection, RefusedError
from goalkit.supervise.acp.reader import AcpReader
from goalkit.supervise.environment import TURN_VARIABLE
from goalkit.supervise.preset.guide import has_mcp_extra, prompt_with_guide
from goalkit.supervise.preset.recorder import OVER_BUDGET, Recorder
from goalkit.supervise.preset.session import AgentSession, load_session
from goalkit.supervise.program import Assignment, Ending, Finished

with needs("acp"):
    import acp
    from acp import schema


class _GaveUpError(Exception):
    """goalkit stopped waiting for the agent. The message completes "The agent …"."""


class AcpProgram:
    """`allowed` holds the kinds of tool call to which goalkit says yes when the agent asks."""

    def __init__(self, command: Sequence[str], allowed: Collection[str]) -> None:
        self._command, self._allowed = command, allowed
        self._connection: Connection | None = None
        self._agent_name, self._session_id = "", ""
        self._warned: set[str] = set()
        self._is_announced = False

    def work(self, assignment: Assignment) -> Ending:
        if not self._is_announced:
            self._announce(assignment)
        program = shlex.join(self._command)
        session = load_session(assignment.runtime, program) or AgentSession(program, "")
        if session.id != self._session_id:  # the goal was replaced
            self.close()
        recorder = Recorder(assignment, f"`{self._command[0]}`", AcpReader.prose_tools, session, self._warned)
        deadline = time.monotonic() + assignment.timeout_seconds

        def poll() -> None:
            if assignment.should_stop():
                raise _GaveUpError("was stopped before it finished")
            if time.monotonic() > deadline:
                raise _GaveUpError(f"timed out after {assignment.timeout_seconds:g} s")

        is_new = self._connection is None
        connection = self._connection = self._connection or self._start(assignment)
        try:
            if is_new:
                self._open_session(connection, assignment, session.id, poll)
            recorder.record([SessionStarted(self._session_id)])
            self._prompt(connection, assignment, recorder, poll)
        except (AgentExitedError, _GaveUpError) as error:
            self.close()
            if not recorder.is_over_budget:
                return recorder.ending(str(error), connection.errors.text(), timed_out=isinstance(error, _GaveUpError))
        except RefusedError as error:
            recorder.record([Failed(str(error), error.status)])
            if not self._session_id:
                self.close()
        finally:
            recorder.close_calls()
        if recorder.is_over_budget:
            return OVER_BUDGET
        return recorder.ending("failed", "") if recorder.failure else Finished(recorder.last_words)

    def close(self) -> None:
        connection, self._connection, self._session_id = self._connection, None, ""
        if connection:
            connection.close()

    def _announce(self, assignment: Assignment) -> None:
        self._is_announced = True
        assignment.display.note("command", shlex.join(self._command))
        granted = f" and calls of these kinds: {', '.join(self._allowed)}" if self._allowed else " alone"
        hint = "" if self._allowed else " --acp-allow grants more."
        assignment.display.note("allows", f"When the agent asks, goalkit permits the goal's tools{granted}.{hint}")

    def _start(self, assignment: Assignment) -> Connection:
        # The process outlasts this turn, so it must learn each turn's id from the launcher.
        environment = {name: value for name, value in assignment.environment.items() if name != TURN_VARIABLE}
        return Connection(self._command, assignment.folder, environment)

    def _open_session(
        self, connection: Connection, assignment: Assignment, saved_id: str, poll: Callable[[], None]
    ) -> None:
        agent, folder = connection.agent, str(assignment.folder)
        client = schema.Implementation(name="goalkit", version=version("goalkit-runtime"))
        about = connection.wait(agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=client), poll)
        if about.protocol_version != acp.PROTOCOL_VERSION:
            raise RefusedError(
                f"it speaks version {about.protocol_version} of the protocol, not {acp.PROTOCOL_VERSION}."
            )
        self._agent_name = about.agent_info.name if about.agent_info else ""
        arguments = ["mcp", "--any-turn"]
        server = schema.McpServerStdio(name=SERVER_NAME, command=str(assignment.launcher), args=arguments, env=[])
        has_server = has_mcp_extra()
        if saved_id and about.agent_capabilities and about.agent_capabilities.load_session:
            with suppress(RefusedError):
                load = agent.load_session(cwd=folder, session_id=saved_id, mcp_servers=[server] if has_server else [])
                connection.wait(load, poll)
                self._session_id = saved_id
                return
        if saved_id:
            assignment.display.note("session", "The agent could not resume its session, so it starts anew.")
        request = agent.new_session(cwd=folder, mcp_servers=[server] if has_server else [])
        self._session_id = connection.wait(request, poll).session_id

    def _prompt(
        self, connection: Connection, assignment: Assignment, recorder: Recorder, poll: Callable[[], None]
    ) -> None:
        reader, session_id = AcpReader(agent=self._agent_name), self._session_id
        is_gemini = self._agent_name == "gemini-cli"
        supplement = coding_agent("gemini").gap_filler(assignment.environment, session_id) if is_gemini else GapFiller()
        received: list[StreamEvent] = []
        cancelled_at: float | None = None

        def may_run(call_id: str) -> bool:
            kind = reader.kind_of(call_id)
            if not (is_allowed := kind in self._allowed or reader.calls_goal_tool(call_id)):
                received.append(Denied(call_id, f"a call of the kind {kind}, which `--acp-allow {kind}` would grant"))
            return is_allowed

        def record() -> None:
            events, received[:] = [*received], []
            recorder.record(supplement.complete(events))

        def record_and_poll() -> None:
            nonlocal cancelled_at
            record()
            poll()
            if recorder.is_over_budget and cancelled_at is None:
                cancelled_at = time.monotonic()
                connection.cancel(session_id)
            if cancelled_at is not None and time.monotonic() > cancelled_at + GRACE_SECONDS:
                raise _GaveUpError("did not stop when it was asked to")

        connection.on_message, connection.may_run = lambda message: received.extend(reader.read(message)), may_run
        prompt = schema.TextContentBlock(type="text", text=prompt_with_guide(assignment, has_server=has_mcp_extra()))
        try:
            connection.wait(connection.agent.prompt(session_id=session_id, prompt=[prompt]), record_and_poll)
        except _GaveUpError:
            connection.cancel(session_id)
            raise
        finally:
            received.extend(reader.finish())
            record()
            recorder.record(supplement.finish())
