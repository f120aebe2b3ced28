"""Run goalkit's benchmarks, and print the figures as Markdown."""

import argparse
import os
import sys
import time
from collections.abc import Sequence

from attrs import evolve

from benchmarks import (
    bytecap,
    contexts,
    durable,
    kernels,
    machine,
    memory,
    pages,
    redaction,
    report,
    sqlite,
    startup,
    turns,
)
from benchmarks.backends import ROOT, backends
from benchmarks.plan import QUICK, Plan

GROUPS = {
    "kernels": kernels.run,
    "turns": turns.run,
    "durable": durable.run,
    "sqlite": sqlite.run,
    "memory": memory.run,
    "startup": startup.run,
    "contexts": contexts.run,
    "redaction": redaction.run,
    "bytecap": bytecap.run,
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse(argv)
    plan = evolve(QUICK if arguments.quick else Plan(), peer=not arguments.no_peer)
    load, start = os.getloadavg()[0], time.monotonic()
    findings: dict[str, list[report.Finding]] = {}
    for name in arguments.only:
        print(f"{time.monotonic() - start:4.0f} s  {name}", file=sys.stderr)
        findings[name] = [*GROUPS[name](plan)]
    remarks = [machine.describe(load, time.monotonic() - start)]
    if arguments.quick:
        remarks.append("With --quick the sizes are tiny, and the timings mean nothing.")
    if "Cython" not in backends():
        remarks.append("The Cython backend is left out: the installed goalkit has no compiled extension.")
    sizes = findings.pop("bytecap", [])
    timed = [*remarks, *(finding for found in findings.values() for finding in found)]
    print(report.markdown([*timed, *sizes]))
    if arguments.update_docs and sizes:
        pages.write_sizing(ROOT / "docs")
    if arguments.update_docs and findings:
        pages.write_performance(ROOT / "docs", report.markdown(timed))


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, allow_abbrev=False)
    only_help = f"run just these groups: {', '.join(GROUPS)}"
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=[*GROUPS], metavar="GROUP", help=only_help)
    parser.add_argument("--no-peer", action="store_true", help="neither install nor run Qwen Code")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    parser.add_argument("--update-docs", action="store_true", help="also write the figures and the chart into docs/")
    arguments = parser.parse_args(argv)
    is_whole = set(arguments.only) == set(GROUPS) and not (arguments.quick or arguments.no_peer)
    if arguments.update_docs and not is_whole and arguments.only != ["bytecap"]:
        parser.error("--update-docs takes a whole run, or --only bytecap")
    return arguments


if __name__ == "__main__":
    main()
