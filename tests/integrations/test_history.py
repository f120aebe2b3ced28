"""`GoalAgent(agent, history=Context(...))` in every framework, against a scripted model with a real window."""

import asyncio
import json
import re
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

import goalkit
from goalkit.context.summarisers import ModelSummariser
from goalkit.testing import ScriptedVerifier
from goalkit_ext import kernels
from tests.integrations.hosts import (
    COMPLETE,
    HOSTS,
    PROPOSAL,
    SYNC_HOSTS,
    OpenAIAgents,
    async_hosts,
    body_of,
    every_host,
    runs,
    shell,
    watch_store,
)
from tests.integrations.long_worker import WINDOW_TOKENS, inspect_heap
from tests.model_server import Call, Reply

TOO_LONG = Reply("This model's maximum context length is 8000 tokens.", status=400)
SUMMARY = "The first logs were read, and none of them shows a sign of the leak."
# For rules that are written once, and need no more than one framework.
one_host = pytest.mark.parametrize("host", ["pydantic-responses-async"], indirect=True)


def context_of(host, window_tokens=WINDOW_TOKENS, format="openai-chat", **options):
    kind = goalkit.AsyncContext if host.is_async else goalkit.Context
    return kind(host.store, "chat", format=format, limits=goalkit.ContextLimits(window_tokens=window_tokens), **options)


def tokens_in(request):
    return kernels.count_tokens("".join(item.text for item in request.items) + json.dumps(request.body["tools"]))


def read(page: int) -> str:
    """Read a page of the log."""
    return f"Page {page}: " + "quiet " * 500


def reads(page):
    return Reply(calls=[Call("read", {"page": page})])


def texts(request):
    return [item.text for item in request.items]


@every_host
def test_a_new_agent_is_sent_the_stored_conversation(host):
    host.script([Reply("Let me look.", runs("ls").calls), "Two files.", PROPOSAL, PROPOSAL])
    host.run(host.agent(shell, history=context_of(host)))
    host.runtime.replace("Tidy up")
    host.run(host.agent(shell, history=context_of(host)))

    before, after = host.requests[-2:]
    assert after.items[: len(before.items)] == before.items
    kinds = ["user", "assistant", "call", "result", "assistant", "user", "assistant", "call", "result", "user"]
    assert [item.kind for item in after.items] == kinds
    assert (json.loads(after.items[2].text), after.items[3].text) == ({"command": "ls"}, "ran ls\n<ref>m3</ref>")
    assert json.loads(after.items[8].text.partition("\n<ref>")[0])["ok"]
    assert host.facts() == [("shell", {"command": "ls"}, "ran ls", False)]


def test_messages_that_the_host_stored_are_sent(host):
    call = {"id": "c1", "type": "function", "function": {"name": "shell", "arguments": '{"command": "ls"}'}}
    earlier = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hello."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    goalkit.Context(host.store, "chat").extend(earlier)
    host.script([PROPOSAL])
    host.run(host.agent(shell, history=context_of(host)))

    items = [item for item in host.requests[0].items if item.kind != "system"]
    assert [item.kind for item in items] == ["user", "call", "result", "user"]
    assert ("Be brief." in json.dumps(host.requests[0].body), "interrupted" in items[2].text) == (True, True)


@async_hosts
def test_a_stored_call_whose_arguments_are_no_object_can_be_sent(host):
    calls = [
        {"id": "cut", "type": "function", "function": {"name": "shell", "arguments": '{"comm'}},
        {"id": "none", "type": "function", "function": {"name": "shell"}},
        {"id": "text", "type": "custom", "custom": {"name": "shell", "input": "ls"}},
    ]
    goalkit.Context(host.store, "chat").extend([{"role": "assistant", "content": None, "tool_calls": calls}])
    host.script([PROPOSAL])

    assert host.run(host.agent(shell, history=context_of(host))).status == "complete"
    assert [item.id for item in host.requests[0].items if item.kind == "call"] == ["cut", "none", "text"]


