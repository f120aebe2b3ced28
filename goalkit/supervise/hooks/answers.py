"""What a hook can answer, in the one form that all four agents take."""

from typing import TypeAlias, assert_never

from attrs import frozen


@frozen
class Proceed:
    """Let the agent do what it was about to. The user sees `notice`, and the model gets `context`."""

    notice: str = ""
    context: str = ""


@frozen
class Hold:
    """Do not let the agent stop. The model gets `prompt`."""

    prompt: str
    notice: str


@frozen
class Reply:
    """Answer the user's prompt ourselves, with no request to the model."""

    text: str


Answer: TypeAlias = Proceed | Hold | Reply


def answer_json(answer: Answer, event_name: str) -> dict[str, object]:
    """Codex ignores an answer that has a key which it does not know, so there is nothing here but what it needs."""
    match answer:
        case Hold(prompt, notice):
            return {"decision": "block", "reason": prompt, "systemMessage": notice}
        case Reply(text):
            # With a "block", Claude Code would put the prompt back, in front of whatever the user types next.
            return {"continue": False, "stopReason": text}
        case Proceed(notice, context):
            added = {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": context}}
            return {**({"systemMessage": notice} if notice else {}), **(added if context else {})}
        case _:
            assert_never(answer)
