"""One of the four known coding agents as a goal's program. Each turn is one run of it."""

import shlex
from collections.abc import Iterable, Sequence

from goalkit.coding_agents.agent import CodingAgent
from goalkit.coding_agents.events import StreamEvent
from goalkit.coding_agents.saved import is_session_id
from goalkit.process.running import Outcome, run_process
from goalkit.supervise.preset.guide import has_mcp_extra, prompt_with_guide
from goalkit.supervise.preset.output import ErrorTail, StreamLines
from goalkit.supervise.preset.recorder import OVER_BUDGET, Recorder
from goalkit.supervise.preset.session import AgentSession, load_session
from goalkit.supervise.program import Assignment, Crashed, Ending, Finished

_SHOWN_OUTPUT_BYTES = 400


class PresetProgram:
    """`start` is the user's own command, in place of the preset's."""

    def __init__(self, preset: CodingAgent, start: Sequence[str] | None = None) -> None:
        self._preset, self._start = preset, start
        self._has_server = preset.takes_server and has_mcp_extra()
        self._reader = preset.stream_reader
        self._warned: set[str] = set()
        self._is_announced = False

    def work(self, assignment: Assignment) -> Ending:
        if not self._is_announced:
            self._announce(assignment)
        session = load_session(assignment.runtime, self._preset.name)
        if session and is_session_id(session.id):
            ending, has_started = self._run(assignment, session)
            if has_started or not isinstance(ending, Crashed) or assignment.should_stop():
                return ending
            # If this was not for a lost session, the new one fails too, and the old one is kept.
            assignment.display.note("session", f"{self._preset.title} could not resume its session, so it starts anew.")
        return self._run(assignment, AgentSession(self._preset.name, ""))[0]

    def close(self) -> None:
        """Nothing runs between turns."""

    def _announce(self, assignment: Assignment) -> None:
        self._is_announced, display = True, assignment.display
        display.note("command", shlex.join(self._command(assignment, None)))
        theirs = "The agent has the permissions that your command and settings give it, and the goal's tools."
        display.note("allows", theirs if self._start else self._preset.permissions)
        if self._preset.takes_server and not self._has_server:
            display.note("tools", "Without the mcp extra, the agent calls the goal's tools from its shell.")

    def _command(self, assignment: Assignment, session: str | None) -> list[str]:
        start = self._start or self._preset.default_command
        return self._preset.command(start, assignment.launcher if self._has_server else None, session)

    def _run(self, assignment: Assignment, session: AgentSession) -> tuple[Ending, bool]:
        """How one run ended, and whether it got as far as opening its session."""
        preset = self._preset
        recorder = Recorder(assignment, preset.title, self._reader.prose_tools, session, self._warned)
        lines, errors = StreamLines(self._reader()), ErrorTail()
        supplement = preset.gap_filler(assignment.environment, session.id)

        def record(events: Iterable[StreamEvent]) -> None:
            recorder.record(supplement.complete(events))

        def should_stop() -> bool:
            record(())
            return assignment.should_stop() or recorder.is_over_budget

        def on_errors(chunk: bytes) -> None:
            errors.add(chunk)
            assignment.display.output(chunk)

        try:
            outcome = run_process(
                self._command(assignment, session.id),
                output_bytes=_SHOWN_OUTPUT_BYTES,
                timeout_seconds=assignment.timeout_seconds,
                stdin_text=prompt_with_guide(assignment, has_server=self._has_server),
                cwd=assignment.folder,
                env=assignment.environment,
                should_stop=should_stop,
                on_output=lambda chunk: record(lines.read(chunk)),
                on_errors=on_errors,
            )
        finally:
            record(lines.finish())
            recorder.record(supplement.finish())
            recorder.close_calls()
        if not recorder.has_started and (step := preset.trust_step(errors.text())) and not assignment.should_stop():
            assignment.runtime.pause(reason=step)  # another try would be refused in the same way
        return self._ending(outcome, recorder, errors.text()), recorder.has_started

    def _ending(self, outcome: Outcome, recorder: Recorder, error_output: str) -> Ending:
        if outcome.exit_code is None and recorder.is_over_budget:
            return OVER_BUDGET
        if outcome.passed and not recorder.has_started:
            printed = " ".join(outcome.output.split()) or "nothing"
            return Crashed(f"The command did not print the event stream of {self._preset.title}, but: {printed}")
        if outcome.passed and not recorder.failure:
            return Finished(recorder.last_words)
        return recorder.ending(outcome.ending, error_output, timed_out=outcome.exit_code is None)
