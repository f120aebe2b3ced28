"""The marker on all text that goalkit writes for a model, so that none of it passes for evidence."""

import re

OPENING = "<goalkit>"
CLOSING = "</goalkit>"

# As `mark` writes it, anywhere; or at the very start, however its lines were changed. A mere mention is neither.
_MARKED = re.compile(rf"{OPENING}\r?\n.*?(?:{CLOSING}|\Z)|\A(?:\s*{OPENING}.*?{CLOSING})+", re.DOTALL)


def mark(body: str) -> str:
    """Wrap `body`, defusing any marker that the text quoted in it may hold. The escapes are JSON's."""
    defused = body.replace(CLOSING, "<\\/goalkit>").replace(OPENING, "\\u003cgoalkit>")
    return f"{OPENING}\n{defused}\n{CLOSING}"


def unmarked(text: str) -> str:
    """What is left of `text` without the marked texts in it, the last of which may have been cut short."""
    return _MARKED.sub("", text) if OPENING in text else text


def is_wholly_marked(text: str) -> bool:
    """Whether `text` is one marked text and nothing else."""
    return text.lstrip().startswith(OPENING) and text.rstrip().partition(CLOSING)[1:] == (CLOSING, "")
