"""Ctrl-C, SIGTERM and SIGHUP, as one `KeyboardInterrupt`; and Ctrl-Z, which suspends the agent too."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from goalkit.process.group import commands_suspended


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise on the first signal alone, so that an impatient second cannot cut the clean-up short."""
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM), interrupt)
    # A signal that is ignored, as SIGHUP is under nohup, stays so.
    for number, handler in (signal.SIGHUP, interrupt), (signal.SIGTSTP, _suspend):
        if signal.getsignal(number) != signal.SIG_IGN:
            handlers[number] = handler
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def _suspend(number: int, frame: object) -> None:
    """The commands have no terminal, so Ctrl-Z reaches this process alone."""
    with commands_suspended():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)  # this returns when the shell continues the job
        signal.signal(number, _suspend)
