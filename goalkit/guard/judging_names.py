"""Whether a name says that its file judges the work, as `verify.py` and `expected.txt` do."""

import re

_JUDGING_NAME = re.compile(
    r"(?<![a-z])(?:test|spec|check|verif|valid|grade|accept|expect|golden|want|ref(?:erence|s?(?![a-z]))|case|fixture"
    r"|harness|judge|eval|score|assert|smoke)"
)
_JUDGING_WORD = re.compile(
    r"(?<![a-z])(?:test|spec|check|acceptance|expected|golden|want|ref|reference|case|fixture|eval|smoke"
    r"|verify|verification|grade|grading|harness)s?(?![a-z])"
)


def is_judging(name: str) -> bool:
    return _JUDGING_NAME.search(name.lower()) is not None


def is_only_judging(name: str) -> bool:
    """A folder or a module needs a whole word, since `validator` or `checkout` is more likely the code under test."""
    return _JUDGING_WORD.search(name.lower()) is not None
