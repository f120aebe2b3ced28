"""Lengths of time and sums of money, as people write them in flags and goal files."""

import math
import re

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def parse_duration(text: str) -> float:
    """The seconds in `text`. Raises `ValueError`, with a message for the user."""
    unit_seconds = _UNIT_SECONDS.get(text[-1:])
    try:
        seconds = float(text[:-1]) * unit_seconds if unit_seconds else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError(f"{text!r} is not a time above 0, such as 90, 90s, 30m, 2h or 1d")
    return seconds


def parse_dollars(text: str) -> float:
    """The US dollars in `text`. Raises `ValueError`, with a message for the user."""
    if not re.fullmatch(r"\$?(\d{1,9}(\.\d+)?|\.\d+)", text) or not (dollars := float(text.removeprefix("$"))):
        raise ValueError(f"{text!r} is not a sum of US dollars above 0, such as 5 or 0.50")
    return dollars
