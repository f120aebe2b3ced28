"""Reading `goalkit: …` in the user's prompt."""

from enum import StrEnum

from attrs import frozen

_PREFIX = "goalkit:"


class Command(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    STATUS = "status"
    APPROVE = "approve"
    REJECT = "reject"
    CLEAR = "clear"
    HELP = "help"


@frozen
class NewGoal:
    """`objective` is blank if the user asks for the goal file's."""

    objective: str


def command_in(prompt: str) -> Command | NewGoal | None:
    """A command is one word alone, so that "goalkit: clear the cache" is an objective."""
    prompt = prompt.strip()
    if prompt[: len(_PREFIX)].lower() != _PREFIX:
        return None
    rest = prompt[len(_PREFIX) :].lstrip()
    word = rest.lower().rstrip(".!?")
    return Command(word) if word in tuple(Command) else NewGoal(rest)
