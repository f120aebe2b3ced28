"""What the adapters share: each is an agent for `run` and for `run_async`, and one turn is one framework run."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar, overload

from goalkit.drivers import aio, sync
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import InputError
from goalkit.integrations.history import History
from goalkit.integrations.recorder import TurnRecorder
from goalkit.providers.errors import ErrorKind, read_exception
from goalkit.runtime.aio import AsyncTurn
from goalkit.runtime.repository import log
from goalkit.runtime.sync import Turn


class Adapter(ABC):
    output: Any = None
    """The latest turn's answer: a value of the agent's output type, or else its last words. None if it gave none."""

    # What a run raises when it has only reached its step limit.
    _step_limit_errors: ClassVar[tuple[type[Exception], ...]] = ()
    _history: History | None

    @overload
    def __call__(self, turn: Turn) -> None: ...
    @overload
    def __call__(self, turn: AsyncTurn) -> Awaitable[None]: ...
    def __call__(self, turn: Turn | AsyncTurn) -> Awaitable[None] | None:
        """Work through `turn`, and leave it to the caller to finish."""
        if vars(self).setdefault("_key", turn.key) != turn.key:  # one step, so that two threads cannot both pass
            raise InputError("This GoalAgent holds another key's conversation. Make a GoalAgent for each key.")
        recorder = TurnRecorder(turn.operations, self._history)
        if isinstance(turn, Turn):
            return sync.drive(recorder.losing_no_result(self._take_turn(self._run, recorder)))
        return aio.drive(recorder.losing_no_result(self._take_turn(self._run_async, recorder)))

    @abstractmethod
    def _run(self, recorder: TurnRecorder) -> object:
        """Run the framework's agent on the turn's prompt, and return its output."""

    @abstractmethod
    async def _run_async(self, recorder: TurnRecorder) -> object: ...

    def _take_turn(self, run: Callable[[TurnRecorder], object], recorder: TurnRecorder) -> Operation[None]:
        self.output = None
        try:
            self.output = yield from self._run_until_it_fits(run, recorder)
        except self._step_limit_errors:
            pass
        except Exception as error:
            if not recorder.is_closing:
                yield from recorder.close()
                raise
            # To fail the turn now would throw its proposal away.
            log.warning("the reply after a proposal raised %s", type(error).__name__)
        if self.output is None and not recorder.has_output_type:
            self.output = recorder.last_words
        yield from recorder.close()

    def _run_until_it_fits(self, run: Callable[[TurnRecorder], object], recorder: TurnRecorder) -> Operation[object]:
        """Every request sends the history's view, so a second run carries on where the first was refused."""
        if history := recorder.history:
            yield from history.begin()
        while True:
            try:
                return (yield Call(run, recorder))
            except Exception as error:
                if not (history and read_exception(error).kind is ErrorKind.TOO_LONG and history.shrink()):
                    raise
                recorder.repeat_request()


def check_options(options: Mapping[str, object], run: Callable[..., object], *, refused: Mapping[str, str]) -> None:
    """Refuse now what would otherwise fail turn after turn. `refused` gives the option to use in place of each."""
    for name in options:
        if name in refused:
            raise InputError(f"GoalAgent does not take {name}. Pass {refused[name]} instead.")
        if name not in inspect.signature(run).parameters:
            raise InputError(f"{run.__qualname__} has no option {name!r}.")
