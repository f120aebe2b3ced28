"""What the user should know about a goal's latest finish. It is kept with the goal, for `status`."""

import json
from collections.abc import Sequence

from goalkit.runtime.internal import InternalRuntime
from goalkit.runtime.sync import Runtime

_ATTACHMENT = "warnings"


def kept_warnings(runtime: Runtime) -> list[str]:
    return list(json.loads(InternalRuntime(runtime).attachment(_ATTACHMENT) or "[]"))


def keep_warnings(runtime: Runtime, warnings: Sequence[str]) -> None:
    if kept_warnings(runtime) != list(warnings):
        InternalRuntime(runtime).attach(_ATTACHMENT, json.dumps(list(warnings)))
