"""Any command as an agent. goalkit knows only what it prints and how it exits."""

import re
from collections.abc import Sequence

from attrs import frozen

from goalkit.core.text import UTF8
from goalkit.core.usage import Usage
from goalkit.process.running import run_process
from goalkit.providers.errors import ErrorKind, ProviderError, read_error
from goalkit.secrets import secret_hider
from goalkit.supervise.program import Assignment, Failure, Finished, ProgramExit
from goalkit.supervise.prompt import deliver, plain_guide, without_echo

_FAILURE_TAIL_BYTES = 2_000
_SEARCHED_CHARS = 16_000
_ERROR_LINES = 10


@frozen
class PlainProgram:
    """A match of `limit_pattern` near the end of the output means a usage limit, whatever the exit code."""

    command: Sequence[str]
    limit_pattern: re.Pattern[str] | None = None

    def work(self, assignment: Assignment) -> ProgramExit:
        prompt = assignment.prompt(plain_guide(assignment.launcher, assignment.turn.tools))
        command, stdin_text = deliver(self.command, prompt)
        outcome = run_process(
            command,
            output_bytes=assignment.limits.record_bytes,
            timeout_seconds=assignment.timeout_seconds,
            stdin_text=stdin_text,
            cwd=assignment.folder,
            env=assignment.environment,
            should_stop=assignment.should_stop,
            on_output=assignment.display.output,
            redact=secret_hider(),
        )
        words = without_echo(outcome.output, secret_hider()(prompt))
        assignment.turn.record_assistant(words)
        if (goal := assignment.runtime.goal) and goal.budget.usd is not None:
            assignment.turn.spend(Usage(unpriced_tokens=1))  # the cost is unknown, which is not the same as free
        if limit := self._usage_limit(words[-_SEARCHED_CHARS:]):
            return limit
        if outcome.passed:
            return Finished(words)
        tail = UTF8.tail(words, _FAILURE_TAIL_BYTES).strip()
        reason = f"`{self.command[0]}` {outcome.ending}" + (f": {tail}" if tail else ".")
        return Failure(reason) if outcome.exit_code is None else Failure(reason, read_error(_error_in(tail)))

    def _usage_limit(self, words: str) -> Failure | None:
        found = self.limit_pattern and self.limit_pattern.search(words)
        if not found:
            return None
        message = UTF8.head(words[words.rfind("\n", 0, found.start()) + 1 :], _FAILURE_TAIL_BYTES).strip()
        return Failure(message, ProviderError(ErrorKind.LIMIT, read_error(message, status=429).retry_after))

    def close(self) -> None:
        """Nothing runs between turns."""


def _error_in(output: str) -> str:
    """The last lines that report an error, or else the very last. The others are the agent's words about its work."""
    lines = output.splitlines()[-_ERROR_LINES:]
    return "\n".join([line for line in lines if re.search(r"(?i)error\b", line)] or lines[-1:])
