"""`size`: what saved traffic would cost."""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from goalkit import Limits
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.options import Commands, add_command, count
from goalkit.coding_agents.table import NAMES
from goalkit.errors import GoalkitError, InputError

if TYPE_CHECKING:
    from goalkit.sizing import Sizing

_QUIET_SECONDS = 10
_LIMITS = {
    "preview_bytes": "the most of a record that its catalog entry shows",
    "catalog_entries": "the most entries in the catalog",
    "catalog_bytes": "the catalog's largest size, as JSON",
    "checkpoint_percent": "the fill at which a checkpoint is due",
    "claims": "the most claims in a checkpoint; the default checkpointer makes half as many",
    "verifier_bytes": "the largest size of the verifier's request",
    "excerpt_bytes": "the most of a record that the request shows",
}
_EPILOG = (
    "A file is a stream or a saved conversation of a coding agent, or an ATIF "
    "trajectory. Or it holds a JSON array of OpenAI or Anthropic messages, an object with `messages`, or JSON Lines of "
    "either. Lines that are single messages make one conversation together. A turn begins at each "
    "user message that follows the agent's work; a tool's result is no user message. `request` is the size in bytes "
    "of what the verifier would get if that turn proposed `complete`. Nothing is stored or sent."
)


def register(commands: Commands) -> None:
    summary = "show what saved transcripts would cost: the catalog, checkpoints and the verifier's request"
    parser = add_command(commands, "size", _size, summary, stored=False)
    parser.epilog = _EPILOG
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a transcript, or a folder of them; - is standard input"
    )
    format_help = (
        "openai-chat, openai-responses, anthropic, atif, or AGENT-stream or AGENT-saved, where AGENT is one of "
        f"{', '.join(sorted(NAMES))} (default: detected in each conversation)"
    )
    parser.add_argument("--format", type=_format, help=format_help)
    messages_help = "the key of the list of messages in each object, such as traj or request.history"
    parser.add_argument("--messages", metavar="KEY", help=messages_help)
    tokenizer_help = "count tokens with this tokenizer.json, or with that of this model on Hugging Face"
    parser.add_argument("--tokenizer", metavar="NAME_OR_FILE", help=tokenizer_help)
    sweep_help = "give a row for each value of a limit, such as preview-bytes=120,240; repeat it for a grid"
    parser.add_argument("--sweep", type=_sweep, action="append", default=[], metavar="NAME=N,N", help=sweep_help)
    window_help = "replay the agent's requests in a context window of this size, with and without folding"
    parser.add_argument("--window", type=count, metavar="TOKENS", help=window_help)
    parser.add_argument("--plot", type=_svg_file, metavar="FILE.svg", help="draw the fill by turn, or the sweep")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one object")
    output.add_argument("--csv", action="store_true", help="print a row for each turn, or for each setting of a sweep")
    group, defaults = parser.add_argument_group("limits"), Limits()
    for name, meaning in _LIMITS.items():
        default = getattr(defaults, name)
        group.add_argument(_flag(name), type=count, metavar="N", help=f"{meaning} ({default})")


def _size(arguments: argparse.Namespace) -> int:
    from goalkit.cli import charts, size_report
    from goalkit.sizing import size_transcripts

    swept = [name for name, _ in arguments.sweep]
    if repeated := [name for name in swept if swept.count(name) > 1 or getattr(arguments, name)]:
        raise UsageError(f"{_flag(repeated[0])} is given twice. Put all its values in one --sweep.")
    grid = dict(arguments.sweep)
    fixed = {name: getattr(arguments, name) or getattr(Limits(), name) for name in _LIMITS if name not in grid}
    try:
        Limits(**fixed if not swept else {})
    except InputError as error:
        raise UsageError(_with_flags(str(error))) from None
    rows = size_transcripts(
        arguments.files,
        sweep=grid | {name: [value] for name, value in fixed.items()},
        tokenizer=arguments.tokenizer,
        window_tokens=arguments.window,
        format=arguments.format,
        messages_key=arguments.messages,
        on_progress=_Progress().show,
    )
    if not swept and rows[0].refusal:
        raise GoalkitError(rows[0].refusal)
    rows = [row if row.limits else evolve(row, refusal=_with_flags(row.refusal or "")) for row in rows]
    _warn_of_unread(max(rows, key=lambda row: len(row.conversations)))
    if arguments.json:
        terminal.say_json(size_report.as_json(rows, swept))
    elif arguments.csv:
        terminal.say(size_report.as_csv(rows, swept).rstrip("\n"))
    else:
        terminal.say("\n".join(size_report.as_lines(rows, swept)))
        if arguments.window and not arguments.tokenizer:
            terminal.say("Tokens are estimated. For a model's own counts, give --tokenizer.")
    if arguments.plot:
        arguments.plot.write_text(charts.as_svg(size_report.as_charts(rows, swept)), "utf-8")
    return Exit.OK


class _Progress:
    """Work that takes long says how far it is: on a terminal in one line, and elsewhere in a line now and then."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS

    def show(self, done: int, files: int) -> None:
        line = f"goalkit: {done:,} of {files:,} files are sized."
        if sys.stderr.isatty():
            print(line if done < files else " " * len(line), end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() > self._due and done < files:
            self._due = time.monotonic() + _QUIET_SECONDS
            print(line, file=sys.stderr, flush=True)


def _warn_of_unread(row: "Sizing") -> None:
    unread = Counter[tuple[str, str]]()
    for conversation in row.conversations:
        unread.update({(conversation.file, each.kind): each.count for each in conversation.left_out if not each.known})
    for (file, kind), number in unread.items():
        terminal.complain(f"warning: {file}: not read, so the figures may be too low: {kind} ({number:,}).")
    for reason in row.skipped_files:
        terminal.complain(f"warning: skipped {reason}")


def _sweep(text: str) -> tuple[str, list[int]]:
    flag, _, values = text.partition("=")
    if (name := flag.strip("- ").replace("-", "_")) not in _LIMITS or not values:
        names = ", ".join(_flag(name)[2:] for name in _LIMITS)
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N,N,… where NAME is one of {names}")
    numbers = map(str.strip, values.split(","))
    # A value below 1 is a setting that Limits refuses, and so gets its row.
    return name, [int(each) if re.fullmatch(r"0|-\d{1,9}", each) else count(each) for each in numbers]


def _svg_file(text: str) -> Path:
    if Path(text).suffix.lower() != ".svg" or not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of an .svg file in a folder that exists")
    return Path(text)


def _with_flags(message: str) -> str:
    return re.sub(rf"\b({'|'.join(_LIMITS)})\b", lambda name: _flag(name[0]), message)


def _format(text: str) -> str:
    from goalkit.sizing.transcripts import TRANSCRIPT_FORMATS

    if text not in TRANSCRIPT_FORMATS:
        raise argparse.ArgumentTypeError(f"format must be one of {', '.join(TRANSCRIPT_FORMATS)}, not {text!r}.")
    return text


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
