"""A verifier that needs no model: a command's exit code decides."""

import os
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import evolve

from goalkit.core.proposal import ProposalStatus
from goalkit.core.text import clip
from goalkit.core.verification import Verdict, VerifierError
from goalkit.errors import InputError
from goalkit.intake.redaction import redact_before_cut
from goalkit.process.running import ProcessResult, run_process
from goalkit.secrets import secret_hider, without_secrets
from goalkit.verifiers.check_output import CAPTURED_BYTES, shorten_output
from goalkit.verifiers.request import VerificationRequest

# With the command's name, a report stays under the size at which a stored reason is cut again.
_REPORT_OUTPUT_BYTES = 6_000
_REPORT_COMMAND_BYTES = 500


class CommandVerifier:
    """Accepts `complete` only if `command`, an argument list run with no shell, exits 0.

    A failure or a timeout is a reject that carries the output. A command that cannot be started is no
    verdict. No command can judge a blocker, so one is let through, with a note that no one judged it.
    The verdict has no findings, so it speaks for every criterion in the request. `env`, if given, is the
    command's whole environment. By default it gets this process's, without the variables that hold a secret.
    """

    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        timeout_seconds: float | None = 600,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        if timeout_seconds is not None and not timeout_seconds > 0:
            raise InputError(f"timeout_seconds must be more than 0, or None, not {timeout_seconds!r}.")
        self._command = _argument_list(command)
        self._timeout_seconds = timeout_seconds
        self._cwd = cwd
        self._env = None if env is None else dict(env)

    def __repr__(self) -> str:
        return f"CommandVerifier({self._command!r})"

    def __call__(self, request: VerificationRequest) -> Verdict:
        return judge(self, request, should_stop=lambda: False)

    async def _call_async(self, request: VerificationRequest) -> Verdict:
        """The same verdict, off the event loop. Cancelling it ends the command's processes."""
        # Imported here, because asyncio is slow to import and sync hosts have no use for it.
        import asyncio

        from goalkit.drivers.aio import in_own_thread

        cancelled = threading.Event()
        judging = asyncio.ensure_future(in_own_thread(partial(judge, self, should_stop=cancelled.is_set), request))
        try:
            return await asyncio.shield(judging)
        except asyncio.CancelledError:
            cancelled.set()
            # Whoever cancelled may start other work in that folder next, so the command must be gone.
            await asyncio.gather(judging, return_exceptions=True)
            raise


def judge(verifier: CommandVerifier, request: VerificationRequest, *, should_stop: Callable[[], bool]) -> Verdict:
    """The verifier's verdict; or a reject, if `should_stop` says that it is no longer wanted."""
    if request.proposal.status is not ProposalStatus.COMPLETE:
        return Verdict(True, f"{request.proposal.reason} (This is the agent's word: no one judged it.)")

    try:
        outcome = run_process(
            verifier._command,
            output_bytes=CAPTURED_BYTES,
            timeout_seconds=verifier._timeout_seconds,
            cwd=verifier._cwd,
            env=without_secrets(os.environ) if verifier._env is None else verifier._env,
            should_stop=should_stop,
        )
    except OSError as error:
        raise VerifierError(f"The check {_quoted(verifier._command)} could not be started: {error}") from error
    # The report cuts the output, so the secrets go first, also those that only the command was given.
    hide = secret_hider({**os.environ, **(verifier._env or {})})
    outcome = evolve(outcome, output=redact_before_cut(hide(outcome.output)))
    return Verdict(outcome.passed, report([*map(hide, verifier._command)], outcome))


def report(command: Sequence[str], outcome: ProcessResult) -> str:
    """How a check went, for the user and for the agent's next prompt."""
    if outcome.passed:
        return f"The check {_quoted(command)} passed."
    output = shorten_output(outcome.output, _REPORT_OUTPUT_BYTES).rstrip()
    said = f"Its output:\n{output}" if output else "It printed nothing."
    return f"The check {_quoted(command)} {outcome.ending}. {said}"


def _quoted(command: Sequence[str]) -> str:
    return f"`{clip(shlex.join(command), _REPORT_COMMAND_BYTES)}`"


def _argument_list(command: Sequence[str | os.PathLike[str]]) -> list[str]:
    refusal = InputError(f'command must be a list of arguments, such as ["pytest", "-q"], not {command!r}.')
    try:
        arguments = [] if isinstance(command, str) else [os.fsdecode(argument) for argument in command]
    except TypeError as error:
        raise refusal from error
    if not arguments or any("\0" in argument for argument in arguments):
        raise refusal
    return arguments