def test_the_model_can_fold_and_read_back_and_neither_is_evidence(host):
    fold = Call("compress", {"ranges": [{"start": "m2", "end": "m7", "summary": SUMMARY, "topic": "Logs"}]})
    back = Call("decompress", {"blockId": "b1", "offset": 0})
    host.script([*map(reads, range(6)), Reply(calls=[fold]), Reply(calls=[back]), PROPOSAL])
    host.run(host.agent(read, history=context_of(host, 100_000)))

    folded, read_back = ("".join(texts(request)) for request in host.requests[-2:])
    assert (folded.count(SUMMARY), "Page 0" in folded, "Page 3" in folded) == (1, False, True)
    assert "Page 0" in read_back
    assert [tool for tool, *_ in host.facts()] == ["read"] * 6


def test_one_long_turn_stays_within_the_window_and_keeps_its_objective(host):
    host.script([*map(reads, range(12)), PROPOSAL])
    goal = host.run(host.agent(read, history=context_of(host), summarise=lambda messages: SUMMARY))

    assert (goal.status, goal.turn_count) == ("complete", 1)
    assert max(map(tokens_in, host.requests)) <= WINDOW_TOKENS
    assert all("Make the tests pass" in "".join(texts(request)) for request in host.requests)
    assert SUMMARY in "".join(texts(host.requests[-1]))


@one_host
def test_a_model_can_write_the_summaries(host):
    replies = iter([*map(reads, range(10)), PROPOSAL])
    host.script(lambda request: next(replies) if request.tools else json.dumps({"summary": SUMMARY}))
    summarise = ModelSummariser(host.openai_client(), "summariser")
    goal = host.run(host.agent(read, history=context_of(host), summarise=summarise))

    assert (goal.status, SUMMARY in "".join(texts(host.requests[-1]))) == ("complete", True)
    assert goal.usage.agent.output_tokens == 10 * len(host.requests) > 10 * 11


@one_host
def test_the_model_is_nudged_once_before_anything_is_folded_for_it(host):
    host.script([*map(reads, range(33)), PROPOSAL])
    host.run(host.agent(read, history=context_of(host, 32_000)))

    assert max(sum("Call compress now" in text for text in texts(request)) for request in host.requests) == 1


@async_hosts
def test_a_result_larger_than_the_window_is_cut_in_the_view_and_whole_in_the_evidence(host):
    def dump() -> str:
        """Dump."""
        return "start " + "word " * 20_000 + "end"

    host.script([Reply(calls=[Call("dump")]), PROPOSAL])
    host.run(host.agent(dump, history=context_of(host)))

    assert tokens_in(host.requests[-1]) <= WINDOW_TOKENS
    assert host.facts()[0][2] == dump()


def test_a_request_that_the_provider_finds_too_long_is_folded_and_sent_again_in_the_same_turn(host):
    replies = iter([*map(reads, range(12)), PROPOSAL])
    host.script(lambda request: TOO_LONG if tokens_in(request) > WINDOW_TOKENS else next(replies))
    goal = host.run(host.agent(read, history=context_of(host, 100_000)))

    assert (goal.status, goal.turn_count, host.failed_turns(), len(host.facts())) == ("complete", 1, [], 12)
    assert sum(tokens_in(request) > WINDOW_TOKENS for request in host.requests) == 1


@async_hosts
def test_an_overflow_that_no_fold_can_cure_pauses_the_goal_with_the_cause(host):
    host.script(lambda request: TOO_LONG)
    goal = host.run(host.agent(history=context_of(host)))

    assert (goal.pause_kind, "maximum context length" in goal.last_reason) == ("turn_failures", True)


@every_host
def test_a_turn_cut_short_by_its_step_limit_or_an_error_stores_each_result_once(host):
    host.script([runs("one"), runs("two"), runs("three"), Reply(status=401), Reply(calls=[COMPLETE]), "Done."])
    host.run(host.agent(shell, requests=2, history=context_of(host)))

    assert [text.partition("\n")[0] for text in host.results_sent()[:-1]] == ["ran one", "ran two", "ran three"]


