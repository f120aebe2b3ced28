"""What agents and checks tell the person who is watching."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from goalkit.core.goal import Goal

# The role of a check that runs before the first turn.
FIRST_RUN = "at start"
# Where several goals run side by side, the name of each one's thread begins so.
GOAL_THREAD = "goalkit-goal-"


class Display:
    """A display that shows nothing. The command line's subclasses print, and make all text safe for a terminal."""

    def showing(self, goal: Goal) -> AbstractContextManager[None]:
        """A run of this goal lasts as long as the context."""
        return nullcontext()

    def began_turn(self, *, hand_off: bool) -> None:
        """A turn begins, which is the last of a spent budget if it is the `hand_off`."""

    def stopped(self, goal: Goal) -> None:
        """The run is over."""

    def refresh(self) -> None:
        """Show what the goal's journal has gained."""

    def started(self, role: str) -> None:
        """A command has started: the agent, the check or the verifier."""

    def output(self, chunk: bytes) -> None:
        """The running command has printed something, which is shown only while it runs."""

    def ended(self, role: str, output: str, ending: str = "") -> None:
        """The command has ended, and `output` is what it had to say."""

    def action(self, kind: str, text: str, *, failed: bool = False) -> None:
        """The agent did something. `kind` is a short label, such as "runs", "edits" or "calls"."""

    def changed(self, lines: Sequence[str]) -> None:
        """A turn has changed the workspace. Each line names a file or a commit."""

    def note(self, label: str, text: str) -> None:
        """Something that the user should know, such as the agent's command line."""

    def warning(self, text: str) -> None:
        """Something is amiss, and the run goes on."""
