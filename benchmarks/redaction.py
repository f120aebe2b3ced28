"""What the default redaction adds to a turn in memory, and how its time grows on the worst texts."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import goalkit
from benchmarks.backends import backends, call_on
from benchmarks.plan import Plan
from benchmarks.report import Finding, Target
from benchmarks.texts import RESULT_BYTES, text
from goalkit.secrets import secret_hider

_RESULTS = 10
_TURNS_PER_CHECKPOINT = 6
_ENVIRONMENT = {f"SERVICE_{number}_TOKEN": f"{number}-made-up-value" for number in range(10)}
# Each makes the kernel stop, and a pattern try, as often as a text can.
_WORST = ("token=", "sk-a1", "eyJa1", "://a:", "-----BEGIN PRIVATE KEY-----", "A_KEY=\\\\", "\x1b[0m", "Bearer ")


def run(plan: Plan) -> Iterator[Finding]:
    measured = {backend: call_on(backend, measure, plan) for backend in backends()}
    for name in measured[backends()[0]]:
        figures = {backend: ratios[name] for backend, ratios in measured.items()}
        yield Target(name, "≤", 1.1 if name.startswith("A turn") else 12, figures)


def measure(plan: Plan) -> dict[str, float]:
    source = "".join(path.read_text() for path in sorted(Path(goalkit.__file__).with_name("core").glob("*.py")))
    outputs = {script: [text(script, seed=seed) for seed in range(_RESULTS)] for script in ("ASCII", "CJK")}
    outputs["source code"] = [source[start:][:RESULT_BYTES] for start in range(0, 100_000, 100_000 // _RESULTS)]
    ratios = {
        f"A turn with redaction against one without, {name}": _ratio(
            _turns(each, True), _turns(each, False), plan.turns
        )
        for name, each in outputs.items()
    }
    hide = secret_hider(_ENVIRONMENT)
    worst = [each * 5 * plan.turns for each in _WORST]
    growth = [_ratio(partial(hide, each * 10), partial(hide, each), plan.repeats) for each in worst]
    return ratios | {"Redaction of the worst text, ten times as long": max(growth)}


def _turns(outputs: list[str], hide_secrets: bool) -> Callable[[], None]:
    def reject(request: object) -> goalkit.Verdict:
        return goalkit.Verdict(False, "Not yet.")

    runtime = goalkit.Runtime(goalkit.open_store(":memory:"), "bench", verifier=reject, hide_secrets=hide_secrets)
    runtime.create("Work", budget=goalkit.Budget(tokens=None, turns=None))

    def turns() -> None:
        for _ in range(_TURNS_PER_CHECKPOINT):
            turn = runtime.begin_turn()
            for output in outputs:
                turn.record_tool("sh", f"{turn.id} {output}")
            turn.call("get_goal", {"view": "full"})
            turn.finish()

    return turns


def _ratio(above: Callable[[], object], below: Callable[[], object], repeats: int) -> float:
    """Of their median CPU times. They take turns, so that both meet the same noise."""
    times = [[_cpu_seconds(above), _cpu_seconds(below)] for _ in range(repeats)]
    first, second = (sorted(each)[repeats // 2] for each in zip(*times, strict=True))
    return first / second


def _cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
