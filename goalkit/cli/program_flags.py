"""The flags that say which program does the agent's work."""

import argparse
import shutil

from goalkit.cli.commandline import split_command
from goalkit.cli.exits import UsageError
from goalkit.cli.options import Parser
from goalkit.coding_agents.agent import CodingAgent
from goalkit.coding_agents.table import NAMES, coding_agent
from goalkit.errors import InputError
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.program import Program
from goalkit.supervise.prompt import PLACEHOLDER, misplaces_prompt

# The kinds of tool call in the Agent Client Protocol.
_ACP_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")


def add_program_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the agent").add_argument
    add("--preset", choices=sorted(NAMES), help="start this coding agent, and record its tool calls and tokens")
    agent_help = (
        f"started each turn, with the prompt on standard input or in place of a {PLACEHOLDER} argument; "
        "with --preset, it replaces the preset's program and permissions"
    )
    add("--agent", metavar="COMMAND", help=agent_help)
    add("--acp", metavar="COMMAND", help="start an agent that speaks the Agent Client Protocol")
    allow_help = f"permit these calls when the ACP agent asks: all, or some of {','.join(_ACP_KINDS)} (default: none)"
    add("--acp-allow", type=_acp_kinds, default=(), metavar="KINDS", help=allow_help)


def program_from(arguments: argparse.Namespace) -> Program:
    if arguments.acp is not None:
        if arguments.preset or arguments.agent is not None:
            raise UsageError("--acp names the whole command, so leave out --preset and --agent.")
        from goalkit.supervise.acp.program import AcpProgram

        return AcpProgram(split_command("--acp", arguments.acp), arguments.acp_allow)
    if arguments.acp_allow:
        raise UsageError("--acp-allow needs --acp.")
    if arguments.preset:
        return _preset_program(coding_agent(arguments.preset), arguments.agent)
    if arguments.agent is None:
        raise UsageError(f"Name the agent: --preset {'|'.join(sorted(NAMES))}, --acp COMMAND or --agent COMMAND.")
    command = split_command("--agent", arguments.agent)
    if misplaces_prompt(command):
        raise UsageError(
            f"--agent: {PLACEHOLDER} is replaced only as a whole argument, or in --flag={PLACEHOLDER}, so that it "
            f"never becomes code. For a script, write: sh -c 'my-agent \"$0\"' {PLACEHOLDER}"
        )
    return PlainProgram(command)


def _preset_program(preset: CodingAgent, agent: str | None) -> Program:
    from goalkit.supervise.preset.program import PresetProgram

    if agent is None:
        if not shutil.which(name := preset.default_command[0]):
            raise UsageError(f"`{name}` is not on PATH. Install {preset.title}, or give its path with --agent.")
        return PresetProgram(preset)
    if PLACEHOLDER in agent:
        raise UsageError(f"Leave {PLACEHOLDER} out of --agent: a preset gives the prompt on standard input.")
    command = split_command("--agent", agent)
    try:
        preset.check(command)
    except InputError as error:
        raise UsageError(str(error)) from None
    return PresetProgram(preset, command)


def _acp_kinds(text: str) -> tuple[str, ...]:
    kinds = _ACP_KINDS if text == "all" else tuple(kind.strip() for kind in text.split(","))
    if unknown := [kind for kind in kinds if kind not in _ACP_KINDS]:
        raise argparse.ArgumentTypeError(f"expected all, or some of {','.join(_ACP_KINDS)}; not {unknown[0]!r}")
    return kinds
