"""One run of a coding agent, as a worker or as a judge: from the bytes that it prints to events, and to its exit."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from goalkit.coding_agents.agent import CodingAgent
from goalkit.coding_agents.events import Skipped, StreamEvent
from goalkit.coding_agents.reader import Reader
from goalkit.coding_agents.saved import events_in
from goalkit.process.running import HeadAndTail, run_process
from goalkit.secrets import secret_hider
from goalkit.supervise.preset.report import RunReport, one_line
from goalkit.supervise.program import Failure, Finished, ProgramExit

LONGEST_LINE_BYTES = 64 * 2**20
_SHOWN_OUTPUT_BYTES = 400
_ERROR_BYTES = 16_000
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
# Start-up notices, and the frames of a stack trace.
_NO_CAUSE = re.compile(r"\s*(?:warning\b|ripgrep |yolo mode|approval mode|reading prompt|at .*:\d+:\d+\)?$)", re.I)


def run_agent(
    agent: CodingAgent,
    command: Sequence[str],
    prompt: str,
    *,
    folder: Path,
    environment: Mapping[str, str],
    timeout_seconds: float,
    report: RunReport,
    on_events: Callable[[Sequence[StreamEvent]], object],
    should_stop: Callable[[], bool],
    session: str = "",
    on_errors: Callable[[bytes], object] = lambda chunk: None,
) -> ProgramExit:
    """Run `command`, which resumes `session` if there is one. `report` gets each event before `on_events` does."""
    lines, errors, filler = _StreamLines(agent.stream_reader()), ErrorOutput(), agent.gap_filler(environment, session)

    def pass_on(events: Iterable[StreamEvent]) -> None:
        if batch := [*events]:
            for event in batch:
                report.note(event)
            on_events(batch)

    def poll() -> bool:
        pass_on(filler.complete(()))
        return should_stop() or report.is_late_to_exit

    def read_errors(chunk: bytes) -> None:
        errors.add(chunk)
        on_errors(chunk)

    try:
        outcome = run_process(
            command,
            output_bytes=_SHOWN_OUTPUT_BYTES,
            timeout_seconds=timeout_seconds,
            stdin_text=agent.literal(prompt),
            cwd=folder,
            env=environment,
            should_stop=poll,
            on_output=lambda chunk: pass_on(filler.complete(lines.read(chunk))),
            on_errors=read_errors,
            redact=secret_hider(),
        )
    finally:
        pass_on(filler.complete(lines.finish()))
        pass_on(filler.finish())
    if not report.has_started and (step := agent.trust_step(errors.text())):
        raise UntrustedFolderError(step)
    if outcome.passed and not report.has_started:
        printed = one_line(outcome.output) or "nothing"
        return Failure(f"The command did not print the event stream of {agent.title}, but: {printed}")
    if (outcome.passed or (outcome.exit_code is None and report.has_result)) and not report.has_failed:
        return Finished(secret_hider()(report.last_words))
    return report.failure(outcome.ending, errors.text())


class UntrustedFolderError(Exception):
    """The program refuses to work in this folder. The message says what the user can do."""


class ErrorOutput(HeadAndTail):
    """Standard error, which has the cause if a program fails before its stream starts."""

    def __init__(self) -> None:
        super().__init__(_ERROR_BYTES, secret_hider())

    def text(self) -> str:
        lines = _COLOUR.sub("", super().text()[-_ERROR_BYTES // 2 :]).splitlines()
        return "\n".join(line for line in lines if not _NO_CAUSE.match(line)).strip()


class _StreamLines:
    """Cuts standard output into lines for a reader."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._line, self._is_too_long = reader, bytearray(), False

    def read(self, chunk: bytes) -> Iterator[StreamEvent]:
        *ends, start = chunk.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            if self._is_too_long:
                self._is_too_long = False
                yield Skipped(f"line longer than {LONGEST_LINE_BYTES >> 20} MiB", known=False)
            else:
                yield from events_in(bytes(line), self._reader)
        self._line += start
        if len(self._line) > LONGEST_LINE_BYTES:
            self._line, self._is_too_long = bytearray(), True

    def finish(self) -> Iterator[StreamEvent]:
        if self._line.rstrip().endswith(b"}"):  # anything else was cut off when the program ended
            yield from self.read(b"\n")
        yield from self._reader.finish()
