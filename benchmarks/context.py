"""A context against `json.dumps` of its view, which a host pays anyway, and at ten times the messages.

The conversation is seeded tool-calling chat of about 500 characters a message, in memory, with 80% of it
folded 40 messages to a block. Each time is the least CPU time of its repeats, and the two sizes take turns.
"""

import json
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import goalkit
from benchmarks.plan import Plan
from benchmarks.report import Row, cost
from benchmarks.timing import Samples, fastest, seconds

BLOCK_MESSAGES = 40
WORDS = ["tests", "passed", "module", "alpha", "error", "line", "import", "value", "config", "request"]


class Conversation:
    def __init__(self, size: int) -> None:
        self.random = random.Random(size)
        limits = goalkit.ContextLimits(block_ops=True)
        self.context = goalkit.Context(goalkit.open_store(":memory:"), "bench", limits=limits)
        self.size = self.folded = 0
        while self.size < size:
            self.context.extend(self.more(BLOCK_MESSAGES * 5 // 4))
            self.compress()

    def more(self, count: int) -> list[dict[str, Any]]:
        self.size += count
        return [*map(self.message, range(self.size - count, self.size))]

    def text(self) -> str:
        return " ".join(self.random.choices(WORDS, k=77))

    def message(self, index: int) -> dict[str, Any]:
        call = {"id": f"call_{index}", "type": "function", "function": {"name": "shell", "arguments": "{}"}}
        kinds: list[dict[str, Any]] = [
            {"role": "user"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"call_{index - 1}"},
            {"role": "assistant"},
        ]
        return {**kinds[index % 4], "content": self.text()}

    def call(self, tool: str, **arguments: object) -> None:
        reply = self.context.call(tool, arguments)
        assert reply.startswith('{"ok":true'), reply

    def compress(self) -> None:
        start, self.folded = self.folded + 1, self.folded + BLOCK_MESSAGES
        self.call("compress", ranges=[{"start": start, "end": self.folded, "summary": self.text()}])

    def times(self) -> Samples:
        """One round. It appends as much as it folds, so the view keeps its size."""
        *most, last = self.more(BLOCK_MESSAGES)
        self.context.extend(most)
        view = self.context.view()
        operations: dict[str, Callable[[], object]] = {
            "json.dumps": lambda: json.dumps(view),
            "copy": lambda: [*map(dict.copy, view)],
            "append": lambda: (self.context.extend([last]), self.context.view()),
            "compress": self.compress,
            "status": self.context.status,
            "decompress": lambda: self.call("decompress", blockId=1),
            "originals": lambda: self.context.originals(1),
            "search_context": lambda: self.call("search_context", query="not there"),
            "acp_rewrite": lambda: self.call("acp_rewrite", blockId=1, summary=self.text()),
            "acp_retire": lambda: self.call("acp_retire", blockId=1),
            "acp_restore": lambda: self.call("acp_restore", blockId=1),
        }
        return {name: [seconds(operation, time.process_time)] for name, operation in operations.items()}


def run(plan: Plan) -> Iterator[Row]:
    conversations = Conversation(plan.context_messages), Conversation(10 * plan.context_messages)
    rounds = [[each.times() for each in conversations] for _ in range(plan.repeats)]
    small, large = map(fastest, zip(*rounds, strict=True))
    dumps, more = small.pop("json.dumps"), f"{10 * plan.context_messages:,}"
    yield cost(f"Append and view, {plan.context_messages:,} messages", small["append"], "`json.dumps`", dumps, 1)
    yield cost("`compress` there", small["compress"], "", dumps, 0.5)._replace(against="The same")

    def growth(work: str, name: str, most: float | None) -> Row:
        return cost(work, large[name], "", small.pop(name), most)._replace(against="A tenth")

    yield growth(f"Append and view, {more} messages", "append", 12)
    yield growth("Only copying those, by `dict.copy`", "copy", None)
    worst = max(small, key=lambda name: large[name] / small[name])
    yield growth(f"The worst other, `{worst}`", worst, 12)
