"""The byte kernels, against the best that Python offers without them."""

import json
from collections.abc import Iterator
from timeit import Timer

import msgspec

import goalkit
import goalkit_ext
from benchmarks import workload
from benchmarks.plan import Plan
from benchmarks.report import Row, speed_up
from benchmarks.timing import race
from benchmarks.workload import text

_ENTRIES = 60
# One emoji makes CPython store every character in four bytes.
_TEXTS = {"ASCII": text("ASCII"), "CJK": text("CJK"), "Escapes": text("Escapes"), "one emoji": text("ASCII") + "🚀"}

# Each kernel's call, its rival's name and call, and the speed-up that is the target.
_DUELS = {
    "Truncating CJK": ("truncate_utf8(cjk, 240)", "Slicing", "cjk[:240].encode()[:240].decode('utf-8', 'ignore')", 6),
    **{
        f"`json_size`, {name}": (f"json_size(text{place})", "msgspec", f"len(encode(text{place}))", 3)
        for place, name in enumerate(_TEXTS)
    },
    f"`catalog_size`, {_ENTRIES} entries": ("catalog_size(entries)", "msgspec", "len(encode(dicts))", 2),
}


def run(plan: Plan) -> Iterator[Row]:
    names = _names()
    for work, (ours, rival, theirs, least) in _DUELS.items():
        assert eval(ours, names) == eval(theirs, names), work
        times = race({code: Timer(code, globals=names) for code in (ours, theirs)}, plan)
        yield speed_up(work, times[ours], rival, times[theirs], least)


def _names() -> dict[str, object]:
    with goalkit.open_store(":memory:") as store:
        turn = workload.begin(workload.start(store))
        workload.record_all(turn, (text("ASCII", 240, seed) for seed in range(_ENTRIES)))
        entries = turn.catalog().entries
    return {
        **vars(goalkit_ext),
        **{f"text{place}": each for place, each in enumerate(_TEXTS.values())},
        "cjk": _TEXTS["CJK"],
        "catalog_size": goalkit.catalog_size,
        "encode": msgspec.json.Encoder().encode,
        "entries": entries,
        "dicts": json.loads(goalkit.encode_catalog(entries)),
    }
