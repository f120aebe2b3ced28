"""Run goalkit's benchmarks, and print the figures as Markdown."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence

from attrs import evolve

from benchmarks import (
    adapters,
    bytecap,
    context,
    durable,
    hooks,
    kernels,
    long_goals,
    machine,
    peers,
    redaction,
    report,
    serving,
    turns,
    workspace,
)
from benchmarks.plan import QUICK, Plan
from benchmarks.processes import ROOT, call

# Each group has the title of its table. Groups that share a title share the table.
GROUPS: dict[str, tuple[str, Callable[[Plan], Iterable[report.Row]]]] = {
    "durable": ("A durable turn", durable.run),
    "turns": ("In memory", turns.run),
    "redaction": ("In memory", redaction.run),
    "kernels": ("In memory", kernels.run),
    "long_goals": ("Long goals and contexts", long_goals.run),
    "context": ("Long goals and contexts", context.run),
    "serving": ("Hosts", serving.run),
    "adapters": ("Hosts", adapters.run),
    "hooks": ("The command line", hooks.run),
    "workspace": ("The command line", workspace.run),
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse(argv)
    plan = evolve(QUICK if arguments.quick else Plan(), peers=not arguments.no_peers, postgres=arguments.postgres)
    if names := [name for name in arguments.only if name in GROUPS]:
        if plan.peers:
            peers.install_for(names)
        print(figures := _measure(names, plan))
        if arguments.update_docs:
            report.write_into(ROOT / "docs/internals/performance.md", figures)
    if "bytecap" in arguments.only:
        print(f"\n{bytecap.table()}")
        if arguments.update_docs:
            bytecap.write_into(ROOT / "docs/internals")


def _measure(names: Sequence[str], plan: Plan) -> str:
    load, start = os.getloadavg()[0], time.monotonic()
    tables: dict[str, list[report.Row]] = {}
    for name in names:
        print(f"{time.monotonic() - start:4.0f} s  {name}", file=sys.stderr)
        title, run = GROUPS[name]
        tables.setdefault(title, []).extend(call(report.rows_of, run, plan))
    return f"{machine.describe(plan, load, time.monotonic() - start)}\n\n{report.markdown(tables)}"


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, allow_abbrev=False)
    names = [*GROUPS, "bytecap"]
    only_help = f"run just these groups: {', '.join(names)}"
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="GROUP", help=only_help)
    parser.add_argument("--postgres", metavar="URL", help="measure this server too, in schemas that are dropped after")
    parser.add_argument("--no-peers", action="store_true", help="neither install nor run Qwen Code, LangGraph and DBOS")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    parser.add_argument("--update-docs", action="store_true", help="also write the figures and the chart into docs/")
    arguments = parser.parse_args(argv)
    is_whole = set(arguments.only) == set(names) and arguments.postgres and not (arguments.quick or arguments.no_peers)
    if arguments.update_docs and not is_whole and arguments.only != ["bytecap"]:
        parser.error("--update-docs takes a whole run with --postgres, or --only bytecap")
    return arguments


if __name__ == "__main__":
    main()