# The Agents SDK itself drops all but one of the items that share an id.
@pytest.mark.parametrize("host", [name for name in SYNC_HOSTS if not name.startswith("openai")], indirect=True)
def test_a_server_that_uses_one_call_id_in_every_turn_has_each_result_stored_and_recorded(host):
    host.script([host.with_call_id(runs("one"), 1), "So.", host.with_call_id(runs("two"), 1), PROPOSAL])
    host.run(host.agent(shell, history=context_of(host)))

    assert [text.partition("\n")[0] for text in host.results_sent()] == ["ran one", "ran two"]
    assert [fact[1:3] for fact in host.facts()] == [({"command": it}, f"ran {it}") for it in ("one", "two")]


def test_a_sub_agent_neither_gets_the_history_nor_adds_to_it(host):
    host.script([Reply(calls=[Call("research", {"input": "Do they pass?"})]), runs("ls"), "They pass.", PROPOSAL])
    host.run(host.agent(host.sub_agent(), history=context_of(host)))

    assert texts(host.requests[1]) == ["Do they pass?"]
    assert [text.partition("\n")[0] for text in host.results_sent()] == ["They pass."]


@async_hosts
def test_reasoning_is_sent_back_as_it_came(host):
    body = body_of(runs("ls"))
    body["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"})
    host.script([Reply(raw=body), PROPOSAL])
    agent = host.agent(shell, history=context_of(host))
    host.run(agent)

    assert "sealed" in json.dumps(goalkit.Context(host.store, "chat").view())
    if type(host).__name__ != "PydanticAI":  # which sends it only to the models that it knows to reason
        assert [item.get("encrypted_content") for item in host.requests[1].body["input"]][1] == "sealed"


@pytest.mark.parametrize("given_to", ["context", "runtime"])
def test_a_secret_is_redacted_in_every_stored_form(host, given_to):
    options = {"context": {}, "runtime": {}, given_to: {"redact": lambda text: text.replace("hunter2", "[hidden]")}}
    host.script([Reply("It is hunter2.", runs("echo hunter2").calls), PROPOSAL])
    host.run(host.agent(shell, history=context_of(host, **options["context"])), **options["runtime"])

    stored = json.dumps(goalkit.Context(host.store, "chat").view())
    assert ("hunter2" in stored, "ran echo [hidden]" in stored) == (False, True)


def test_a_function_that_hides_too_much_leaves_a_history_that_can_be_sent(host):
    def redact(text):
        return re.sub(r"\d[-\d]{7,}|(call|toolu)_\w+|password=\S+", "[hidden]", text)

    host.script([runs("login password=hunter2", "ls"), "So.", PROPOSAL])
    goal = host.run(host.agent(shell, history=context_of(host, redact=redact)), redact=redact)

    calls = [item for item in host.requests[-1].items if item.kind == "call"]
    assert (goal.status, host.failed_turns(), len({call.id for call in calls})) == ("complete", [], 2)
    assert "login [hidden]" in str(json.loads(calls[0].text))


@one_host
def test_the_users_words_are_stored_once_and_outlast_the_prompt_that_quoted_them(host):
    host.runtime.record_user("Never touch billing.")
    host.script([Reply(status=401), "I will not.", *map(reads, range(12)), PROPOSAL])
    host.run(host.agent(read, history=context_of(host)))

    assert "Page 0: quiet" + " quiet" * 99 not in "".join(texts(host.requests[-1]))
    assert "".join(texts(host.requests[-1])).count("Never touch billing.") == 1


@one_host
@pytest.mark.parametrize(("objective_words", "argument_words"), [(5, 9000), (5, 2500), (2400, 5)])
def test_recent_messages_that_no_cut_can_fit_are_folded(host, objective_words, argument_words):
    def write(text: str) -> str:
        """Write a file."""
        return f"Wrote file {len(host.requests)}."

    writes = Reply(calls=[Call("write", {"text": "word " * argument_words})])
    host.runtime.replace("Write" + " more" * objective_words)
    host.script([writes, writes, writes, "So.", "And so.", writes, PROPOSAL])
    goal = host.run(host.agent(write, history=context_of(host)))

    assert (goal.status, max(map(tokens_in, host.requests)) <= WINDOW_TOKENS) == ("complete", True)
    assert all(goal.objective in "".join(texts(request)) for request in host.requests)


