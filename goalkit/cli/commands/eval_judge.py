"""`eval-judge`: measure a model as a judge, on cases whose right verdict is known."""

import argparse
import sys
from pathlib import Path

from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.options import Commands, add_command, count, duration_seconds


def register(commands: Commands) -> None:
    summary = "count a model's false accepts and false rejects, before you make it the judge"
    add = add_command(commands, "eval-judge", _eval_judge, summary, stored=False).add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="your cases, as JSON Lines (default: goalkit's own)")
    add("--judge", required=True, metavar="MODEL", help="the model, named as for `goalkit run`")
    add("--base-url", metavar="URL", help="the judge's server, such as http://localhost:8080/v1")
    timeout_help = "give up an attempt to ask the judge after this long (default: %(default)s)"
    add("--judge-timeout", type=duration_seconds, default="5m", metavar="TIME", help=timeout_help)
    add("--instructions", metavar="TEXT", help="add this to the judge's instructions")
    add("--max-output-tokens", type=count, metavar="N", help="cap each reply; one that is cut off is no verdict")
    add("--jobs", type=count, default=1, metavar="N", help="ask about this many cases at once (default: 1)")
    add("--json", action="store_true", help="print the figures, and every verdict, as JSON")


def _eval_judge(arguments: argparse.Namespace) -> int:
    # Imported here, because every command would otherwise wait for them to load.
    import asyncio

    from goalkit.cli import judge_report
    from goalkit.cli.judge import Judge
    from goalkit.verifiers.evaluation.bundled import bundled_cases
    from goalkit.verifiers.evaluation.cases import read_cases
    from goalkit.verifiers.evaluation.measure import measure
    from goalkit.verifiers.evaluation.scores import CaseResult

    cases = read_cases(arguments.file) if arguments.file else bundled_cases()
    judge = Judge.named(arguments.judge, arguments.base_url, arguments.judge_timeout)

    def show_progress(done: int) -> None:
        if sys.stderr.isatty():
            line = f"{done} of {len(cases)} cases judged"
            print(line if done < len(cases) else " " * len(line), end="\r", file=sys.stderr, flush=True)

    async def ask() -> list[CaseResult]:
        settings = {"instructions": arguments.instructions, "max_output_tokens": arguments.max_output_tokens}
        async with judge.connected(**settings) as verifier:
            return await measure(verifier, cases, jobs=arguments.jobs, on_progress=show_progress)

    show_progress(0)
    answers = asyncio.run(ask())
    if arguments.json:
        terminal.say_json(judge_report.json_report(judge.model, answers))
    else:
        source = arguments.file or "goalkit's model-labelled set"
        terminal.say(f"{judge.model} on {len(cases)} cases from {source}\n\n{judge_report.text_report(answers)}")
    for warning in judge_report.warnings(answers):
        terminal.complain(f"warning: {warning}")
    return Exit.OK
