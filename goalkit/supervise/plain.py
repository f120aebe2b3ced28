"""Any command as an agent. goalkit knows only what it prints and how it exits."""

import re
import time
from collections.abc import Sequence

from attrs import frozen

from goalkit.core.text import UTF8
from goalkit.process.running import run_process
from goalkit.secrets import secret_hider
from goalkit.supervise.preset.usage_limits import reset_time
from goalkit.supervise.program import Assignment, Crashed, Ending, Finished, TimedOut, UsageLimit
from goalkit.supervise.prompt import deliver, without_echo

_FAILURE_TAIL_BYTES = 2_000
_SEARCHED_CHARS = 16_000


@frozen
class PlainProgram:
    """A match of `limit_pattern` near the end of the output means a usage limit, whatever the exit code."""

    command: Sequence[str]
    limit_pattern: re.Pattern[str] | None = None

    def work(self, assignment: Assignment) -> Ending:
        command, stdin_text = deliver(self.command, assignment.prompt)
        outcome = run_process(
            command,
            output_bytes=assignment.limits.record_bytes,
            timeout_seconds=assignment.timeout_seconds,
            stdin_text=stdin_text,
            cwd=assignment.folder,
            env=assignment.environment,
            should_stop=assignment.should_stop,
            on_output=assignment.display.output,
        )
        words = secret_hider(assignment.environment)(without_echo(outcome.output, assignment.prompt))
        assignment.turn.record_assistant(words)
        if limit := self._usage_limit(words[-_SEARCHED_CHARS:]):
            return limit
        if outcome.passed:
            return Finished(words)
        tail = UTF8.tail(words, _FAILURE_TAIL_BYTES).strip()
        reason = f"`{self.command[0]}` {outcome.ending}" + (f": {tail}" if tail else ".")
        return TimedOut(reason) if outcome.exit_code is None else Crashed(reason)

    def _usage_limit(self, words: str) -> UsageLimit | None:
        found = self.limit_pattern and self.limit_pattern.search(words)
        if not found:
            return None
        message = UTF8.head(words[words.rfind("\n", 0, found.start()) + 1 :], _FAILURE_TAIL_BYTES).strip()
        return UsageLimit(message, resets_at=reset_time(message, time.time()))

    def close(self) -> None:
        """Nothing runs between turns."""