@async_hosts
def test_a_reply_that_arrives_after_a_takeover_stays_out_of_the_history(host):
    def model(request):
        goalkit.Runtime(host.store, "chat", verifier=ScriptedVerifier()).begin_turn(takeover=True)
        return runs("ls")

    host.script(model)
    with pytest.raises(goalkit.StaleTurnError):
        host.take_one_turn(host.agent(shell, history=context_of(host)))

    assert [message["role"] for message in goalkit.Context(host.store, "chat").view()] == ["user"]


def test_the_agents_sdk_can_keep_its_items_as_they_are(store, serve):
    host = OpenAIAgents(store, serve, "responses", is_async=False)
    host.script([*map(reads, range(12)), PROPOSAL])
    context = context_of(host, format="openai-responses")
    host.run(host.agent(read, history=context))

    assert max(map(tokens_in, host.requests)) <= WINDOW_TOKENS
    assert [item["type"] for item in context.view()[-2:]] == ["function_call", "function_call_output"]


@async_hosts
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda host: {"history": []}, "must be a Context"),
        (lambda host: {"history": context_of(host, format="anthropic")}, "format is .*openai-chat"),
        (lambda host: {"summarise": str}, "Pass history"),
    ],
)
def test_a_wrong_history_is_refused_at_once(host, options, message):
    host.script([])
    with pytest.raises(ValueError, match=message):
        host.agent(**options(host))


def test_the_providers_count_corrects_an_estimate_that_is_too_low(host):
    def model(request):
        counted = int(1.6 * tokens_in(request))
        return TOO_LONG if counted > WINDOW_TOKENS else replace(next(replies), input_tokens=counted)

    replies = iter([*map(reads, range(10)), PROPOSAL])
    host.script(model)

    assert (host.run(host.agent(read, history=context_of(host))).status, len(host.requests)) == ("complete", 11)


@pytest.mark.parametrize("during", ["start", "request", "tool"])
def test_a_deleted_conversation_stays_deleted(host, during):
    def delete_if(now):
        return now == during and goalkit.delete_conversation(host.store, "chat")

    def look() -> str:
        """Look."""
        delete_if("tool")
        return "Jane Roe"

    def agent(turn):
        delete_if("start")
        return worker(turn)

    host.script(lambda request: (delete_if("request"), Reply(calls=[Call("look")]))[1])
    worker = host.agent(look, history=context_of(host))
    host.run(agent)

    assert (goalkit.Context(host.store, "chat").view(), goalkit.delete_conversation(host.store, "chat")) == ([], False)


@every_host
def test_a_result_that_returns_after_a_takeover_is_evidence_and_stays_out_of_the_history(host):
    def refund() -> str:
        """Refund."""
        goalkit.Runtime(host.store, "chat", verifier=ScriptedVerifier()).begin_turn(takeover=True)
        return "refunded"

    host.script([Reply(calls=[Call("refund")])])
    with pytest.raises(goalkit.StaleTurnError):
        host.take_one_turn(host.agent(refund, history=context_of(host)))

    assert ("refund", {}, "refunded", False) in host.facts()
    assert "refunded" not in json.dumps(goalkit.Context(host.store, "chat").view())


@every_host
def test_a_request_and_its_result_take_two_transactions_and_are_stored_before_the_next(host, monkeypatch):
    def model(request):
        stored = json.dumps(goalkit.Context(host.store, "chat").view()).count("ran step")
        seen.append((used["writes"], len(host.facts()), stored))
        return runs(f"step {len(seen)}") if len(seen) < 4 else PROPOSAL

    monkeypatch.setattr("goalkit.integrations.recorder.OVERDUE_SECONDS", 60)
    seen, used = [], watch_store(host.store)
    host.script(model)
    host.run(host.agent(shell, history=context_of(host)))

    assert [(count - seen[0][0], facts, stored) for count, facts, stored in seen] == [(2 * n, n, n) for n in range(4)]


