"""The conformance run: draw runs of the specification, replay them through `step`, and show that this bites."""

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from goalkit import Cause, LimitKind, PauseKind
from tests.spec import mistakes
from tests.spec.replay import DisagreementError, replay
from tests.spec.traces import RULES, BrokenPromiseError, draw


def report_reach(traces, causes):
    """Print how often each thing was reached, and give those that never were."""
    steps = [step for trace in traces for step in trace]
    moves = re.findall(r"\| (\w+)", re.search(r"type Move =.*?\n\n", RULES, re.S)[0])
    stops = Counter(step.state.why for step in steps)
    answers = Counter(step.answer for step in steps)
    states = (word for step in steps for word in (*step.state, step.value) if isinstance(word, str))
    always_refused = "LateFinish", "LateVerdict", "LateDecision"
    played = Counter(step.name for step in steps if step.answer == "ok" or step.name in always_refused)
    tables = {
        "The specification's moves, less the refused ones": (moves, played),
        "Its answers and other words": (
            sorted({*re.findall(r'"(.*?)"', RULES)} - {"", *stops}),
            answers + Counter(states),
        ),
        "The core's causes": (Cause, causes),
        "Its kinds of stop": ([*PauseKind, *LimitKind], stops),
    }
    for title, (names, counts) in tables.items():
        print(f"\n{title}:", ", ".join(f"{name} {counts[name]}" for name in names))
    return [f"Never reached: {name}" for names, counts in tables.values() for name in names if not counts[name]]


def first_to_catch(mistake, traces):
    """The number of the first run that disagrees once the mistake is in the core, or None."""
    with mistakes.planted(*mistake):
        for number, trace in enumerate(traces, 1):
            try:
                replay(trace, Counter())
            except DisagreementError:
                return number
    return None


def can_be_broken(seed, promise, old, new):
    try:
        draw(seed, 300, mistakes.with_mistake(RULES, old, new), until_broken=True)
    except BrokenPromiseError as error:
        return promise in str(error)
    return False


def main(seed, runs):
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(draw, (seed, seed + 10**6), (runs // 2, runs - runs // 2))
        breakable = {name: pool.submit(can_be_broken, seed, *each) for name, each in mistakes.IN_THE_RULES.items()}
        traces, causes = [trace for half in halves for trace in half], Counter()
        for trace in traces:
            replay(trace, causes)
        print(f"The promises held, and the core agreed, after each of {sum(map(len, traces))} moves in {runs} runs.")
        problems = report_reach(traces, causes)
        print("\nPlanted mistakes, each with the first run that caught it:")
        for name, mistake in mistakes.IN_THE_CORE.items():
            print(f"{(number := first_to_catch(mistake, traces)) or '-':>4} {name}")
            problems += [] if number else [f"Not caught: {name}"]
        return problems + [f"No promise broke over {name}" for name, done in breakable.items() if not done.result()]


parser = argparse.ArgumentParser(prog=".ci/spec", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--runs", type=int, default=300)
try:
    sys.exit("\n".join(main(**vars(parser.parse_args()))) or 0)
except (DisagreementError, BrokenPromiseError) as error:
    sys.exit(f"{type(error).__name__} after these moves:\n{error}")
