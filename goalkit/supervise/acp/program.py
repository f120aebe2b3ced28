"""An ACP agent as a goal's program. Its process lasts from turn to turn, and each turn is one prompt."""

import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version

from goalkit.coding_agents.agent import SERVER_NAME, AcpDialect
from goalkit.coding_agents.events import Denied, Failed, SessionStarted, StreamEvent
from goalkit.coding_agents.reader import Json
from goalkit.coding_agents.table import acp_dialect
from goalkit.extras import needs
from goalkit.process.group import running_time
from goalkit.process.running import GRACE_SECONDS
from goalkit.secrets import secret_hider
from goalkit.supervise.acp.connection import AgentExitedError, Connection, RefusedError
from goalkit.supervise.acp.reader import AcpReader, model_in
from goalkit.supervise.environment import TURN_VARIABLE
from goalkit.supervise.preset.recorder import OVER_BUDGET, StreamRecorder
from goalkit.supervise.preset.report import RunReport
from goalkit.supervise.preset.session import AgentSession, work_in_session
from goalkit.supervise.program import Assignment, Finished, ProgramExit
from goalkit.supervise.prompt import coding_agent_guide, has_mcp_extra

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
        self._session_id = ""
        self._dialect = AcpDialect()
        self._model: str | None = None
        self._told: set[str] = set()
        self._is_announced = False

    def work(self, assignment: Assignment) -> ProgramExit:
        if not self._is_announced:
            self._announce(assignment)
        program = secret_hider()(shlex.join(self._command))
        return work_in_session(assignment, program, lambda session: self._run(assignment, session))

    def close(self) -> None:
        connection, self._connection, self._session_id = self._connection, None, ""
        if connection:
            connection.close()

    def _announce(self, assignment: Assignment) -> None:
        self._is_announced = True
        assignment.display.note("command", secret_hider()(shlex.join(self._command)))
        granted = f" and calls of these kinds: {', '.join(self._allowed)}" if self._allowed else " alone"
        hint = "" if self._allowed else " --acp-allow grants more."
        assignment.display.note("allows", f"When the agent asks, goalkit permits the goal's tools{granted}.{hint}")

    def _run(self, assignment: Assignment, session: AgentSession) -> tuple[ProgramExit, bool]:
        if session.id != self._session_id:
            self.close()
        report = RunReport(f"`{self._command[0]}`")
        recorder = StreamRecorder(assignment, session, AcpReader.prose_tools, self._told)
        deadline = running_time() + assignment.timeout_seconds

        def record(events: Iterable[StreamEvent]) -> None:
            for event in (batch := [*events]):
                report.note(event)
            recorder.record(batch)

        def poll() -> None:
            if assignment.should_stop():
                raise _GaveUpError("was stopped before it finished")
            if running_time() > deadline:
                raise _GaveUpError(f"timed out after {assignment.timeout_seconds:g} s")

        connection = self._connection = self._connection or self._start(assignment)
        try:
            self._session_id = self._session_id or self._open_session(connection, assignment, session.id, poll)
            record([SessionStarted(self._session_id)])
            self._prompt(connection, assignment, record, poll, lambda: recorder.is_over_budget)
            ended = report.failure("failed", "") if report.has_failed else Finished(secret_hider()(report.last_words))
        except (AgentExitedError, _GaveUpError) as error:
            self.close()
            ended = report.failure(str(error), connection.errors.text())
        except RefusedError as error:
            record([Failed(str(error), error.status)])
            ended = report.failure("failed", "")
            if not self._session_id:
                self.close()
        finally:
            recorder.close()
        return OVER_BUDGET if recorder.is_over_budget else ended, report.has_started

    def _start(self, assignment: Assignment) -> Connection:
        # The process outlasts this turn, so it must learn each turn's id from the launcher.
        environment = {name: value for name, value in assignment.environment.items() if name != TURN_VARIABLE}
        return Connection(self._command, assignment.folder, environment)

    def _open_session(
        self, connection: Connection, assignment: Assignment, saved_id: str, poll: Callable[[], None]
    ) -> str:
        """The id of the session: the saved one, or else a new one."""

        def note_model(message: Json) -> None:
            self._model = model_in(message) or self._model

        connection.on_message = note_model
        agent, folder = connection.agent, str(assignment.folder)
        client = schema.Implementation(name="goalkit", version=version("goalkit-runtime"))
        about = connection.wait(agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=client), poll)
        if about.protocol_version != acp.PROTOCOL_VERSION:
            raise RefusedError(
                f"it speaks version {about.protocol_version} of the protocol, not {acp.PROTOCOL_VERSION}."
            )
        self._dialect = acp_dialect(about.agent_info.name if about.agent_info else "")
        arguments = ["mcp", "--any-turn"]
        server = schema.McpServerStdio(name=SERVER_NAME, command=str(assignment.launcher), args=arguments, env=[])
        has_server = has_mcp_extra()
        if saved_id and about.agent_capabilities and about.agent_capabilities.load_session:
            with suppress(RefusedError):
                load = agent.load_session(cwd=folder, session_id=saved_id, mcp_servers=[server] if has_server else [])
                connection.wait(load, poll)
                return saved_id
        if saved_id:
            assignment.display.note("session", "The agent could not resume its session, so it starts anew.")
        request = agent.new_session(cwd=folder, mcp_servers=[server] if has_server else [])
        return connection.wait(request, poll).session_id

    def _prompt(
        self,
        connection: Connection,
        assignment: Assignment,
        record: Callable[[Iterable[StreamEvent]], None],
        poll: Callable[[], None],
        is_over_budget: Callable[[], bool],
    ) -> None:
        model = self._model and self._dialect.model_name(self._model)
        reader, session_id = AcpReader(model=model, dialect=self._dialect), self._session_id
        filler = self._dialect.gap_filler(assignment.environment, session_id)
        received: list[StreamEvent] = []
        cancelled_at: float | None = None

        def may_run(call_id: str) -> bool:
            kind = reader.kind_of(call_id)
            if not (is_allowed := kind in self._allowed or reader.calls_goal_tool(call_id)):
                received.append(Denied(call_id, f"a call of the kind {kind}, which `--acp-allow {kind}` would grant"))
            return is_allowed

        def record_received() -> None:
            events, received[:] = [*received], []
            record(filler.complete(events))

        def record_and_poll() -> None:
            nonlocal cancelled_at
            record_received()
            poll()
            if is_over_budget() and cancelled_at is None:
                cancelled_at = running_time()
                connection.cancel(session_id)
            if cancelled_at is not None and running_time() > cancelled_at + GRACE_SECONDS:
                raise _GaveUpError("did not stop when it was asked to")

        connection.on_message, connection.may_run = lambda message: received.extend(reader.read(message)), may_run
        guide = coding_agent_guide(assignment.launcher, assignment.turn.tools, has_server=has_mcp_extra())
        prompt = schema.TextContentBlock(type="text", text=assignment.prompt(guide))
        try:
            connection.wait(connection.agent.prompt(session_id=session_id, prompt=[prompt]), record_and_poll)
        except _GaveUpError:
            connection.cancel(session_id)
            raise
        finally:
            received.extend(reader.finish())
            record_received()
            record(filler.finish())
