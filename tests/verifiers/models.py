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


CRITERIA = {"tests": "The tests pass", "notes": "The notes name every change"}


def verdict(accepted, reason="e1 shows it.", **findings):
    """A model's reply. Each finding is given as `name=(met, reason)`."""
    listed = [{"name": name, "reason": why, "met": met} for name, (met, why) in findings.items()]
    return json.dumps({"reason": reason, "accepted": accepted} | ({"findings": listed} if listed else {}))


def on_blocker(answer, reason="e1 shows it."):
    return json.dumps({"reason": reason, "answer": answer})


def claims(*refs, kind="external_fact"):
    return json.dumps({"claims": [{"proofKind": kind, "sourceRefs": [ref], "text": f"See {ref}."} for ref in refs]})


only_openai = pytest.mark.parametrize("kind", ["openai"])
only_anthropic = pytest.mark.parametrize("kind", ["anthropic"])
only_sync = pytest.mark.parametrize("kind", ["openai", "anthropic"])


def connect(url, sdk, *, is_async=False, **options):
    module = pytest.importorskip(sdk)
    name, path = {"openai": ("OpenAI", "/v1"), "anthropic": ("Anthropic", "")}[sdk]
    return getattr(module, "Async" * is_async + name)(base_url=url + path, api_key="dummy", **options)


def ask(client, request=None, **settings):
    return settled(goalkit.ModelVerifier(client, "judge", **settings)(request or request_for()))


def failure(client, request=None, **settings):
    with pytest.raises(goalkit.VerifierError) as raised:
        ask(client, request, **settings)
    return raised.value


def settled(answer):
    return asyncio.run(answer) if asyncio.iscoroutine(answer) else answer


def judged(verifier, proposal=COMPLETE, output="No such file", criteria=None):
    """The goal after one turn that makes `proposal`."""
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.Runtime(store, "test", verifier=verifier)
        runtime.create("Do it", criteria=criteria)
        turn = runtime.begin_turn()
        turn.record_tool("shell", output)
        assert json.loads(turn.call("update_goal", proposal))["readyForVerification"]
        return turn.finish()


def request_for(proposal=COMPLETE, output="No such file", criteria=None):
    spy = ScriptedVerifier(True)
    judged(spy, proposal, output, criteria)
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
