"""The command line of each coding agent. No preset writes to the user's settings."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from goalkit.errors import InputError

SERVER_NAME = "goalkit"


class Preset(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    # What `--agent` replaces, and what that command lets the agent do.
    default_command: ClassVar[tuple[str, ...]]
    permissions: ClassVar[str]
    # The arguments by which a user would choose a session, which goalkit does itself.
    session_arguments: ClassVar[tuple[str, ...]] = ("--resume", "-r", "--continue", "-c", "--session-id")
    # Whether a flag can give the program an MCP server.
    takes_server: ClassVar[bool] = True

    @abstractmethod
    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        """`start`, with the flags that make it stream its work, run `launcher mcp`, and resume `session`."""

    def check(self, start: Sequence[str]) -> None:
        """Refuse a command of the user's that works against the flags that the preset adds."""
        # What comes before the program's name belongs to a wrapper, such as `env` or `nice`.
        first = next((place for place, word in enumerate(start) if Path(word).name.startswith(self.name)), 0) + 1
        for word, following in zip(start[first:], [*start[first + 1 :], ""], strict=False):
            flag, has_value, value = word.partition("=")
            if flag in self.session_arguments:
                raise InputError(f"Leave {flag} out of --agent: with a preset, goalkit resumes the session itself.")
            if flag == "--output-format" and (value if has_value else following) != "stream-json":
                raise InputError(f"Leave {flag} out of --agent: with a preset, goalkit reads the JSON stream.")

    def trust_step(self, error_output: str) -> str | None:
        """What the user must do, if the program refused to work in this folder. goalkit never does it for them."""
        return None


class Claude(Preset):
    name, title = "claude", "Claude Code"
    default_command = ("claude", "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    permissions = "The agent may edit files in this folder and run any command, without asking."

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *_missing(start, ("-p", "--print")), *_missing(start, ("--verbose",)), *_stream_flag(start)]
        if launcher:
            words += ["--mcp-config", _server_json(launcher, alwaysLoad=True), "--allowedTools", f"mcp__{SERVER_NAME}"]
        return [*words, "--resume", session] if session else words


class Codex(Preset):
    name, title = "codex", "Codex"
    default_command = ("codex", "exec", "--sandbox", "workspace-write")
    permissions = "The agent may edit files and run commands inside Codex's workspace-write sandbox, without asking."
    session_arguments = ("resume", "fork", "--ephemeral")

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *_missing(start, ("exec", "e")), *_missing(start, ("--json",))]
        if launcher:
            # Codex runs a server outside its sandbox, so the server can write to a store that the shell cannot.
            path = json.dumps(str(launcher), ensure_ascii=False)
            options = 'required=true,startup_timeout_sec=60,default_tools_approval_mode="approve"'
            server = f'command={path},args=["mcp"],{options}'
            words += ["-c", f"mcp_servers.{SERVER_NAME}={{{server}}}"]
        return [*words, "resume", session, "-"] if session else words

    def trust_step(self, error_output: str) -> str | None:
        if "--skip-git-repo-check" not in error_output:
            return None
        command = " ".join([*self.default_command, "--skip-git-repo-check"])
        return f"Codex does not trust a folder outside git. Run `git init`, or add --agent '{command}'."


class Qwen(Preset):
    name, title = "qwen", "Qwen Code"
    default_command = ("qwen", "--yolo")
    permissions = "The agent may use all of its tools, and so edit any file and run any command, without asking."

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        # Qwen Code has goals of its own, with tools of these names.
        words = [*start, *_stream_flag(start), "--exclude-tools", "get_goal,update_goal"]
        if launcher:
            words += ["--mcp-config", _server_json(launcher, alwaysLoadTools=True)]
            words += ["--allowed-tools", f"mcp__{SERVER_NAME}"]
        return [*words, "--resume", session] if session else words


class Gemini(Preset):
    name, title = "gemini", "Gemini CLI"
    default_command = ("gemini", "--yolo")
    permissions = Qwen.permissions
    takes_server = False

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *_stream_flag(start)]
        return [*words, "--resume", session] if session else words

    def trust_step(self, error_output: str) -> str | None:
        if "trusted directory" not in error_output:
            return None
        return (
            "Gemini CLI does not trust this folder. Start `gemini` here and trust it, or set "
            "GEMINI_CLI_TRUST_WORKSPACE=true, or add --agent 'gemini --yolo --skip-trust'."
        )


PRESETS = {preset.name: preset for preset in (Claude(), Codex(), Qwen(), Gemini())}


def _missing(words: Sequence[str], spellings: Sequence[str]) -> Sequence[str]:
    return () if set(spellings) & set(words) else spellings[:1]


def _stream_flag(words: Sequence[str]) -> Sequence[str]:
    return () if any(word.endswith("stream-json") for word in words) else ("--output-format", "stream-json")


def _server_json(launcher: Path, **options: bool) -> str:
    server = {"command": str(launcher), "args": ["mcp"], **options}
    return json.dumps({"mcpServers": {SERVER_NAME: server}}, separators=(",", ":"))
