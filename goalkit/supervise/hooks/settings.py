"""Adding goalkit's hooks to an agent's settings, and taking them out. All else in the file is kept."""

import codecs
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from goalkit.errors import GoalkitError
from goalkit.supervise.hooks.agents import Agent

Settings: TypeAlias = dict[str, Any]

# Our hooks are known by the script that they run, wherever goalkit was installed.
_OUR_SCRIPT = "goalkit/cli/hook_entry.py"
# The others may run checks and sit out a wait. goalkit bounds those itself, and a timeout would let the agent stop.
_QUICK_EVENTS = "SessionStart", "PostToolUse", "PostToolUseFailure", "AfterTool"
_QUICK_SECONDS, _SLOW_SECONDS = 120, 86_400
_FIRST_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)


def with_hooks(settings: Settings, agent: Agent, command: str) -> Settings:
    """`settings` with `command` as our one hook for each event."""
    hooks = dict(settings.get("hooks", {}))
    for event in agent.events:
        seconds = _QUICK_SECONDS if event in _QUICK_EVENTS else _SLOW_SECONDS
        hook = {"name": "goalkit"} if agent.shows_hook_names else {}
        timeout = seconds * 1000 if agent.timeouts_are_milliseconds else seconds
        ours = {"hooks": [{**hook, "type": "command", "command": command, "timeout": timeout}]}
        groups = hooks.get(event, [])
        # Ours keeps its place, since Codex remembers by position which hooks the user has trusted.
        place = next((place for place, group in enumerate(groups) if _without_ours([group]) != [group]), len(groups))
        hooks[event] = [*groups[:place], ours, *_without_ours(groups[place:])]
    return {**settings, "hooks": hooks}


def without_hooks(settings: Settings) -> Settings:
    """`settings` without our hooks, and without any list or table that held only them."""
    hooks = {}
    for event, groups in settings.get("hooks", {}).items():
        kept = _without_ours(groups) if isinstance(groups, list) else groups
        if kept or kept == groups:
            hooks[event] = kept
    if hooks == settings.get("hooks", {}):
        return settings
    return {**settings, "hooks": hooks} if hooks else {key: settings[key] for key in settings if key != "hooks"}


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        match group:
            case {"hooks": list(hooks)} if any(map(_is_ours, hooks)):
                if others := [hook for hook in hooks if not _is_ours(hook)]:
                    kept.append({**group, "hooks": others})
            case _:
                kept.append(group)
    return kept


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and _OUR_SCRIPT in str(hook.get("command"))


def has_our_hooks(project: Path, agent: Agent) -> bool:
    """This does not parse the file, so that another agent's odd settings are no obstacle."""
    path = project / agent.settings_file
    return path.is_file() and _OUR_SCRIPT.encode() in path.read_bytes()


class SettingsFile:
    """An agent's settings in one project. They are written back with the indent and the line ends that they had."""

    def __init__(self, project: Path, agent: Agent) -> None:
        self.path = project / agent.settings_file
        self._name = agent.settings_file
        self._bytes = self.path.read_bytes() if self.path.exists() else b""
        self.settings = self._parsed(agent)

    def write(self, settings: Settings) -> None:
        if not settings and not self.path.is_symlink():
            self.path.unlink()
            with suppress(OSError):  # the folder holds something else
                self.path.parent.rmdir()
            return
        indent = _FIRST_INDENT.search(self._bytes.decode("utf-8-sig"))
        text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        data = text.replace("\n", "\r\n" if b"\r\n" in self._bytes else "\n").encode(errors="backslashreplace")
        _replace(self.path.resolve(), (codecs.BOM_UTF8 if self._bytes.startswith(codecs.BOM_UTF8) else b"") + data)

    def _parsed(self, agent: Agent) -> Settings:
        try:
            settings = json.loads(self._bytes.decode("utf-8-sig").strip() or "{}")
        except UnicodeDecodeError as error:
            raise self._refusal("is not UTF-8 text") from error
        except json.JSONDecodeError as error:
            if error.doc.startswith(("//", "/*"), error.pos):
                raise self._refusal(f"has a comment on line {error.lineno}, which rewriting it would lose") from error
            raise self._refusal(f"is not valid JSON (line {error.lineno}: {error.msg})") from error
        if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
            raise self._refusal('is not a JSON object, or its "hooks" is not one')
        for event in agent.events:
            if not isinstance(settings.get("hooks", {}).get(event, []), list):
                raise self._refusal(f"has something other than a list as hooks.{event}")
        return settings

    def _refusal(self, problem: str) -> GoalkitError:
        return GoalkitError(
            f"{self._name} {problem}, so it was left as it is. "
            "Fix that, or edit it by hand: `goalkit hook install --print` shows the hooks."
        )


def _replace(path: Path, data: bytes) -> None:
    """A running agent may read the file at any moment, so it must never be half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
