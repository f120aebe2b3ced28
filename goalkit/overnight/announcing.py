"""Telling the user's own program that a goal has stopped."""

import json
import os
from contextlib import suppress

from goalkit.errors import GoalkitError
from goalkit.process.running import run_process
from goalkit.runtime.sync import Runtime
from goalkit.secrets import secret_hider
from goalkit.supervise.environment import KEY_VARIABLE
from goalkit.supervise.status import status_json

PATIENCE_SECONDS = 30
_OUTPUT_BYTES = 500


def announce(command: list[str], runtime: Runtime, flags: tuple[str, ...]) -> str | None:
    """Run the command with the goal's status on its standard input. Gives what went wrong, and never raises."""
    with suppress(KeyboardInterrupt):
        try:
            outcome = run_process(
                command,
                output_bytes=_OUTPUT_BYTES,
                timeout_seconds=PATIENCE_SECONDS,
                stdin_text=json.dumps(status_json(runtime, flags, is_for_user=True)) + "\n",
                env={**os.environ, KEY_VARIABLE: runtime.key},
                redact=secret_hider(),
            )
        except (GoalkitError, OSError) as error:
            return f"could not be started: {error}"
        return None if outcome.passed else f"{outcome.ending}. {outcome.output}".strip()
    return "was interrupted."
