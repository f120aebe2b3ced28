"""Adding goalkit's hooks to the text of an agent's settings, and taking them out again.

The text is JSON, perhaps with comments. It is never written anew: an entry is spliced in, and what was spliced in is
cut out, so every other byte stays.
"""

import json
import re
from collections.abc import Mapping

from attrs import frozen

from goalkit.coding_agents.reader import Json

# Our hooks are known by the script that they run, wherever goalkit was installed.
OUR_SCRIPT = "goalkit/cli/hook_entry.py"

_STRING_OR_COMMENT = re.compile(r'(?s)("(?:[^"\\]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)|\A\ufeff')
_SEPARATORS = re.compile(r"[\s,:]*")
_INDENT = re.compile(r'(?m)^([ \t]+)"')
_LINE_END = re.compile(r",?[ \t]*[\r\n]")
_DECODER = json.JSONDecoder()
_GROUP_DEPTH = 3  # hooks.EVENT[n]

_Path = tuple[str | int, ...]


@frozen
class _Span:
    """A value, from `value_start` to `end`. If it has a key, that is at `start`."""

    start: int
    value_start: int
    end: int


def read_settings(data: bytes) -> Json:
    """Raises `ValueError` unless the data is blank or holds a JSON object."""
    return _parsed(data.decode())


def has_comments(text: str) -> bool:
    return _without_comments(text)[1:] != text[1:]


def empty_parts(text: str) -> dict[str, str]:
    """The file, its "hooks" and each event's list, if they are there but empty. `without_hooks` can put them back."""
    settings = _parsed(text)
    hooks = settings.get("hooks")
    if not settings:
        return {"": text}
    empty_events = [key for key, groups in hooks.items() if groups == []] if isinstance(hooks, dict) else []
    paths: list[_Path] = [("hooks",)] if hooks == {} else [("hooks", key) for key in empty_events]
    spans = {".".join(map(str, path)): _find(text, path) for path in paths}
    return {name: text[span.value_start : span.end] for name, span in spans.items()}


def with_hooks(text: str, entries: Mapping[str, Json]) -> str:
    """`text` with each event's entry as our one hook for it."""
    if not _without_comments(text).strip():
        text += "\n{}\n" if has_comments(text) else "{}\n"
    if "hooks" not in _parsed(text):
        text = _append(text, (), "hooks", {})
    for event, entry in entries.items():
        if event not in _parsed(text)["hooks"]:
            text = _append(text, ("hooks",), event, [])
        # Ours keeps its place, since Codex remembers by position which hooks the user has trusted.
        if place := next((path for path in _our_hooks(text) if path[1] == event), None):
            span = _find(text, place)
            if json.loads(_without_comments(text)[span.start : span.end]) != (hook := entry["hooks"][0]):
                text = text[: span.start] + _rendered(text, hook, len(place)) + text[span.end :]
        else:
            text = _append(text, ("hooks", event), None, entry)
    return text


def without_hooks(text: str, found_empty: Mapping[str, str]) -> str | None:
    """`text` without our hooks, and without what held only them; or None if the file itself held only them."""
    while places := _our_hooks(text):
        path = places[-1]
        text = _remove(text, path)
        while path:
            path = path[:-1]
            span = _find(text, path)
            # A group that has lost its last hook goes, even if it still has a matcher.
            if len(path) != _GROUP_DEPTH and text[span.value_start + 1 : span.end - 1].strip():
                break
            before = found_empty.get(".".join(map(str, path)))
            if not path:
                return text if before is None and has_comments(text) else before
            if before is not None:
                text = text[: span.value_start] + before + text[span.end :]
                break
            text = _remove(text, path)
    return text


def _our_hooks(text: str) -> list[_Path]:
    hooks = _parsed(text).get("hooks")
    return [
        ("hooks", event, group_place, "hooks", place)
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group_place, group in enumerate(groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for place, hook in enumerate(group["hooks"])
        if isinstance(hook, dict) and OUR_SCRIPT in str(hook.get("command"))
    ]


def _append(text: str, path: _Path, key: str | None, value: object) -> str:
    """Add a last member to an object or a list, after any comment that ends it."""
    span = _find(text, path)
    members, end = [*_members(text, span).values()], len(text[: span.end - 1].rstrip())
    added = _line_start(text, len(path) + 1) + (f"{json.dumps(key)}: " if key else "")
    added += _rendered(text, value, len(path) + 1)
    if span.end - span.value_start == len("{}"):
        added += _line_start(text, len(path))
    text = text[:end] + added + text[end:]
    return f"{text[: members[-1].end]},{text[members[-1].end :]}" if members else text


def _remove(text: str, path: _Path) -> str:
    """Cut a member out, with the space before it and the comma that joined it to its neighbour."""
    members, plain = _members(text, _find(text, path[:-1])), _without_comments(text)
    span = members[path[-1]]
    start, end = len(text[: span.start].rstrip()), span.end
    if plain[start - 1] != text[start - 1] and not text.endswith("*/", 0, start) and not _LINE_END.match(text, end):
        start = span.start  # or the comment on the line before would swallow the rest of this one
    if plain[end:].lstrip().startswith(","):
        comma = plain.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if len(members) == 1:
        return text[:start] + text[end:]
    comma = plain.rindex(",", 0, span.start)
    return text[:comma] + text[comma + 1 : start] + text[end:]


def _find(text: str, path: _Path) -> _Span:
    plain = _without_comments(text)
    start = len(plain) - len(plain.lstrip())
    span = _Span(start, start, len(plain.rstrip()))
    for step in path:
        span = _members(text, span)[step]
    return span


def _members(text: str, container: _Span) -> dict[str | int, _Span]:
    """The members by key or by position, in the order of the text. Of two with one key, the last counts."""
    plain, members = _without_comments(text), dict[str | int, _Span]()

    def skip_separators(place: int) -> int:
        found = _SEPARATORS.match(plain, place)
        return found.end() if found else place

    end = container.value_start + 1
    while (start := skip_separators(end)) < container.end - 1:
        key, value_start = len(members), start
        if plain[container.value_start] == "{":
            key, key_end = _DECODER.raw_decode(plain, start)
            value_start = skip_separators(key_end)
        end = _DECODER.raw_decode(plain, value_start)[1]
        members.pop(key, None)
        members[key] = _Span(start, value_start, end)
    return members


def _rendered(text: str, value: object, depth: int) -> str:
    return json.dumps(value, indent=_indent(text)).replace("\n", _line_start(text, depth))


def _line_start(text: str, depth: int) -> str:
    return ("\r\n" if "\r\n" in text else "\n") + _indent(text) * depth


def _indent(text: str) -> str:
    found = _INDENT.search(text)
    return found[1] if found else "  "


def _parsed(text: str) -> Json:
    try:
        settings = json.loads(plain) if (plain := _without_comments(text)).strip() else {}
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    return settings


def _without_comments(text: str) -> str:
    """`text` with spaces for its comments and its byte order mark, so that all else keeps its place."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
