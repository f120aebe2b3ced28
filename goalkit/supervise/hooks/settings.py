"""Installing the hooks in a project, and taking them out so that its files are as they were."""

import json
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from goalkit.coding_agents import hook_settings
from goalkit.coding_agents.hooks import HookFormat
from goalkit.errors import GoalkitError
from goalkit.supervise.hooks.state import conversations_of
from goalkit.supervise.location import HOOKS_NAME, make_state_folder, put_file, state_folder, worktree_of

# Among a hook's flags, this stands for the held-out commands, which are kept elsewhere.
HELD_OUT_FLAG = "--with-held-out"

_EXCLUDE_COMMENT = "# goalkit's hooks, which name paths of this machine"


class InstalledHooks:
    """One agent's hooks in one project."""

    def __init__(self, project: Path, format: HookFormat) -> None:
        self._project, self._format = project, format

    def install(self, command: str) -> str:
        """Add the hooks, or change their command. Returns the name of the settings file."""
        name, *earlier_names = self._format.settings_files
        is_new, text = not (self._project / name).exists(), self._read(name)
        if hook_settings.OUR_SCRIPT not in text:
            self._keep("found-empty", {} if is_new else hook_settings.empty_parts(text))
        if (changed := hook_settings.with_hooks(text, self._format.hook_entries(command))) != text:
            self._write(name, changed)
        if is_new:
            self._exclude_from_git(name, is_excluded=True)
        for earlier_name in earlier_names:  # or each hook would run twice
            self._take_out(earlier_name, {})
        return name

    def uninstall(self) -> list[str]:
        """Returns the names of the settings files that had hooks. The goals stay in the store."""
        found_empty, (name, *earlier_names) = dict[str, str](), self._format.settings_files
        with suppress(OSError, ValueError):
            found_empty = json.loads(self._kept("found-empty").read_bytes())
        changed = [name] * self._take_out(name, found_empty) + [
            each for each in earlier_names if self._take_out(each, {})
        ]
        self._exclude_from_git(name, is_excluded=False)
        for conversation in conversations_of(self._project, self._format.name):
            conversation.take_in_and_remove()
        for what in "found-empty", "held-out":
            self._keep(what, None)
        return changed

    def keep_held_out(self, commands: list[str]) -> None:
        """They stay out of the hook's command, which lies in the project, and which an agent may show its model."""
        self._keep("held-out", commands)

    def held_out(self) -> list[str]:
        return [*json.loads(self._kept("held-out").read_bytes())]

    def are_disabled(self) -> bool:
        return bool(
            hook_settings.read_settings(self._read(self._format.settings_files[0]).encode()).get("disableAllHooks")
        )

    def copy_into(self, folder: Path) -> None:
        """Keep the settings for `put_back`."""
        if self._has_ours(name := self._format.settings_files[0]):
            put_file(folder / "settings", (self._project / name).read_bytes())

    def put_back(self, folder: Path) -> bool:
        """Restore the settings if they have gone, as after `git clean -x`. Returns whether they had."""
        name, copy = self._format.settings_files[0], folder / "settings"
        if is_gone := copy.exists() and not (self._project / name).exists():
            self._write(name, copy.read_bytes().decode())
        return is_gone

    def _take_out(self, name: str, found_empty: dict[str, str]) -> bool:
        if not self._has_ours(name):
            return False
        found_empty = found_empty or self._committed_empty(name)
        text, path = hook_settings.without_hooks(self._read(name), found_empty), self._project / name
        if text is None and not path.is_symlink():
            path.unlink()
            with suppress(OSError):  # the folder holds something else
                path.parent.rmdir()
        else:
            self._write(name, "{}\n" if text is None else text)
        return True

    def _committed_empty(self, name: str) -> dict[str, str]:
        """Version 0.1 did not note what it had found empty, but git may know."""
        from goalkit.workspace import git  # which a hook does not need

        with suppress(OSError, ValueError, TypeError, git.GitError):
            if committed := git.ask(self._project, "cat-file", "blob", f"HEAD:./{name}"):
                return hook_settings.empty_parts(committed.decode())
        return {}

    def _has_ours(self, name: str) -> bool:
        """This does not parse the file, so that odd settings without our hooks are no obstacle."""
        path = self._project / name
        return path.is_file() and hook_settings.OUR_SCRIPT.encode() in path.read_bytes()

    def _read(self, name: str) -> str:
        data = path.read_bytes() if (path := self._project / name).exists() else b""
        try:
            hooks = hook_settings.read_settings(data).get("hooks", {})
            if hook_settings.has_comments(data.decode()) and not self._format.settings_allow_comments:
                raise ValueError("it has a comment, which this agent does not accept")
            if not isinstance(hooks, dict):
                raise ValueError('its "hooks" is not a JSON object')
            if odd := [event for event in self._format.hook_entries("") if not isinstance(hooks.get(event, []), list)]:
                raise ValueError(f"hooks.{odd[0]} is not a list")
        except ValueError as error:
            problems = {
                UnicodeDecodeError: "it is not UTF-8 text",
                json.JSONDecodeError: f"it is not valid JSON ({error})",
            }
            raise GoalkitError(
                f"{name} was left as it is, because {problems.get(type(error), error)}. "
                "Fix that, or edit it by hand: `goalkit hook install --print` shows the hooks."
            ) from error
        return data.decode()

    def _write(self, name: str, text: str) -> None:
        path = (self._project / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        put_file(path, text.encode(), stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600)

    def _exclude_from_git(self, name: str, *, is_excluded: bool) -> None:
        """Keep a file that we made out of commits, and out of reach of `git stash -u` and `git clean -d`."""
        if (tree := worktree_of(self._project)) is None:
            return
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str((self._project.resolve() / name).relative_to(tree.top)))
        path, lines = Path(tree.common, "info", "exclude"), os.fsencode(f"\n{_EXCLUDE_COMMENT}\n/{pattern}\n")
        with suppress(OSError):  # the hooks work without it
            before = path.read_bytes() if path.exists() else b""
            if (after := before.replace(lines, b"") + lines * is_excluded) != before:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(after)

    def _kept(self, what: str) -> Path:
        return Path(state_folder(self._project), HOOKS_NAME, f"{what}.{self._format.name}.json")

    def _keep(self, what: str, value: object) -> None:
        if value:
            Path(make_state_folder(self._project), HOOKS_NAME).mkdir(mode=0o700, exist_ok=True)
            put_file(self._kept(what), json.dumps(value).encode())
        else:
            self._kept(what).unlink(missing_ok=True)
