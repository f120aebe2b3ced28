"""A tool call as a line of the live display."""

import json
from contextlib import suppress
from pathlib import Path

from goalkit.coding_agents.reader import Json, object_at, objects_in, string
from goalkit.coding_agents.shell_route import command_in
from goalkit.core.observations import ToolCalled

_EDIT_TOOLS = frozenset(
    {"edit", "multiedit", "notebookedit", "notebook_edit", "write", "write_file", "replace", "apply_patch"}
    | {"delete", "move"}
)
_SUBJECT_KEYS = ("file_path", "notebook_path", "path", "pattern", "query", "url", "description", "title")


def describe(call: ToolCalled, folder: Path) -> tuple[str, str]:
    """What kind of action the call is, and what it acts on."""
    if (command := command_in(call.arguments)) is not None:
        return "runs", command
    arguments: Json = {}
    with suppress(ValueError, RecursionError):
        arguments = object_at(json.loads(call.arguments or ""))
    paths = ", ".join(string(change.get("path")) for change in objects_in(arguments.get("changes")))
    subject = paths or next(filter(None, (string(arguments.get(key)) for key in _SUBJECT_KEYS)), "")
    subject = subject.replace(f"{folder}/", "") if folder.name else subject
    if call.tool.lower() in _EDIT_TOOLS:
        return "edits", subject or "files"
    return "calls", f"{call.tool} {subject}".rstrip()
