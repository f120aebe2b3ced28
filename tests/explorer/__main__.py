"""Explore every scope, and print its size or a shortest failing trace."""

import argparse
import sys
import time

from tests.explorer import page, scopes
from tests.explorer.checks import Violation
from tests.explorer.search import explore

_ROW = "{:<13}{:>10}{:>13}{:>11}{:>9}"


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.explorer", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--deep", action="store_true", help="wider bounds and more moves, in several times as long")
    mode.add_argument("--write", action="store_true", help="also write docs/internals/transitions.md")
    arguments = parser.parse_args(argv)

    print(_ROW.format("scope", "states", "transitions", "refusals", "seconds"))
    graphs, sizes = [], []
    for scope in scopes.DEEP if arguments.deep else scopes.QUICK:
        began = time.process_time()
        try:
            graph = explore(scope, most_states=1_000_000) if arguments.deep else explore(scope)
        except Violation as violation:
            print(f"In the scope {scope.name}, {violation}")
            return 1
        sizes.append([*page.totals([graph]), round(time.process_time() - began)])
        print(_ROW.format(scope.name, *(f"{number:,}" for number in sizes[-1])), flush=True)
        if arguments.write:
            graphs.append(graph)
    print(_ROW.format("all", *(f"{sum(column):,}" for column in zip(*sizes, strict=True))))
    if arguments.write:
        page.PAGE.write_text(page.text_of(graphs), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
