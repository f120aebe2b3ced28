"""Attachments: texts that the command line keeps beside a goal. They are not evidence, and are stored as given."""

from goalkit.intake.values import text_of
from goalkit.stores.base import Store
from goalkit.stores.format.goal import ATTACHMENTS, GOAL, Attachment


def last_attachment(store: Store, key: str, name: str) -> Attachment | None:
    """What was last attached under this name, to the present goal or to an earlier one of the conversation."""
    head = store.load(key, ATTACHMENTS[name], None)
    return head.value if head else None


def attachment(store: Store, key: str, name: str) -> str | None:
    """The text that is attached to the present goal under this name, if any."""
    found = last_attachment(store, key, name)
    return found.text if found and found.goal_id == _goal_id(store, key) else None


def attach(store: Store, key: str, name: str, text: str) -> None:
    """Keep `text` with the present goal. If the goal was cleared or deleted meanwhile, nothing is stored."""
    document, text = ATTACHMENTS[name], text_of(text, "text")
    while (goal := store.load(key, GOAL, None)) and goal.value.state.goal:
        attached = Attachment(goal.value.state.goal.revision.goal_id, text)
        head = store.load(key, document, None)
        # The goal is committed too, unchanged, so that a conversation that was just deleted stays deleted.
        if store.commit_together([(key, GOAL, goal, goal.value, [], 0), (key, document, head, attached, [], 0)]):
            return


def _goal_id(store: Store, key: str) -> str | None:
    head = store.load(key, GOAL, None)
    return head.value.state.goal.revision.goal_id if head and head.value.state.goal else None