@pytest.mark.parametrize("host", ["openai-responses-async", "openai-chat-sync"], indirect=True)
@pytest.mark.parametrize("hook", ["is slow", "is cancelled"])
def test_a_result_is_kept_whatever_comes_between_it_and_the_next_request(host, hook):
    class Hooks(pytest.importorskip("agents").RunHooks):
        async def on_tool_end(self, *_):
            if hook == "is cancelled":
                raise asyncio.CancelledError
            async with asyncio.timeout(10):
                while not host.facts():
                    await asyncio.sleep(0.01)

    host.script([runs("refund"), PROPOSAL])
    with pytest.raises(asyncio.CancelledError) if hook == "is cancelled" else nullcontext():
        host.run(host.agent(shell, history=context_of(host), hooks=Hooks()))
        assert (host.failed_turns(), len(host.results_sent())) == ([], 1)
    assert host.facts() == [("shell", {"command": "refund"}, "ran refund", False)]


def test_a_result_does_not_wait_for_a_slow_call_of_its_batch(host):
    recorded = threading.Event()
    host.runtime.subscribe(lambda notice: notice.cause == "evidence" and notice.detail and recorded.set())

    def slow() -> str:
        """Take long."""
        return "saw it" if recorded.wait(10) else "gave up"

    host.script([Reply(calls=[Call("slow"), *runs("ls").calls]), PROPOSAL])
    host.run(host.agent(slow, shell, history=context_of(host)))

    assert [content for _, _, content, _ in host.facts()] == ["ran ls", "saw it"]


@one_host
def test_a_history_in_another_store_is_kept_too(host):
    host.script([runs("ls"), PROPOSAL])
    with goalkit.open_store(":memory:") as other:
        host.run(host.agent(shell, history=goalkit.Context(other, "log")))

        assert [it["role"] for it in goalkit.Context(other, "log").view()] == ["user", *["assistant", "tool"] * 2]


@pytest.mark.parametrize(
    ("name", "turns"),
    [("langchain-chat-sync", 24), *(pytest.param(name, 300, marks=pytest.mark.optin) for name in SYNC_HOSTS)],
)
def test_a_long_goal_stays_in_a_small_window_across_a_kill(name, turns, sqlite_target, serve):
    def model(request):
        """It takes its next step from the conversation alone, and never folds."""
        if tokens_in(request) > WINDOW_TOKENS:
            return TOO_LONG
        dumps = [item.text for item in request.items if item.kind == "result" and item.text.startswith("Heap dump")]
        step = int(dumps[-1].split()[2].rstrip(":")) if dumps else 0
        if step == turns // 2 and request.called and workers[0].poll() is None:
            workers[0].kill()
            workers[0].wait()
        if not request.called:
            return Reply(calls=[Call("inspect_heap", {"step": step + 1})])
        return PROPOSAL if step > turns else f"Dump {step} is flat."

    def start_worker():
        command = [sys.executable, "-m", "tests.integrations.long_worker", name, sqlite_target, host.server.url]
        workers.append(subprocess.Popen(command, cwd=Path(__file__).parents[2]))
        return workers[-1].wait()

    workers = []
    with goalkit.open_store(sqlite_target) as store:
        kind, api, is_async = HOSTS[name]
        host = kind(store, serve, api, is_async=is_async)
        host.runtime.replace("Find the leak", budget=goalkit.Budget(turns=None))
        host.script(model)
        host.model()
        assert start_worker() != 0
        host.run(host.agent(inspect_heap, history=context_of(host)))

        goal = host.runtime.goal
        # The turn that was killed had taken its step, and does not count. So there is one step more than turns.
        assert (goal.status, goal.turn_count, host.failed_turns(), host.server.refused) == ("complete", turns, [], [])
        assert [fact[1]["step"] for fact in host.facts() if fact[0] == "inspect_heap"] == [*range(1, turns + 2)]
        assert max(map(tokens_in, host.requests)) <= WINDOW_TOKENS
        found = json.loads(goalkit.Context(store, "chat").call("search_context", {"query": "Heap dump 2:"}))
        assert found["hits"]
