"""Has Quint draw seeded runs of the specification, with the promises checked, and reads them."""

import json
import shutil
import subprocess
from collections import namedtuple
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen
from itf_py import itf

FOLDER = Path(__file__).parent
RULES = (FOLDER / "goal.qnt").read_text("utf-8")
PROMISES = "noFalseFinish", "noEndlessRun", "noStopByBookkeeping"
MOVES_IN_A_RUN = 60


@frozen
class Step:
    """A move, with the specification's answer to it and its state afterwards."""

    name: str
    value: object
    answer: str
    state: tuple

    def __str__(self):
        return self.name if self.value == () else f"{self.name}({self.value})"


class BrokenPromiseError(AssertionError):
    pass


def draw(seed, runs, rules=RULES, *, until_broken=False):
    """So many runs under the `rules`. If one breaks a promise, the error has its moves and names the promise."""
    wanted = 1 if until_broken else runs  # Quint stops once it has so many runs that break a promise
    with TemporaryDirectory() as name:
        folder = Path(shutil.copytree(FOLDER, name, dirs_exist_ok=True))
        (folder / "goal.qnt").write_text(rules, "utf-8")
        command = (
            f"quint run traces.qnt --backend typescript --mbt --out-itf {{seq}}.json --verbosity 1 --seed {seed} "
            f"--max-steps {MOVES_IN_A_RUN} --max-samples {runs} --n-traces {wanted} --invariants {' '.join(PROMISES)}"
        )
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        traces = [json.loads(path.read_bytes())["states"][1:] for path in sorted(folder.glob("*.json"))]
    for states in traces:
        if broken := [name for name, kept in zip(PROMISES, states[-1]["kept"]["#tup"], strict=True) if not kept]:
            raise BrokenPromiseError("\n".join([listing(map(_step, states)), *broken]))
    if done.returncode or len(traces) != wanted:
        raise RuntimeError(f"Quint failed:\n{done.stdout}{done.stderr}")
    return [[*map(_step, states)] for states in traces]


def listing(steps):
    return "\n".join(f"{number:4}. {step}: {step.answer}" for number, step in enumerate(steps, 1))


def _step(state):
    move = state["mbt::nondetPicks"]["move"]["value"]
    return Step(move["tag"], itf.value_from_json(move["value"]), state["answer"], itf.value_from_json(state["state"]))


# itf-py makes a new class for every record that it reads, which would take longer than all else together.
_record_class = cache(namedtuple)
itf.namedtuple = lambda name, fields: _record_class(name, tuple(fields))
