"""Context blocks against `json.dumps` of the view, which a host pays anyway, and against their own size.

The conversation is seeded tool-calling chat of about 500 characters a message, in memory, with 80% of it
folded 40 messages to a block. Each time is the least CPU time of its repeats, and the two sizes take turns.
Run with `python benchmarks/blocks.py`.
"""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import goalkit

MESSAGES = 10_000
BLOCK_MESSAGES = 40
REPEATS = 25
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

    def operations(self) -> dict[str, Callable[[], object]]:
        """One round. It appends as much as it folds, so the view keeps its size."""
        *most, last = self.more(BLOCK_MESSAGES)
        self.context.extend(most)
        view = self.context.view()
        return {
            "json.dumps": lambda: json.dumps(view),
            "append and view": lambda: (self.context.extend([last]), self.context.view()),
            "compress": self.compress,
            "status": self.context.status,
            "decompress": lambda: self.call("decompress", blockId=1),
            "originals": lambda: self.context.originals(1),
            "search_context": lambda: self.call("search_context", query="not there"),
            "acp_rewrite": lambda: self.call("acp_rewrite", blockId=1, summary=self.text()),
            "acp_retire": lambda: self.call("acp_retire", blockId=1),
            "acp_restore": lambda: self.call("acp_restore", blockId=1),
        }


def rows() -> Iterator[tuple[str, float, str]]:
    """Each figure's name, its measured ratio, and its target."""
    conversations = [Conversation(MESSAGES), Conversation(10 * MESSAGES)]
    small, large = times = [defaultdict[str, float](lambda: float("inf")) for _ in conversations]
    for _ in range(REPEATS):
        for conversation, fastest in zip(conversations, times, strict=True):
            for name, operation in conversation.operations().items():
                start = time.process_time()
                operation()
                fastest[name] = min(fastest[name], time.process_time() - start)
    yield "context: append and view / json.dumps", small["append and view"] / small["json.dumps"], "< 1"
    yield "context: compress / json.dumps", small["compress"] / small["json.dumps"], "< 0.5"
    for name in [*small][1:]:
        yield f"context: {name}, ten times the messages", large[name] / small[name], "<= 12"


if __name__ == "__main__":
    for name, ratio, target in rows():
        print(f"{name:<55}{ratio:7.2f}   target {target}")
