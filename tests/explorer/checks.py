"""How a check is declared. Its docstring is its statement in docs/internals/transitions.md."""

from collections.abc import Callable
from enum import Enum, auto

from attrs import frozen

from goalkit.core.events import Event


class Subject(Enum):
    ANSWER = auto()  # every `Edge`
    TRANSITION = auto()  # every `Edge` that is not a refusal
    STATE = auto()  # every `World`, with `step` to look ahead
    GRAPH = auto()  # the whole `Graph`


@frozen
class Check:
    """`holds` is true of each subject, thanks to the function `rule`. For a graph it raises a `Violation` instead."""

    holds: Callable
    subject: Subject
    rule: Callable
    on: object


def check(subject, rule, on=Event):
    return lambda holds: Check(holds, subject, rule, on)


def checks_in(module):
    return tuple(value for value in vars(module).values() if isinstance(value, Check))


class Violation(AssertionError):
    """A check failed. `trace` names the moves of a shortest run that shows it."""

    def __init__(self, name, trace, detail):
        self.name, self.trace = name, trace
        steps = "".join(f"{number:>4}. {move}\n" for number, move in enumerate(trace, 1))
        super().__init__(f"{name} fails after:\n{steps}{detail}")
