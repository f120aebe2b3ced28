"""`eval-judge`: measure a model or a coding agent as a judge, on cases whose right verdict is known.

Its functions import what they need, because every other command would otherwise wait for that to load.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.options import Commands, add_command, count, duration_seconds

if TYPE_CHECKING:
    from goalkit.verifiers.evaluation.cases import LabelledCase
    from goalkit.verifiers.evaluation.scores import CaseResult


def register(commands: Commands) -> None:
    summary = "count a judge's false accepts and false rejects, before you rely on it"
    parser = add_command(commands, "eval-judge", _eval_judge, summary, stored=False)
    add = parser.add_argument
    files_help = "your cases as JSON Lines or, with labels, transcripts and folders of them (default: goalkit's cases)"
    add("files", nargs="*", type=Path, metavar="FILE", help=files_help)
    add("--judge", required=True, metavar="MODEL", help="a model, named as for `goalkit run`, or agent:NAME")
    add("--base-url", metavar="URL", help="the judge's server, such as http://localhost:8080/v1")
    timeout_help = "give up an attempt to ask the judge after this long (default: %(default)s)"
    add("--judge-timeout", type=duration_seconds, default="5m", metavar="TIME", help=timeout_help)
    add("--instructions", metavar="TEXT", help="add this to the model's instructions")
    add("--max-output-tokens", type=count, metavar="N", help="cap each reply; one that is cut off is no verdict")
    labels = parser.add_mutually_exclusive_group().add_argument
    labels("--label", metavar="FIELD", help="the field that says whether a transcript's run succeeded")
    labels("--labels", type=Path, metavar="CSV", help="a table of the transcripts, with the columns file and label")
    add("--messages", metavar="KEY", help="the key under which a transcript has its messages")
    add("--judge-bytes", type=count, metavar="N", help="show the judge at most this much of a transcript")
    add("--kind", metavar="KIND", help='ask only about the cases of this kind, such as "wrong blocker"')
    add("--sample", type=count, metavar="N", help="ask only about this many cases, the same ones each time")
    add("--jobs", type=count, default=1, metavar="N", help="ask about this many cases at once (default: 1)")
    add("--json", action="store_true", help="print the figures, and every verdict, as JSON")


def _eval_judge(arguments: argparse.Namespace) -> int:
    from goalkit.cli import judge_report

    cases = _chosen(_cases(arguments), arguments.kind, arguments.sample)
    name, results = _results(arguments, cases)
    if arguments.json:
        terminal.say_json(judge_report.json_report(name, results))
    else:
        source = ", ".join(map(str, arguments.files[:3])) or "goalkit's model-labelled set"
        source += " and more" if arguments.files[3:] else ""
        terminal.say(f"{name} on {len(cases)} cases from {source}\n\n{judge_report.text_report(results)}")
    for warning in judge_report.warnings(results):
        terminal.complain(f"warning: {warning}")
    return Exit.OK


def _cases(arguments: argparse.Namespace) -> list["LabelledCase"]:
    from goalkit.core.limits import Limits
    from goalkit.sizing.files import TranscriptFiles
    from goalkit.sizing.labelled import labelled_cases, labels_in_csv, labels_in_field
    from goalkit.verifiers.evaluation.bundled import bundled_cases
    from goalkit.verifiers.evaluation.cases import read_cases

    if not (arguments.label or arguments.labels):
        if arguments.messages or arguments.judge_bytes or any(path.is_dir() for path in arguments.files):
            raise UsageError("Transcripts need their labels: give --label FIELD or --labels CSV.")
        return [case for path in arguments.files for case in read_cases(path)] or bundled_cases()
    if not arguments.files:
        raise UsageError("Name the transcripts that the labels are for.")
    files = TranscriptFiles(arguments.files, None, arguments.messages)
    labels = labels_in_field(arguments.label) if arguments.label else labels_in_csv(arguments.labels)
    cases = labelled_cases(files, labels, Limits(verifier_bytes=arguments.judge_bytes or Limits().verifier_bytes))
    for reason in files.skipped:
        terminal.complain(f"warning: skipped {reason}")
    return cases


def _chosen(cases: list["LabelledCase"], kind: str | None, most: int | None) -> list["LabelledCase"]:
    import random

    chosen = [case for case in cases if kind in (None, case.kind)]
    if not chosen:
        raise UsageError(f"--kind must be one of: {', '.join(dict.fromkeys(case.kind for case in cases))}.")
    return random.Random(0).sample(chosen, most) if most and most < len(chosen) else chosen


def _results(arguments: argparse.Namespace, cases: list["LabelledCase"]) -> tuple[str, list["CaseResult"]]:
    """The judge's name, and what it says of each case."""
    import asyncio
    from functools import partial

    from goalkit.cli.judge import ModelJudge
    from goalkit.verifiers.evaluation.measure import measure

    def show_progress(done: int) -> None:
        if sys.stderr.isatty():
            line = f"{done} of {len(cases)} cases judged"
            print(line if done < len(cases) else " " * len(line), end="\r", file=sys.stderr, flush=True)

    ask = partial(measure, cases=cases, jobs=arguments.jobs, on_progress=show_progress)
    options = {"instructions": arguments.instructions, "max_output_tokens": arguments.max_output_tokens}
    if arguments.judge.partition(":")[0] == "agent":
        from goalkit.coding_agents.table import NAMES
        from goalkit.supervise.agent_judge import AgentJudge

        if (name := arguments.judge.partition(":")[2]) not in NAMES:
            raise UsageError(f"Give --judge agent:NAME, with one of: {', '.join(NAMES)}.")
        if arguments.base_url or any(options.values()):
            raise UsageError("--base-url, --instructions and --max-output-tokens are for a model, not for an agent.")
        agent = AgentJudge(name, None, arguments.judge_timeout)
        return agent.name, asyncio.run(ask(agent))
    judge = ModelJudge.named(arguments.judge, arguments.base_url, arguments.judge_timeout)

    async def ask_model() -> list["CaseResult"]:
        async with judge.connected(**options) as verifier:
            return await ask(verifier)

    return judge.model, asyncio.run(ask_model())
