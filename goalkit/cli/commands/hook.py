"""`hook install` and `hook uninstall`: goals inside the user's own coding agent."""

import argparse
import json
import shlex
import sys
from pathlib import Path

from goalkit.cli import hook_entry, terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.hook_flags import add_hook_flags, written_flags
from goalkit.cli.options import Commands, add_command, as_sentence, not_blank
from goalkit.cli.requirement_flags import limits_from, requirements_from
from goalkit.stores.targets import MEMORY, shown
from goalkit.supervise.hooks.agents import AGENTS, Agent
from goalkit.supervise.hooks.goal_folder import GoalFolder, keys_with_a_goal
from goalkit.supervise.hooks.settings import SettingsFile, has_our_hooks, with_hooks, without_hooks


def register(commands: Commands) -> None:
    summary = "set goals from inside your own coding agent, by typing `goalkit: OBJECTIVE` to it"
    actions = commands.add_parser("hook", help=summary, description=as_sentence(summary)).add_subparsers(
        title="actions", metavar="ACTION", required=True
    )

    summary = "add goalkit's hooks to an agent's settings in this folder"
    parser = add_command(actions, "install", _install, summary, user_only=True, stored=False)
    parser.add_argument("program", choices=AGENTS, metavar="AGENT", help=", ".join(AGENTS))
    parser.add_argument("--print", action="store_true", help="only print the hooks, to add them by hand")
    store_help = "where the goals are kept, as for `goalkit run`"
    parser.add_argument("--store", type=not_blank, default=argparse.SUPPRESS, help=store_help)
    add_hook_flags(parser)

    summary = "take goalkit's hooks out again; the goals stay in the store"
    parser = add_command(actions, "uninstall", _uninstall, summary, user_only=True, stored=False)
    parser.add_argument("program", nargs="?", choices=AGENTS, metavar="AGENT", help="(default: all four)")


def _install(arguments: argparse.Namespace) -> int:
    agent, project = AGENTS[arguments.program], Path.cwd()
    _check_location(arguments)
    requirements, _ = requirements_from(arguments), limits_from(arguments)  # wrong flags fail now, not in a hook
    command = _command(agent, project, written_flags(arguments))
    if arguments.print:
        terminal.write(json.dumps(with_hooks({}, agent, command), indent=2) + "\n")
        return Exit.OK
    file = SettingsFile(project, agent)
    if (settings := with_hooks(file.settings, agent, command)) != file.settings:
        file.write(settings)
    alone = ", or `goalkit:` alone for the file's objective" if requirements.file else ""
    terminal.say(
        f"The hooks are in {agent.settings_file}. They name paths of this machine, so do not commit them.\n"
        f"{agent.trust_step}\n"
        f"Then type `goalkit: OBJECTIVE` to {agent.title}{alone}. Other conversations are left alone."
    )
    if settings.get("disableAllHooks"):
        terminal.complain(f"warning: {agent.settings_file} sets disableAllHooks, so no hook will run.")
    return Exit.OK


def _check_location(arguments: argparse.Namespace) -> None:
    store = getattr(arguments, "store", None)
    if hasattr(arguments, "key"):
        raise UsageError("--key does not apply here: each conversation has a key of its own.")
    if store == MEMORY:
        raise UsageError("--store: each hook is a new process, so a store in memory would keep nothing.")
    if store is not None and shown(store) != store:
        raise UsageError("--store: a password must not go into the agent's settings. Set GOALKIT_STORE instead.")


def _command(agent: Agent, project: Path, flags: list[str]) -> str:
    # If goalkit is ever removed, Python exits 2, which every agent would take for a refusal of the user's prompt.
    return (
        shlex.join([sys.executable, "-P", "-S", hook_entry.__file__, agent.name, str(project), *flags]) + " || exit 1"
    )


def _uninstall(arguments: argparse.Namespace) -> int:
    project, changed = Path.cwd(), []
    for agent in [AGENTS[arguments.program]] if arguments.program else AGENTS.values():
        if has_our_hooks(project, agent):
            file = SettingsFile(project, agent)
            file.write(without_hooks(file.settings))
            changed.append(agent.settings_file)
        for key in keys_with_a_goal(project):
            if key.startswith(agent.key("")):
                GoalFolder(project, key).remove()
    terminal.say(f"Removed the hooks from {', '.join(changed)}." if changed else "This folder has no hooks of goalkit.")
    return Exit.OK
