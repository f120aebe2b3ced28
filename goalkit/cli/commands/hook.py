"""`hook install` and `hook uninstall`: goals inside the user's own coding agent."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from goalkit.cli import hook_entry, terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.options import Commands, Parser, add_budget_flags, add_command, as_sentence, not_blank
from goalkit.cli.requirement_flags import add_requirement_flags, limits_from, requirements_from
from goalkit.coding_agents.hook_settings import with_hooks
from goalkit.coding_agents.hooks import hook_format
from goalkit.coding_agents.table import NAMES, coding_agent
from goalkit.stores.targets import MEMORY, shown
from goalkit.supervise.hooks.settings import HELD_OUT_FLAG, InstalledHooks


class _HookParser(Parser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"The hook's flags are wrong ({message}). Run `goalkit hook install` again.")


def parsed_flags(words: list[str]) -> argparse.Namespace:
    """The flags of `hook install`, as each hook reads them back from its own command."""
    _add_flags(parser := _HookParser(add_help=False, allow_abbrev=False))
    parser.add_argument("--store")
    return parser.parse_args(words)


def _add_flags(parser: Parser) -> None:
    add_requirement_flags(parser)
    add_budget_flags(parser)


def register(commands: Commands) -> None:
    summary = "set goals from inside your own coding agent, by typing `goalkit: OBJECTIVE` to it"
    actions = commands.add_parser("hook", help=summary, description=as_sentence(summary)).add_subparsers(
        title="actions", metavar="ACTION", required=True
    )

    summary = "add goalkit's hooks to an agent's settings in this folder"
    parser = add_command(actions, "install", _install, summary, user_only=True, stored=False)
    parser.add_argument("program", choices=NAMES, metavar="AGENT", help=", ".join(sorted(NAMES)))
    parser.add_argument("--print", action="store_true", help="only print the hooks, to add them by hand")
    store_help = "where the goals are kept, as for `goalkit run`"
    parser.add_argument("--store", type=not_blank, default=argparse.SUPPRESS, help=store_help)
    _add_flags(parser)

    summary = "take goalkit's hooks out again; the goals stay in the store"
    parser = add_command(actions, "uninstall", _uninstall, summary, user_only=True, stored=False)
    parser.add_argument("program", nargs="?", choices=NAMES, metavar="AGENT", help="(default: all)")


def _install(arguments: argparse.Namespace) -> int:
    format, project = hook_format(arguments.program), Path.cwd()
    _check_location(arguments)
    limits_from(arguments)  # wrong flags fail now, and not in a hook
    requirements = requirements_from(arguments, folder=project, agent=format.name)
    hooks, command = InstalledHooks(project, format), _command(format.name, project, arguments)
    if arguments.held_out:
        hooks.keep_held_out(arguments.held_out)
    if arguments.print:
        terminal.write(with_hooks("", format.hook_entries(command)))
        return Exit.OK
    name, alone = hooks.install(command), ", or `goalkit:` alone for the file's objective" if requirements.file else ""
    terminal.say(
        f"The hooks are in {name}. They name paths of this machine, so do not commit them.\n{format.trust_step}\n"
        f"Then type `goalkit: OBJECTIVE` to {coding_agent(format.name).title}{alone}. Other conversations stay free."
    )
    if hooks.are_disabled():
        terminal.complain(f"warning: {name} sets disableAllHooks, so no hook will run.")
    return Exit.OK


def _check_location(arguments: argparse.Namespace) -> None:
    store = getattr(arguments, "store", None)
    if hasattr(arguments, "key"):
        raise UsageError("--key does not apply here: each conversation has a key of its own.")
    if store == MEMORY:
        raise UsageError("--store: each hook is a new process, so a store in memory would keep nothing.")
    if store is not None and shown(store) != store:
        raise UsageError("--store: a password must not go into the agent's settings. Set GOALKIT_STORE instead.")


def _command(agent: str, project: Path, arguments: argparse.Namespace) -> str:
    """The hook's command line. Each flag that differs from its default is one word."""
    words = [sys.executable, "-P", "-S", hook_entry.__file__, agent, str(project)]
    for name, default in vars(parsed_flags([])).items():
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name, default)
        if value == default:
            continue
        if name == "held_out" or value is True:
            words.append(flag if value is True else HELD_OUT_FLAG)
        else:
            words += [f"{flag}={each}" for each in (value if isinstance(value, list) else [value])]
    # Agents expand $X and ${X} in their settings. Each $ is inside single quotes, where '' after it changes nothing.
    # If goalkit is ever removed, Python exits 2, which every agent would take for a refusal of the user's prompt.
    return shlex.join(words).replace("$", "$''") + " || exit 1"


def _uninstall(arguments: argparse.Namespace) -> int:
    formats = map(hook_format, [arguments.program] if arguments.program else NAMES)
    changed = [name for format in formats for name in InstalledHooks(Path.cwd(), format).uninstall()]
    terminal.say(f"Removed the hooks from {', '.join(changed)}." if changed else "This folder has no hooks of goalkit.")
    return Exit.OK
