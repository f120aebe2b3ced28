"""A goal that works through ten times its context window.

The agent reads 100 logs to find the one with a failure. A script stands in for the model, so this runs
offline; the host's loop around it is the one that a real model needs.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import goalkit

Message = dict[str, Any]

WINDOW_TOKENS = 8_000
LOGS = {number: f"shard {number}: request served in 12 ms\n" * 100 for number in range(1, 101)}
LOGS[7] += "shard 7: FATAL checksum mismatch\n"


class ScriptedModel:
    """Reads every log, folds when it is nudged, and at the end looks up what it has long since folded."""

    def __init__(self) -> None:
        self.plan = self.steps()

    def __call__(self, view: list[Message]) -> Message:
        if named := re.search(r"Worth folding: (m\d+) to (m\d+)", view[-1]["content"]):
            summary = "I read these logs in order. search_context can find any line in them."
            name, arguments = "compress", {"ranges": [{"start": named[1], "end": named[2], "summary": summary}]}
        else:
            self.latest = view[-1]["content"]
            name, arguments = next(self.plan)
        call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def steps(self) -> Iterator[tuple[str, Any]]:
        for number in LOGS:
            yield "read_log", {"shard": number}
        yield "search_context", {"query": "fatal"}
        assert "checksum mismatch" in self.latest
        # A search of the context proves nothing. The record of the tool's own result does.
        yield "search_evidence", {"query": "fatal"}
        refs = re.findall(r'"ref":"(e\d+)"', self.latest)
        yield "update_goal", {"status": "complete", "reason": "Shard 7 failed its checksum.", "evidenceRefs": refs}


def verify(request: goalkit.VerificationRequest) -> goalkit.Verdict:
    seen = any(record.tool == "read_log" and "FATAL" in record.content for record in request.evidence)
    return goalkit.Verdict(seen, "The log shows the failure." if seen else "Cite the log with the failure.")


def main() -> None:
    model = ScriptedModel()
    sizes: list[int] = []

    def serve(turn: goalkit.Turn, name: str, arguments: str) -> str:
        if name in {tool.name for tool in context.tools}:
            return context.call(name, arguments)
        if name in {tool.name for tool in turn.tools}:
            return turn.call(name, arguments)
        return LOGS[json.loads(arguments)["shard"]]

    def agent(turn: goalkit.Turn) -> None:
        context.extend([{"role": "user", "content": turn.prompt}])
        while not turn.should_stop:
            status = context.status()
            if status.nudge:
                context.extend([{"role": "user", "content": status.nudge}])
            sizes.append(status.tokens)
            new = [model(context.view())]
            turn.spend(status.tokens)
            for call in new[0]["tool_calls"]:
                output = serve(turn, call["function"]["name"], call["function"]["arguments"])
                new.append({"role": "tool", "tool_call_id": call["id"], "content": output})
            context.extend(new)
            turn.record_messages(new)

    with goalkit.open_store(":memory:") as store:
        context = goalkit.Context(store, "logs", limits=goalkit.ContextLimits(window_tokens=WINDOW_TOKENS))
        runtime = goalkit.Runtime(store, "logs", verifier=verify)
        runtime.create("Find out which shard failed, and why")
        goal = goalkit.run(runtime, agent)
        blocks = len(context.status().blocks)

    read_tokens = sum(map(len, LOGS.values())) // 4
    print(f"{goal.status}: read {read_tokens} tokens of logs, in {blocks} blocks")
    print(f"The largest view held {max(sizes)} of {WINDOW_TOKENS} tokens.")
    assert goal.status == "complete"
    assert max(sizes) <= WINDOW_TOKENS <= read_tokens / 10


if __name__ == "__main__":
    main()
