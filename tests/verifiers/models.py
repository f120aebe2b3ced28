"""Requests as a runtime makes them, and replies as a model gives them."""

import asyncio
import json

import pytest

import goalkit
from goalkit.testing import ScriptedVerifier

COMPLETE = {"status": "complete", "reason": "It is done."}
INFEASIBLE = {"status": "blocked", "blockerKind": "infeasible", "reason": "The file is not there."}

# The smallest catalog that these limits allow is due for a checkpoint after seven records.
SMALL = goalkit.Limits(claims=4, catalog_entries=8)


def verdict(accepted, reason="e1 shows it."):
    return json.dumps({"reason": reason, "accepted": accepted})


def claims(*refs, kind="external_fact"):
    return json.dumps({"claims": [{"proofKind": kind, "sourceRefs": [ref], "text": f"See {ref}."} for ref in refs]})


def connect(url, sdk, *, is_async=False, **options):
    module = pytest.importorskip(sdk)
    name, path = {"openai": ("OpenAI", "/v1"), "anthropic": ("Anthropic", "")}[sdk]
    return getattr(module, "Async" * is_async + name)(base_url=url + path, api_key="dummy", **options)


def settled(answer):
    return asyncio.run(answer) if asyncio.iscoroutine(answer) else answer


def judged(verifier, proposal=COMPLETE, output="No such file"):
    """The goal after one turn that makes `proposal`."""
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.Runtime(store, "test", verifier=verifier)
        runtime.create("Do it")
        turn = runtime.begin_turn()
        turn.record_tool("shell", output)
        assert json.loads(turn.call("update_goal", proposal))["readyForVerification"]
        return turn.finish()


def request_for(proposal=COMPLETE, output="No such file"):
    spy = ScriptedVerifier(True)
    judged(spy, proposal, output)
    return spy.requests[0]


def checkpointed(checkpointer, *, turns=1):
    """The goal and its journal's word on each checkpoint, after turns that each overflow the catalog."""

    async def flood(runtime):
        await runtime.create("Do it")
        for number in range(turns):
            turn = await runtime.begin_turn()
            for step in range(10):
                await turn.record_tool("shell", f"step {number}.{step}")
            goal = await turn.finish()
        return goal, [entry.detail for entry in await runtime.history() if entry.cause.startswith("checkpoint")]

    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.AsyncRuntime(
            store, "test", verifier=ScriptedVerifier(), checkpointer=checkpointer, limits=SMALL
        )
        return asyncio.run(flood(runtime))
