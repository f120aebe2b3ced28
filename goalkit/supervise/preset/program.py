"""A known coding agent as a goal's program. Each turn is one run of it."""

import shlex
from collections.abc import Sequence

from goalkit.coding_agents.agent import CodingAgent
from goalkit.coding_agents.saved import is_session_id
from goalkit.secrets import secret_hider
from goalkit.supervise.preset.recorder import OVER_BUDGET, StreamRecorder
from goalkit.supervise.preset.report import RunReport
from goalkit.supervise.preset.running import UntrustedFolderError, run_agent
from goalkit.supervise.preset.session import AgentSession, work_in_session
from goalkit.supervise.program import Assignment, Failure, ProgramExit
from goalkit.supervise.prompt import coding_agent_guide, has_mcp_extra


class PresetProgram:
    """`start` is the user's own command, in place of the agent's default one."""

    def __init__(self, agent: CodingAgent, start: Sequence[str] | None = None) -> None:
        self.agent, self.start = agent, start
        self._has_server = agent.takes_server and has_mcp_extra()
        self._told: set[str] = set()
        self._is_announced = False

    def work(self, assignment: Assignment) -> ProgramExit:
        if not self._is_announced:
            self._announce(assignment)
        try:
            return work_in_session(assignment, self.agent.name, lambda session: self._run(assignment, session))
        except UntrustedFolderError as error:
            if not assignment.should_stop():
                assignment.runtime.pause(reason=str(error))  # another try would be refused in the same way
            return Failure(str(error))

    def close(self) -> None:
        """Nothing runs between turns."""

    def _announce(self, assignment: Assignment) -> None:
        self._is_announced, display = True, assignment.display
        display.note("command", secret_hider()(shlex.join(self._command(assignment, ""))))
        theirs = "The agent has the permissions that your command and settings give it, and the goal's tools."
        display.note("allows", theirs if self.start else self.agent.permissions)
        if self.agent.takes_server and not self._has_server:
            display.note("tools", "Without the mcp extra, the agent calls the goal's tools from its shell.")

    def _command(self, assignment: Assignment, session: str) -> list[str]:
        start = self.start or self.agent.default_command
        return self.agent.command(start, assignment.launcher if self._has_server else None, session)

    def _run(self, assignment: Assignment, session: AgentSession) -> tuple[ProgramExit, bool]:
        agent, report = self.agent, RunReport(self.agent.title)
        session_id = session.id if is_session_id(session.id) else ""
        prose_tools = agent.stream_reader.prose_tools
        recorder = StreamRecorder(assignment, session, prose_tools, self._told, reports_cost=agent.reports_cost)
        guide = coding_agent_guide(assignment.launcher, assignment.turn.tools, has_server=self._has_server)
        try:
            ended = run_agent(
                agent,
                self._command(assignment, session_id),
                assignment.prompt(guide),
                folder=assignment.folder,
                environment=assignment.environment,
                timeout_seconds=assignment.timeout_seconds,
                report=report,
                on_events=recorder.record,
                should_stop=lambda: assignment.should_stop() or recorder.is_over_budget,
                session=session_id,
                on_errors=assignment.display.output,
            )
        finally:
            recorder.close()
        return OVER_BUDGET if recorder.is_over_budget and not report.has_result else ended, report.has_started
