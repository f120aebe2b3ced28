"""The marker on all text that goalkit writes for a model, so that none of it passes for evidence."""

OPENING = "<goalkit>"
CLOSING = "</goalkit>"


def mark(body: str) -> str:
    """Wrap `body`, defusing any closing marker that the text quoted in it may hold."""
    defused = body.replace(CLOSING, "<\\/goalkit>")
    return f"{OPENING}\n{defused}\n{CLOSING}"


def opens_with_marker(text: str) -> bool:
    return text.lstrip().startswith(OPENING)


def is_wholly_marked(text: str) -> bool:
    """Whether `text` is one marked text and nothing else."""
    return opens_with_marker(text) and text.rstrip().partition(CLOSING)[1:] == (CLOSING, "")
