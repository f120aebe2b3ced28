"""What the default redaction adds to a turn in memory, and how its time grows on the worst texts."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import goalkit
from benchmarks import workload
from benchmarks.plan import Plan
from benchmarks.report import Row, cost
from benchmarks.timing import seconds
from benchmarks.workload import RESULT_BYTES, text
from goalkit.secrets import secret_hider

_SAMPLES = 60  # the results of six turns, which bring one checkpoint
_ENVIRONMENT = {f"SERVICE_{number}_TOKEN": f"{number}-made-up-value" for number in range(10)}
# Each makes the kernel stop, and a pattern try, as often as a text can.
_WORST = ("token=", "sk-a1", "eyJa1", "://a:", "-----BEGIN PRIVATE KEY-----", "A_KEY=\\\\", "\x1b[0m", "Bearer ")


def run(plan: Plan) -> Iterator[Row]:
    source = "".join(path.read_text("utf-8") for path in sorted(Path(goalkit.__file__).with_name("core").glob("*.py")))
    samples = {
        "prose": [text("ASCII", seed=seed) for seed in range(_SAMPLES)],
        "source code": [source[place * len(source) // _SAMPLES :][:RESULT_BYTES] for place in range(_SAMPLES)],
    }
    for name, outputs in samples.items():
        on, off = _medians(_turns(outputs, True), _turns(outputs, False), plan.turns)
        turns = _SAMPLES / workload.RESULTS_PER_TURN
        yield cost(f"A turn of {name}, redacted", on / turns, "Unredacted", off / turns, 1.1)
    hide, worst = secret_hider(_ENVIRONMENT), [each * 5 * plan.turns for each in _WORST]
    pairs = [_medians(partial(hide, each * 10), partial(hide, each), plan.repeats) for each in worst]
    long, short = max(pairs, key=lambda pair: pair[0] / pair[1])
    yield cost("Redacting the worst text", long, "A tenth", short, 12)


def _turns(outputs: list[str], hide_secrets: bool) -> Callable[[], None]:
    runtime = workload.start(goalkit.open_store(":memory:"), checkpointer=None, hide_secrets=hide_secrets)
    numbered = (f"{number} {output}" for number, output in enumerate(cycle(outputs)))

    def take_turns() -> None:
        for _ in range(_SAMPLES // workload.RESULTS_PER_TURN):
            workload.whole_turn(runtime, numbered)

    return take_turns


def _medians(one: Callable[[], object], other: Callable[[], object], repeats: int) -> tuple[float, float]:
    """Of their CPU times. They take turns, so that both meet the same noise."""
    times = [[seconds(work, time.process_time) for work in (one, other)] for _ in range(repeats)]
    first, second = map(median, zip(*times, strict=True))
    return first, second
