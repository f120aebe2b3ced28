"""An agent and a verifier that follow a script, for testing a host with no model."""

import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from goalkit import Turn, Verdict, VerificationRequest, VerifierError
from goalkit.errors import InputError

__all__ = ["ScriptedAgent", "ScriptedVerifier"]

_Action: TypeAlias = str | Mapping[str, object] | Exception | Callable[[Turn], object]
_Ruling: TypeAlias = bool | Verdict | Exception


class ScriptedAgent:
    """An agent for `goalkit.run`. Each argument is one turn: an action, or a list of them.

    Text is said. A mapping is proposed, as the arguments of `update_goal`. An exception is raised, as a
    provider's error would be. A function is called with the turn. Past the end of its script the agent does
    nothing, so the goal soon pauses as idle.

    `prompts` holds the prompt of each turn, and `replies` the decoded reply to each mapping.
    """

    def __init__(self, *turns: _Action | Sequence[_Action]) -> None:
        self._turns = deque(_actions(turn) for turn in turns)
        self.prompts: list[str] = []
        self.replies: list[dict[str, Any]] = []

    def __call__(self, turn: Turn) -> None:
        self.prompts.append(turn.prompt)
        for action in self._turns.popleft() if self._turns else ():
            if isinstance(action, str):
                turn.record_assistant(action)
            elif isinstance(action, Mapping):
                self.replies.append(json.loads(turn.call("update_goal", action)))
            elif isinstance(action, Exception):
                raise action
            else:
                action(turn)


class ScriptedVerifier:
    """A verifier. Each argument answers one request: `True`, `False`, a `Verdict`, or an exception to raise.

    Past the end of its script it reaches no verdict, so the goal pauses and says why. `requests` holds all
    that it was asked.
    """

    def __init__(self, *rulings: _Ruling) -> None:
        for ruling in rulings:
            if not isinstance(ruling, _Ruling):
                raise InputError(f"A ruling is True, False, a Verdict or an exception, not {ruling!r}.")
        self._rulings = deque(rulings)
        self.requests: list[VerificationRequest] = []

    def __call__(self, request: VerificationRequest) -> Verdict:
        self.requests.append(request)
        if not self._rulings:
            raise VerifierError(f"The script has no ruling for request {len(self.requests)}.")
        ruling = self._rulings.popleft()
        if isinstance(ruling, Exception):
            raise ruling
        if isinstance(ruling, bool):
            return Verdict(ruling, "Accepted by the script." if ruling else "Rejected by the script.")
        return ruling


def _actions(turn: _Action | Sequence[_Action]) -> list[_Action]:
    # Checked now: during a run, the error would only be one more failed turn.
    actions = list(turn) if isinstance(turn, Sequence) and not isinstance(turn, str) else [turn]
    for action in actions:
        if isinstance(action, type) or not (isinstance(action, str | Mapping | Exception) or callable(action)):
            raise InputError(f"An action is text, a mapping, an exception or a function, not {action!r}.")
    return actions
